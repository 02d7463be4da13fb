import type { Artifact } from "../artifacts/catalogue.ts";
import { openStore, type Store } from "../artifacts/store.ts";
import { Courier, type Routes } from "../engine/courier.ts";
import type { Step } from "../engine/step.ts";
import { problemsOf, refuseIfAny } from "../errors.ts";
import { mirroredNetworkImages } from "../kubernetes/actions/network.ts";
import { networkDownloads } from "../kubernetes/network/packaged.ts";
import type { ClusterSpec } from "../spec/cluster.ts";
import type { Fleet } from "./fleet.ts";
import type { AnyAction } from "./run.ts";

/** What of the spec says where files come from, and how they travel. */
export type Logistics = Pick<ClusterSpec, "downloadRewrites" | "transfers" | "hosts">;

interface Need {
  readonly artifact: Artifact;
  /** Absent for what stays on this machine. */
  readonly host?: string;
}

/** Downloads and verifies all that the steps need, so that a bad or missing file finds every host untouched. */
export async function gatherSupplies(
  fleet: Fleet,
  steps: readonly Step<AnyAction>[],
  logistics?: Logistics,
): Promise<{ readonly store: Store; readonly courier: Courier }> {
  const store = openStore({ ...fleet.downloads, rewrites: logistics?.downloadRewrites ?? {} });
  const demand = new Map<string, Set<string>>();
  const failures = new Set<unknown>();
  const noting = (work: Promise<unknown>): Promise<unknown> => work.catch((error: unknown) => failures.add(error));
  const fetch = async ({ artifact, host }: Need): Promise<void> => {
    const { digest } = await store.fetch(artifact);
    if (host !== undefined) demand.set(digest, (demand.get(digest) ?? new Set<string>()).add(host));
  };
  const supply = async (action: AnyAction, host: string): Promise<unknown> =>
    Promise.all((await needsOf(action, host, store)).map((need) => noting(fetch(need))));
  await Promise.all(steps.flatMap(({ actions, host }) => actions.map((action) => noting(supply(action, host)))));
  fleet.signal.throwIfAborted();
  refuseIfAny([...failures].flatMap((error) => problemsOf(error)));

  const routes: Routes | undefined = logistics && { ...logistics.transfers, hosts: logistics.hosts };
  return {
    store,
    courier: new Courier({ store, routes, demand, warn: (problem) => fleet.emit({ type: "warning", problem }) }),
  };
}

async function needsOf(action: AnyAction, host: string, store: Store): Promise<readonly Need[]> {
  switch (action.type) {
    case "install-program":
    case "stage-program":
      return [{ host, artifact: action.download }];
    case "deliver-image":
      return store.origin === "upstream" ? [] : [{ host, artifact: action.delivery }];
    case "deliver-network-images":
      return (await mirroredNetworkImages(action, store)).map(({ host: node, delivery }) => ({
        host: node,
        artifact: delivery,
      }));
    case "apply-network":
      return networkDownloads(action.input.network).map((artifact) => ({ artifact }));
    default:
      return [];
  }
}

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
  const fetch = async ({ artifact, host }: Need): Promise<void> => {
    const { digest } = await store.fetch(artifact);
    if (host !== undefined) demand.set(digest, (demand.get(digest) ?? new Set<string>()).add(host));
  };
  const listings = steps.flatMap(({ actions, host }) => actions.map((action) => needsOf(action, host, store)));
  const needs = await Promise.all(listings.map((listing) => listing.catch(() => [])));
  await refuseFailures(fleet, [...listings, ...needs.flat().map(fetch)]);

  const routes: Routes | undefined = logistics && { ...logistics.transfers, hosts: logistics.hosts };
  return {
    store,
    courier: new Courier({
      store,
      routes,
      demand,
      forks: fleet.forks,
      warn: (problem) => fleet.emit({ type: "warning", problem }),
    }),
  };
}

/** Waits for all, and refuses with each that failed. A file that many hosts need is named once. */
export async function refuseFailures({ signal }: Fleet, fetches: readonly Promise<unknown>[]): Promise<void> {
  const outcomes = await Promise.allSettled(fetches);
  signal.throwIfAborted();
  const failures = new Set(outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : [])));
  refuseIfAny([...failures].flatMap((error) => problemsOf(error)));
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

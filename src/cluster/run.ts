import type { Artifact } from "../artifacts/catalogue.ts";
import type { Store } from "../artifacts/store.ts";
import { type Handlers, performActions } from "../engine/action.ts";
import type { RunSummary } from "../engine/events.ts";
import { execute } from "../engine/executor.ts";
import { hostHandlers } from "../engine/host-actions.ts";
import { problemsOf, refuseIfAny } from "../errors.ts";
import { etcdHandlers } from "../etcd/actions.ts";
import { kubernetesHandlers } from "../kubernetes/actions/handlers.ts";
import { networkDownloads } from "../kubernetes/network/packaged.ts";
import type { Fleet } from "./fleet.ts";
import type { ClusterAction, ClusterStep } from "./plan.ts";

const handlers: Handlers<ClusterAction> = { ...hostHandlers, ...etcdHandlers, ...kubernetesHandlers };

export interface Supplies {
  readonly store: Store;
  readonly hasMirror: boolean;
}

/** Everything is downloaded and verified before the first step, so a bad file finds every host untouched. */
export async function runSteps(fleet: Fleet, steps: readonly ClusterStep[], supplies: Supplies): Promise<RunSummary> {
  const artifacts = steps.flatMap(({ actions }) => actions.flatMap((action) => artifactsOf(action, supplies)));
  const fetches = await Promise.allSettled(new Set(artifacts.map((artifact) => supplies.store.fetch(artifact))));
  fleet.signal.throwIfAborted();
  refuseIfAny(fetches.flatMap((fetch) => (fetch.status === "rejected" ? problemsOf(fetch.reason) : [])));

  const { channels, keyring } = fleet;
  const shared = { ...supplies, channels, keyring, connectionTo: (host: string) => fleet.connectionTo(host) };
  return execute(steps, fleet, (step, control) =>
    performActions(step.actions, handlers, { ...shared, ...control, connection: fleet.connectionTo(step.host) }),
  );
}

function artifactsOf(action: ClusterAction, { hasMirror }: Supplies): readonly Artifact[] {
  switch (action.type) {
    case "install-program":
    case "stage-program":
      return [action.download];
    case "deliver-image":
      return hasMirror ? [{ image: action.delivery.image }] : [];
    case "apply-network":
      return networkDownloads(action.input.network);
    default:
      return [];
  }
}

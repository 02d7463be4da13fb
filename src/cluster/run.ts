import type { Artifact } from "../artifacts/catalogue.ts";
import type { Store } from "../artifacts/store.ts";
import { timerHandlers } from "../backup/timer/actions.ts";
import { type Handlers, performActions } from "../engine/action.ts";
import type { RunSummary } from "../engine/events.ts";
import { execute } from "../engine/executor.ts";
import { hostHandlers } from "../engine/host-actions.ts";
import type { Step } from "../engine/step.ts";
import { problemsOf, refuseIfAny } from "../errors.ts";
import { etcdHandlers } from "../etcd/actions.ts";
import { k3sHandlers } from "../k3s/actions/handlers.ts";
import { kubernetesHandlers } from "../kubernetes/actions/handlers.ts";
import { networkDownloads } from "../kubernetes/network/packaged.ts";
import type { Fleet } from "./fleet.ts";
import { withHistory } from "./history.ts";
import type { ClusterAction } from "./plan.ts";
import { tearDown } from "./reset/teardown.ts";
import { type RebootAction, rebootHandlers } from "./restart/reboot.ts";
import { type RevivalAction, revivalHandlers } from "./revival/actions.ts";

/** `apply`'s actions, and those that only other commands have. */
export type AnyAction = ClusterAction | RebootAction | RevivalAction;

const handlers: Handlers<ClusterAction> = {
  ...hostHandlers,
  ...etcdHandlers,
  ...kubernetesHandlers,
  ...k3sHandlers,
  ...timerHandlers,
  "remove-files": (action, { connection }) => tearDown(connection, action),
};

export interface Supplies {
  readonly store: Store;
  readonly hasMirror: boolean;
}

/** For the commands that install nothing. */
const noSupplies: Supplies = {
  store: { fetch: () => Promise.reject(new Error("this command downloads nothing")) },
  hasMirror: false,
};

/** Everything is downloaded and verified before the first step, so a bad file finds every host untouched. */
export async function runSteps(
  fleet: Fleet,
  command: string,
  steps: readonly Step<AnyAction>[],
  supplies = noSupplies,
): Promise<RunSummary> {
  const artifacts = steps.flatMap(({ actions }) => actions.flatMap((action) => artifactsOf(action, supplies)));
  const fetches = await Promise.allSettled(new Set(artifacts.map((artifact) => supplies.store.fetch(artifact))));
  fleet.signal.throwIfAborted();
  refuseIfAny(fetches.flatMap((fetch) => (fetch.status === "rejected" ? problemsOf(fetch.reason) : [])));

  const { channels, keyring } = fleet;
  const shared = { ...supplies, channels, keyring, connectionTo: (host: string) => fleet.connectionTo(host) };
  const all: Handlers<AnyAction> = { ...handlers, ...rebootHandlers(fleet), ...revivalHandlers };
  return withHistory(fleet, command, steps, () =>
    execute(steps, fleet, (step, control) =>
      performActions(step.actions, all, { ...shared, ...control, connection: fleet.connectionTo(step.host) }),
    ),
  );
}

function artifactsOf(action: AnyAction, { hasMirror }: Supplies): readonly Artifact[] {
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

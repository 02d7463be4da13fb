import { timerHandlers } from "../backup/timer/actions.ts";
import { type Handlers, performActions } from "../engine/action.ts";
import type { RunSummary } from "../engine/events.ts";
import { execute } from "../engine/executor.ts";
import { hostHandlers } from "../engine/host-actions.ts";
import type { Step } from "../engine/step.ts";
import { etcdHandlers } from "../etcd/actions.ts";
import { k3sHandlers } from "../k3s/actions/handlers.ts";
import { kubernetesHandlers } from "../kubernetes/actions/handlers.ts";
import type { Fleet } from "./fleet.ts";
import { withHistory } from "./history.ts";
import type { ClusterAction } from "./plan.ts";
import { tearDown } from "./reset/teardown.ts";
import { type RebootAction, rebootHandlers } from "./restart/reboot.ts";
import { type RevivalAction, revivalHandlers } from "./revival/actions.ts";
import { gatherSupplies, type Logistics } from "./supplies.ts";
import { vipHandlers } from "./virtual-ip/actions.ts";

/** `apply`'s actions, and those that only other commands have. */
export type AnyAction = ClusterAction | RebootAction | RevivalAction;

const handlers: Handlers<ClusterAction> = {
  ...hostHandlers,
  ...etcdHandlers,
  ...kubernetesHandlers,
  ...k3sHandlers,
  ...timerHandlers,
  ...vipHandlers,
  "remove-files": (action, { connection }) => tearDown(connection, action),
};

export async function runSteps(
  fleet: Fleet,
  command: string,
  steps: readonly Step<AnyAction>[],
  logistics?: Logistics,
): Promise<RunSummary> {
  const supplies = await gatherSupplies(fleet, steps, logistics);
  const { channels, keyring } = fleet;
  const shared = { ...supplies, channels, keyring, connectionTo: (host: string) => fleet.connectionTo(host) };
  const all: Handlers<AnyAction> = { ...handlers, ...rebootHandlers(fleet), ...revivalHandlers };
  return withHistory(fleet, command, steps, () =>
    execute(steps, fleet, (step, control) =>
      performActions(step.actions, all, { ...shared, ...control, connection: fleet.connectionTo(step.host) }),
    ).finally(() => supplies.courier.close()),
  );
}

import { needing, stepId } from "../engine/step.ts";
import { unitNames } from "../etcd/layout.ts";
import { retirementId } from "../kubernetes/plan/removal.ts";
import type { Observation } from "./observe.ts";
import type { ClusterStep } from "./plan.ts";

/**
 * A node is retired before its member departs, but a stacked member would die with the node, unasked. So there the API
 * server stops first, then the member leaves, and the rest of the node goes last. Pure.
 */
export function withStackedDepartures({ leavers }: Observation, steps: readonly ClusterStep[]): readonly ClusterStep[] {
  const hosts = leavers
    .filter(({ node, members }) => node && members.some(({ inherited }) => inherited?.pod))
    .map(({ host }) => host);
  const stops = new Map(hosts.map((host) => [retirementId(host), stepId("stop-control-plane", host)]));
  return steps.flatMap((step) => {
    if (step.id.startsWith("expel-")) return [{ ...step, after: step.after?.map((id) => stops.get(id) ?? id) }];
    const id = stops.get(step.id);
    if (!id) return [step];
    const cut = step.actions.findIndex(({ type }) => type === "remove-node");
    const stop = { ...step, id, summary: "stop the control plane", actions: step.actions.slice(0, cut) };
    return [
      stop,
      needing({ ...step, actions: step.actions.slice(cut) }, [id, stepId(`retire-${unitNames.main}`, step.host)]),
    ];
  });
}

import { orderSteps } from "../../engine/graph.ts";
import { idsOf, placeAfter, predecessorsOf } from "../../engine/step.ts";
import type { Roster } from "../../etcd/membership/roster.ts";
import { clearAlarmStep } from "../../etcd/plan-space.ts";
import { quotaOf } from "../../etcd/space.ts";
import { awaitStepIds } from "../../etcd/step-ids.ts";
import { ids } from "../../kubernetes/plan/situation.ts";
import type { Observation } from "../observe.ts";
import type { ClusterStep } from "../plan.ts";
import type { RevivalStep } from "./actions.ts";

export const startsLater = "Start etcd, and then any API servers.";
export const convergesLater = "Bring everything else in line with the inventory, as `apply` does.";

/**
 * Of the ordinary plan for a cluster whose data was replaced, what runs now. While Kubernetes's API is down, that is
 * only what brings it up: the rest depends on its objects, the nodes' pod subnets above all. Pure.
 */
export function planBringUp(
  { etcd, kubernetes }: Observation,
  ordinary: readonly ClusterStep[],
): { readonly steps: readonly RevivalStep[]; readonly later: readonly string[] } {
  const main = etcd.rosters.find(({ cluster }) => cluster.name === "main");
  const steps = main && !main.hasQuorum ? clearingAlarm(main, ordinary) : ordinary;
  if (!kubernetes) return { steps, later: [] };
  const servers = kubernetes.review.apiServers;
  if (!kubernetes.health.objects) {
    const goals = servers.flatMap(({ node }) => [ids.start, ids.restart].map((id) => id("control-plane", node.host)));
    const offNetwork = steps.filter(({ service }) => service !== "network");
    return { steps: orderSteps(leadingTo(goals, offNetwork)), later: [convergesLater] };
  }
  const ready = steps.filter(({ id }) => id === "ready");
  const waits = ready.map(
    ({ host }): RevivalStep => ({
      id: "await-controllers",
      host,
      service: "cluster",
      summary: "wait until a controller manager is at work",
      reason: "until then the objects tell how things once were",
      impact: "none",
      clusterWide: true,
      actions: [{ type: "await-controllers", api: servers.map(({ endpoint }) => endpoint) }],
    }),
  );
  const waiting = steps.map((step) => (ready.includes(step) ? placeAfter(step, idsOf(waits)) : step));
  return { steps: orderSteps([...waits, ...waiting]), later: [] };
}

/** A snapshot carries its cluster's alarms, which show only once it runs. Whatever waits for etcd waits for this too. */
function clearingAlarm({ cluster, seated }: Roster, steps: readonly ClusterStep[]): readonly ClusterStep[] {
  const members = seated.map(({ member }) => ({ endpoint: member.endpoint, quotaBytes: quotaOf(member.tuning) }));
  const [first] = members;
  if (!first) return steps;
  const waits = awaitStepIds(cluster);
  const clearing = {
    ...clearAlarmStep(cluster.unit, first.endpoint.host, members),
    reason: "only if the data has one",
  };
  const isClient = (step: ClusterStep): boolean =>
    step.service !== cluster.unit && predecessorsOf(step).some((id) => waits.includes(id));
  return orderSteps([
    ...steps.map((step) => (isClient(step) ? placeAfter(step, [clearing.id]) : step)),
    placeAfter(clearing, waits),
  ]);
}

/** Takes ordered steps. */
function leadingTo(goals: readonly string[], steps: readonly ClusterStep[]): readonly ClusterStep[] {
  const wanted = new Set(goals);
  for (const step of steps.toReversed()) {
    if (wanted.has(step.id)) for (const id of predecessorsOf(step)) wanted.add(id);
  }
  return steps.filter(({ id }) => wanted.has(id));
}

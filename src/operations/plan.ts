import type { Fleet } from "../cluster/fleet.ts";
import { type Observation, observeCluster } from "../cluster/observe.ts";
import { type ClusterPlan, planCluster } from "../cluster/plan.ts";
import { presentPlan } from "../cluster/present.ts";
import type { Plan } from "../engine/events.ts";
import type { PlanOptions } from "./options.ts";
import { withFleet } from "./session.ts";

/** The steps that `apply` would take, with their reasons and diffs. It changes nothing, and downloads nothing. */
export function plan(options: PlanOptions): Promise<Plan> {
  return withFleet(options, async (fleet) => (await observeAndPlan(fleet)).shown);
}

export async function observeAndPlan(
  fleet: Fleet,
  lockHolder?: string,
): Promise<Pick<Observation, "spec" | "unreachable"> & { readonly steps: ClusterPlan["steps"]; readonly shown: Plan }> {
  const observation = await observeCluster(fleet, lockHolder);
  const { steps, notes, warnings } = planCluster(observation);
  for (const problem of warnings) fleet.emit({ type: "warning", problem });
  const { spec, unreachable } = observation;
  const missed = unreachable.flatMap(({ host }) => host ?? []);
  return { spec, unreachable, steps, shown: presentPlan(fleet.source, steps, notes, missed) };
}

import type { Plan } from "../engine/events.ts";
import { predecessorsOf, type Step } from "../engine/step.ts";
import type { ClusterSource } from "../spec/read.ts";
import { mask } from "./mask.ts";

/** The plan as others see it: without the actions, which hold the secrets. */
export function presentPlan(
  source: ClusterSource,
  steps: readonly Step<unknown>[],
  notes: readonly string[],
  unreachable: readonly string[] = [],
  later: readonly string[] = [],
): Plan {
  const plan: Plan = {
    format: 1,
    cluster: source.name,
    steps: steps.map((step) => {
      const { id, host, service, summary, reason, impact, outage = false, clusterWide = false, changes = [] } = step;
      return { id, host, service, summary, reason, impact, outage, clusterWide, after: predecessorsOf(step), changes };
    }),
    notes,
    unreachable,
    later,
  };
  return mask(plan, source.secrets());
}

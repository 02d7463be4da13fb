import { observeCluster } from "../cluster/observe.ts";
import { presentPlan } from "../cluster/present.ts";
import { basisOf, checkSavedPlan, type SavedPlan } from "../cluster/saved-plan.ts";
import type { RunSummary } from "../engine/events.ts";
import { refuseIfAny } from "../errors.ts";
import type { ApplyOptions } from "./options.ts";
import { lockHolder, withFleet } from "./session.ts";
import { converging, runStages } from "./stages.ts";

export interface ApplyPlanOptions extends ApplyOptions {
  /** What `plan` gave earlier. Unless all is as it was then, the call rejects with `plan-stale`. */
  readonly reviewed?: SavedPlan;
}

/**
 * Makes the hosts match the inventory. The plan that is shown and confirmed is the one that runs. If a worker does not
 * answer, all else is done before the call fails with `host-unreachable`.
 */
export function apply({ reviewed, ...given }: ApplyPlanOptions): Promise<RunSummary> {
  const { prune, limit } = reviewed?.basis ?? {};
  const options = { ...given, prune: given.prune ?? prune, limit: given.limit ?? limit ?? undefined };
  return withFleet(options, (fleet) =>
    runStages(fleet, "apply", options, async () => {
      const observation = await observeCluster(fleet, lockHolder("apply"));
      const stage = converging(observation);
      if (reviewed) {
        const basis = basisOf(observation, fleet.source.secrets(), options);
        refuseIfAny(checkSavedPlan(reviewed, { ...presentPlan(fleet.source, stage.steps, []), basis }));
      }
      return stage;
    }),
  );
}

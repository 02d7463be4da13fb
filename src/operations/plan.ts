import { observeCluster } from "../cluster/observe.ts";
import { basisOf, type SavedPlan } from "../cluster/saved-plan.ts";
import type { PlanOptions } from "./options.ts";
import { withFleet } from "./session.ts";
import { converging, showStage } from "./stages.ts";

/** The steps that `apply` would take, with their reasons and diffs. It changes nothing, and downloads nothing. */
export function plan(options: PlanOptions): Promise<SavedPlan> {
  return withFleet(options, async (fleet) => {
    const observation = await observeCluster(fleet);
    let basis: SavedPlan["basis"] | undefined;
    return {
      ...showStage(fleet, converging(observation)),
      // Most plans are only read, and this is a digest of every host.
      get basis() {
        basis ??= basisOf(observation, fleet.source.secrets(), options);
        return basis;
      },
    };
  });
}

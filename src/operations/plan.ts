import { observeCluster } from "../cluster/observe.ts";
import type { Plan } from "../engine/events.ts";
import type { PlanOptions } from "./options.ts";
import { withFleet } from "./session.ts";
import { converging, showStage } from "./stages.ts";

/** The steps that `apply` would take, with their reasons and diffs. It changes nothing, and downloads nothing. */
export function plan(options: PlanOptions): Promise<Plan> {
  return withFleet(options, async (fleet) => showStage(fleet, converging(await observeCluster(fleet))));
}

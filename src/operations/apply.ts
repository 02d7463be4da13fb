import { observeCluster } from "../cluster/observe.ts";
import type { RunSummary } from "../engine/events.ts";
import type { ApplyOptions } from "./options.ts";
import { lockHolder, withFleet } from "./session.ts";
import { converging, runStages } from "./stages.ts";

/**
 * Makes the hosts match the inventory. The plan that is shown and confirmed is the one that runs. If a worker does not
 * answer, all else is done before the call fails with `host-unreachable`.
 */
export function apply(options: ApplyOptions): Promise<RunSummary> {
  return withFleet(options, (fleet) =>
    runStages(fleet, "apply", options, async () => converging(await observeCluster(fleet, lockHolder("apply")))),
  );
}

import { planRecovery } from "../cluster/revival/recover.ts";
import { isRebuilt } from "../cluster/revival/recover-checks.ts";
import { observeWreck } from "../cluster/revival/survivors.ts";
import type { RunSummary } from "../engine/events.ts";
import type { ApplyOptions } from "./options.ts";
import { revive } from "./revival.ts";
import { lockHolder, refuseLimit, withFleet } from "./session.ts";

export interface RecoverOptions extends ApplyOptions {
  /** The host whose data is kept. Default: the most advanced survivor. */
  readonly from?: string;
}

/**
 * Rebuilds a cluster that has lost its quorum from one survivor, and grows it back to the inventory. Writes that only
 * the lost members held are gone. Hosts that do not answer are done without.
 */
export function recover(options: RecoverOptions): Promise<RunSummary> {
  return withFleet(options, (fleet) => {
    refuseLimit(fleet, "recover");
    return revive(fleet, "recover", options, async () => {
      const wreck = await observeWreck(fleet, lockHolder("recover"));
      return { found: wreck, stage: isRebuilt(wreck) ? undefined : planRecovery(wreck, options.from) };
    });
  });
}

import { observeCluster } from "../cluster/observe.ts";
import { presentPlan } from "../cluster/present.ts";
import { refuseToRebootSelf } from "../cluster/restart/own-machine.ts";
import { planRestart } from "../cluster/restart/plan.ts";
import { runSteps } from "../cluster/run.ts";
import type { RunSummary } from "../engine/events.ts";
import { refuseIfAny } from "../errors.ts";
import type { ChangeOptions } from "./options.ts";
import { confirmAndRun, lockHolder, withFleet } from "./session.ts";

export interface RestartOptions extends ChangeOptions {
  /** Reboots each host, rather than restarting its services. */
  readonly reboot?: boolean;
}

/**
 * Drains and restarts host after host, by the rules of `apply`, and refuses while that has changes to make. If a worker
 * does not answer, all others have their turns before the call fails with `host-unreachable`.
 */
export function restart(options: RestartOptions): Promise<RunSummary> {
  const { reboot = false } = options;
  const command = reboot ? "restart --reboot" : "restart";
  return withFleet(options, async (fleet) => {
    const observation = await observeCluster(fleet, lockHolder(command));
    const { steps, notes } = planRestart(observation, reboot);
    if (reboot)
      await refuseToRebootSelf(fleet, new Set(steps.flatMap(({ host, clusterWide }) => (clusterWide ? [] : host))));

    const missed = observation.unreachable.flatMap(({ host }) => host ?? []);
    const shown = presentPlan(fleet.source, steps, notes, missed);
    const summary = await confirmAndRun(fleet, shown, options, () => runSteps(fleet, command, steps));
    refuseIfAny(observation.unreachable);
    return summary;
  });
}

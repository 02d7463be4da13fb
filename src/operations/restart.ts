import { observeCluster } from "../cluster/observe.ts";
import { presentPlan } from "../cluster/present.ts";
import { refuseToRebootSelf } from "../cluster/restart/own-machine.ts";
import { planRestart } from "../cluster/restart/plan.ts";
import { runSteps } from "../cluster/run.ts";
import type { RunSummary } from "../engine/events.ts";
import type { ChangeOptions } from "./options.ts";
import { confirmAndRun, lockHolder, withFleet } from "./session.ts";

export interface RestartOptions extends ChangeOptions {
  /** Reboots each host, rather than restarting its services. */
  readonly reboot?: boolean;
}

/** Drains and restarts host after host, by the rules of `apply`. It refuses while `apply` has changes to make. */
export function restart(options: RestartOptions): Promise<RunSummary> {
  const { reboot = false } = options;
  const command = reboot ? "restart --reboot" : "restart";
  return withFleet(options, async (fleet) => {
    const { steps, notes } = planRestart(await observeCluster(fleet, lockHolder(command)), reboot);
    const rebooted = steps.filter(({ actions }) => actions.some(({ type }) => type === "reboot"));
    await refuseToRebootSelf(
      fleet,
      rebooted.map(({ host }) => host),
    );
    return confirmAndRun(fleet, presentPlan(fleet.source, steps, notes), options, () =>
      runSteps(fleet, command, steps),
    );
  });
}

import { presentPlan } from "../cluster/present.ts";
import { planReset } from "../cluster/reset/plan.ts";
import { tearDown } from "../cluster/reset/teardown.ts";
import type { RunSummary } from "../engine/events.ts";
import { execute } from "../engine/executor.ts";
import { snapshotDir } from "../etcd/layout.ts";
import type { ChangeOptions } from "./options.ts";
import { confirmAndRun, lockHolder, withFleet } from "./session.ts";

const kept = `Kept: the data of persistent volumes, the snapshots in ${snapshotDir}, and installed packages. Secrets that were encrypted at rest cannot be read from those snapshots without the key, which is deleted.`;

/** Deletes the cluster that kubekeel built on the hosts, etcd's data included. A host without a record is not touched. */
export function reset(options: ChangeOptions): Promise<RunSummary> {
  return withFleet(options, async (fleet) => {
    const steps = planReset(await fleet.survey(lockHolder("reset")), fleet.source.hosts, fleet.chosen);
    const shown = presentPlan(fleet.source, steps, [
      steps.length > 0 ? kept : "No host has a record of a cluster that kubekeel built.",
    ]);
    return confirmAndRun(fleet, shown, options, () =>
      execute(steps, fleet, async ({ host, actions }) => {
        for (const action of actions) await tearDown(fleet.connectionTo(host), action);
      }),
    );
  });
}

import { planDefrag } from "../cluster/defrag.ts";
import { presentPlan } from "../cluster/present.ts";
import { readRecordedEtcd } from "../cluster/recorded-etcd.ts";
import { runSteps } from "../cluster/run.ts";
import type { RunSummary } from "../engine/events.ts";
import { refuseIfAny } from "../errors.ts";
import type { ChangeOptions } from "./options.ts";
import { confirmAndRun, lockHolder, withFleet } from "./session.ts";

const command = "etcd defrag";

/** Gives back the unused space of each member's database, one member at a time, and clears the NOSPACE alarm. */
export function etcdDefrag(options: ChangeOptions): Promise<RunSummary> {
  return withFleet(options, async (fleet) => {
    const { clusters, problems } = await readRecordedEtcd(fleet, { lockHolder: lockHolder(command) });
    // A host that is yet to join is no obstacle: the members' own list says who must be there.
    refuseIfAny(problems.filter(({ code }) => code !== "no-cluster"));
    const { steps, notes } = planDefrag(clusters, fleet.chosen);
    return confirmAndRun(fleet, presentPlan(fleet.source, steps, notes), options, () =>
      runSteps(fleet, command, steps),
    );
  });
}

import { requireBundleForBlankHosts } from "../cluster/bundle/gather.ts";
import type { Examination } from "../cluster/examine.ts";
import type { Fleet } from "../cluster/fleet.ts";
import { observeCluster } from "../cluster/observe.ts";
import { convergesLater, planBringUp, startsLater } from "../cluster/revival/bring-up.ts";
import type { RunSummary } from "../engine/events.ts";
import type { ApplyOptions } from "./options.ts";
import { lockHolder } from "./session.ts";
import { converging, runStages, type Stage } from "./stages.ts";

const resuming = "An earlier run has replaced the data. This one only finishes that, and undoes nothing written since.";

/**
 * What `restore` and `recover` share: one stage replaces the data, unless an earlier run has, and the ordinary planners
 * then find a cluster that is merely stopped.
 */
export function revive(
  fleet: Fleet,
  command: "restore" | "recover",
  options: ApplyOptions,
  planReplacing: () => Promise<{ readonly found: Pick<Examination, "spec" | "hosts">; readonly stage?: Stage }>,
): Promise<RunSummary> {
  const doesWithoutAny = command === "recover";
  let isFirst = true;
  return runStages(fleet, command, options, async () => {
    const replacing = isFirst ? await planReplacing() : undefined;
    const resumes = isFirst;
    isFirst = false;
    if (replacing?.stage) {
      await requireBundleForBlankHosts(fleet, replacing.found);
      return { ...replacing.stage, logistics: replacing.found.spec, later: [startsLater, convergesLater] };
    }
    const observation = await observeCluster(fleet, lockHolder(command), {}, { doesWithoutAny });
    const stage = converging(observation);
    const notes = [...(resumes ? [resuming] : []), ...stage.notes];
    return { ...stage, ...planBringUp(observation, stage.steps), notes, ...(doesWithoutAny && { unreachable: [] }) };
  });
}

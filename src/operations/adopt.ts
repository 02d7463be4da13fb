import { draftAdoption } from "../cluster/adoption/draft.ts";
import { planAdoption } from "../cluster/adoption/plan.ts";
import type { Fleet } from "../cluster/fleet.ts";
import { readForeignCluster } from "../cluster/foreign/read.ts";
import { warnOfFindings } from "../cluster/foreign/refusal.ts";
import { describeFound } from "../cluster/foreign/wording.ts";
import { recordsOf } from "../cluster/identity.ts";
import { observeCluster } from "../cluster/observe.ts";
import type { RunSummary } from "../engine/events.ts";
import { KubekeelError, refuseIfAny } from "../errors.ts";
import type { ApplyOptions } from "./options.ts";
import { lockHolder, refuseLimit, withFleet } from "./session.ts";
import { runStages, type Stage } from "./stages.ts";

/**
 * Takes over a running cluster that another tool built. It restarts nothing, and changes no file that a service runs
 * with. Where the inventory differs from what runs, the next `apply` makes the change.
 */
export function adopt(options: ApplyOptions): Promise<RunSummary> {
  return withFleet(options, (fleet) => {
    refuseLimit(fleet, "adopt");
    return runStages(fleet, "adopt", options, () => planStage(fleet));
  });
}

async function planStage(fleet: Fleet): Promise<Stage> {
  fleet.source.check();
  const survey = await fleet.survey(lockHolder("adopt"));
  refuseIfAny(survey.failures);
  const cluster = await readForeignCluster(fleet, survey);
  if (!cluster && recordsOf(survey.facts).size > 0) return { steps: [], notes: ["The cluster is kubekeel's already."] };
  if (!cluster) {
    const fix = "start the cluster, or build one with `kubekeel apply`";
    throw new KubekeelError({ code: "no-cluster", cause: "no host runs a cluster to adopt", fix });
  }

  const adoption = await draftAdoption(fleet, survey, cluster);
  const observation = await observeCluster(fleet, undefined, {}, { adoption });
  return {
    steps: planAdoption(observation, adoption),
    notes: describeFound(cluster.hosts).map(({ host, service }) => `${host} runs ${service}.`),
    warnings: await warnOfFindings(fleet, survey, cluster),
    logistics: observation.spec,
  };
}

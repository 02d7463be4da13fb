import type { Fleet } from "../cluster/fleet.ts";
import type { Observation } from "../cluster/observe.ts";
import { type ClusterPlan, planCluster } from "../cluster/plan.ts";
import { presentPlan } from "../cluster/present.ts";
import { type AnyAction, runSteps } from "../cluster/run.ts";
import type { Logistics } from "../cluster/supplies.ts";
import type { Plan, RunSummary } from "../engine/events.ts";
import type { Step } from "../engine/step.ts";
import { KubekeelError, type Problem, refuseIfAny } from "../errors.ts";
import type { ApplyOptions } from "./options.ts";
import { confirmAndRun } from "./session.ts";

/** As much of a command as can be planned from what the hosts are now. */
export interface Stage {
  readonly steps: readonly Step<AnyAction>[];
  readonly notes?: readonly string[];
  readonly warnings?: readonly Problem[];
  /** What each stage after this one will do, as a sentence. The last has none. */
  readonly later?: readonly string[];
  /** The hosts that the stage does without. After the last stage, the command fails with these. */
  readonly unreachable?: readonly Problem[];
  readonly logistics?: Logistics;
}

/** The stage that makes the hosts match the inventory. */
export function converging(observation: Observation): Stage & ClusterPlan {
  const { spec, unreachable } = observation;
  return { ...planCluster(observation), unreachable, logistics: spec };
}

/** Emits the stage's warnings, and gives its plan as others see it. */
export function showStage(fleet: Fleet, { steps, notes = [], warnings = [], later, unreachable = [] }: Stage): Plan {
  for (const problem of warnings) fleet.emit({ type: "warning", problem });
  const missed = unreachable.flatMap(({ host }) => host ?? []);
  return presentPlan(fleet.source, steps, notes, missed, later);
}

/**
 * Plans and runs stage after stage, under one lock, until one has nothing `later`. Only the first is confirmed, since it
 * tells what the others will do. `planStage` must go by the hosts alone: then a killed command goes on where it was.
 */
export async function runStages(
  fleet: Fleet,
  command: string,
  options: ApplyOptions,
  planStage: () => Promise<Stage>,
): Promise<RunSummary> {
  const total = { done: 0, failed: 0, notRun: 0, durationMs: 0 };
  const passed = new Set<string>();
  for (let { confirm } = options; ; confirm = undefined) {
    const stage = await planStage();
    const shown = showStage(fleet, stage);
    const outline = JSON.stringify([shown.later, shown.steps.map(({ id, summary }) => [id, summary])]);
    if (passed.has(outline) || (shown.steps.length === 0 && shown.later.length > 0)) throw stuck(command, shown);
    passed.add(outline);

    const { done, durationMs } = await confirmAndRun(fleet, shown, { ...options, confirm }, () =>
      runSteps(fleet, command, stage.steps, stage.logistics),
    );
    total.done += done;
    total.durationMs += durationMs;
    if (shown.later.length > 0) continue;
    refuseIfAny(stage.unreachable ?? []);
    return total;
  }
}

function stuck(command: string, { steps }: Plan): KubekeelError {
  return new KubekeelError({
    code: "no-progress",
    cause: `the hosts are not ready for the next stage of ${command}, though this one has run`,
    fix: "see `kubekeel status`, look for a program that undoes these steps, and run the same command again",
    details: steps.map(({ host, summary }) => `${host}: ${summary}`),
  });
}

import type { Fleet } from "../cluster/fleet.ts";
import { type Observation, observeCluster } from "../cluster/observe.ts";
import { isWait, pendingSteps, refuseIfChanging } from "../cluster/pending.ts";
import { noteOutages } from "../cluster/rotation/notes.ts";
import {
  advancesLeft,
  describeAdvance,
  phaseOf,
  planAdvance,
  refuseIfHeld,
  refuseIfPast,
  subjectsToRotate,
} from "../cluster/rotation/plan.ts";
import type { RotationSubject } from "../cluster/rotation/subject.ts";
import type { Intent } from "../engine/intent.ts";
import type { Phase } from "../pki/rotation.ts";
import { lockHolder, refuseLimit } from "./session.ts";
import { converging, type Stage } from "./stages.ts";

export interface Rotation {
  readonly command: string;
  /** Asked once, with the first observation. It may refuse. */
  subjects(observation: Observation): readonly RotationSubject[];
  /** What else each look at the hosts asks of the planners. */
  readonly intent?: Intent;
  readonly stopAfter?: "trust" | "reissue";
  /** For the first plan, which is the one that is confirmed, and for the last. */
  notes?(subjects: readonly RotationSubject[], observation: Observation): Promise<readonly string[]>;
}

/** For `runStages`. Each stage finishes the phase that the hosts are in or, if that is whole, enters the next. */
export function rotationStages(fleet: Fleet, rotation: Rotation): () => Promise<Stage> {
  const { command, stopAfter } = rotation;
  refuseLimit(fleet, command);
  let chosen: readonly RotationSubject[] | undefined;

  return async () => {
    const observation = await observeCluster(fleet, lockHolder(command), rotation.intent);
    const isFirst = chosen === undefined;
    const asked = chosen ?? rotation.subjects(observation);
    const subjects = chosen ?? subjectsToRotate(asked, observation);
    chosen = subjects;
    if (stopAfter) refuseIfPast(subjects, observation, stopAfter);
    if (!subjects.some((subject) => phaseOf(subject, observation)))
      refuseIfChanging(pendingSteps(observation).filter((step) => !isWait(step)));

    const stage = await planStage(fleet, rotation, subjects, observation);
    const isLast = stage.later?.length === 0;
    const names = subjects.map(({ name }) => name).join(" ");
    const notes = [
      ...(stage.notes ?? []),
      ...asked
        .filter((subject) => !subjects.includes(subject))
        .map(({ name, label }) => `This run ends a rotation that ${label} is not in. To rotate it, name ${name} next.`),
      ...(isFirst && !isLast ? noteOutages(subjects, observation) : []),
      ...(((isFirst || isLast) && (await rotation.notes?.(subjects, observation))) || []),
      ...(stopAfter && names && (isFirst || isLast)
        ? [
            `The rotation stops after ${stopAfter}, with the old still accepted. \`kubekeel ${command} ${names}\` ends it.`,
          ]
        : []),
    ];
    return { ...stage, notes };
  };
}

async function planStage(
  fleet: Fleet,
  { command, stopAfter }: Rotation,
  subjects: readonly RotationSubject[],
  observation: Observation,
): Promise<Stage> {
  const advances = advancesLeft(subjects, observation, stopAfter ?? "clean");
  const [next, ...later] = advances;
  const present = converging(observation);
  if (!next || present.steps.length > 0) return { ...present, later: advances.map(describeAdvance) };

  refuseIfHeld(next, observation);
  const phases = new Map<RotationSubject["name"], Phase>(next.subjects.map(({ name }) => [name, next.phase]));
  const ahead = converging(await observeCluster(fleet, lockHolder(command), { ...observation.intent, phases }));
  // A host may have fallen silent between the two looks.
  refuseIfHeld(next, { ...observation, unreachable: ahead.unreachable ?? [] });
  return {
    ...ahead,
    steps: planAdvance(next, observation, ahead.steps),
    notes: [describeAdvance(next), ...ahead.notes],
    later: later.map(describeAdvance),
  };
}

import { orderSteps } from "../../engine/graph.ts";
import { stageFile } from "../../engine/rotation-files.ts";
import { idsOf, placeAfter, predecessorsOf, stepId } from "../../engine/step.ts";
import { listHosts, type Problem, refuseIfAny } from "../../errors.ts";
import { isControlPlane } from "../../kubernetes/objects.ts";
import { hasReached, holdingOf, type Phase, phaseAfter, phases, settlePhase } from "../../pki/rotation.ts";
import type { Observation } from "../observe.ts";
import type { ClusterStep } from "../plan.ts";
import type { RotationSubject } from "./subject.ts";

/** The subjects that are furthest behind, and the phase that they enter together. */
export interface Advance {
  readonly phase: Phase;
  readonly subjects: readonly RotationSubject[];
}

export function phaseOf(subject: RotationSubject, observation: Observation): Phase | undefined {
  return settlePhase(subject.holders(observation).map(({ host, paths }) => holdingOf(host, paths)));
}

/** Beside one that is in its last phase, a subject with no rotation may just have ended its own, in a run that was killed. */
export function subjectsToRotate(
  asked: readonly RotationSubject[],
  observation: Observation,
): readonly RotationSubject[] {
  const isEnding = asked.some((subject) => phaseOf(subject, observation) === "drop");
  return isEnding ? asked.filter((subject) => phaseOf(subject, observation)) : asked;
}

/** Finishing a later phase would not be the pause that was asked for. */
export function refuseIfPast(subjects: readonly RotationSubject[], observation: Observation, last: Phase): void {
  const past = subjects.filter((subject) => hasReached(phaseOf(subject, observation), phaseAfter(last)));
  refuseIfAny(
    past.map((subject) => ({
      code: "usage",
      cause: `the rotation of ${subject.label} has reached ${phaseOf(subject, observation)}, and cannot stop after ${last}`,
      fix: "leave out --stop-after to end it, or name only the others",
    })),
  );
}

/** Every advance up to the `last` phase, in order. */
export function advancesLeft(
  subjects: readonly RotationSubject[],
  observation: Observation,
  last: Phase,
): readonly Advance[] {
  return phases
    .filter((phase) => hasReached(last, phase))
    .map((phase) => ({
      phase,
      subjects: subjects.filter((subject) => hasReached(phase, phaseAfter(phaseOf(subject, observation)))),
    }))
    .filter((advance) => advance.subjects.length > 0);
}

export function describeAdvance({ phase, subjects }: Advance): string {
  const labels = new Intl.ListFormat("en-GB").format(subjects.map(({ label }) => label));
  return {
    prepare: `Prepare: make the successor of ${labels}.`,
    trust: `Trust: accept the successor of ${labels} too, restarting in turns what must learn of it.`,
    reissue: `Reissue: use the successor of ${labels}, restarting in turns what cannot reload.`,
    drop: `Drop: accept only the successor of ${labels}, restarting in turns again.`,
    clean: `Clean: end the rotation of ${labels}, and remove its files.`,
  }[phase];
}

export function refuseIfHeld({ phase, subjects }: Advance, observation: Observation): void {
  const absentees = (subject: RotationSubject): readonly Problem[] =>
    observation.unreachable
      .filter(({ host = "" }) => hasReached(phase, "reissue") && subject.dependents?.(observation).includes(host))
      .map((problem) => ({
        ...problem,
        cause: `it depends on ${subject.label} and does not answer, so the rotation stops before its ${phase} phase (${problem.cause})`,
        fix: "bring it back, or take it out of the inventory and apply with --prune; then run the same command again",
      }));
  refuseIfAny([
    ...(phase === "clean" ? [] : checkOutsideServers(observation)),
    ...subjects.flatMap((one) => [...absentees(one), ...(one.obstacles?.(phase, observation) ?? [])]),
  ]);
}

/** An API server that the rotation does not reach would go on with the old secret, and write what no other can read. */
function checkOutsideServers({ spec, kubernetes }: Observation): readonly Problem[] {
  const listed = new Set(spec.kubernetes?.nodes.filter(({ controlPlane }) => controlPlane).map(({ name }) => name));
  const outside = [...(kubernetes?.health.objects?.nodes ?? [])]
    .filter(([name, node]) => isControlPlane(node) && !listed.has(name))
    .map(([name]) => name);
  if (outside.length === 0) return [];
  return [
    {
      code: "left-inventory",
      cause: `the rotation would leave behind the API server on ${listHosts(outside)}, which is not in the inventory's control plane`,
      fix: "list it there, or remove it with `apply --prune`; then run the same command again",
    },
  ];
}

/** Puts the record of the phase before the steps that converge to it: no host may be ahead of what the holders say. */
export function planAdvance(
  { phase, subjects }: Advance,
  observation: Observation,
  converging: readonly ClusterStep[],
): readonly ClusterStep[] {
  // What a subject does before the phase may be disruptive too, so the snapshots go before even that.
  const snapshots = idsOf(
    converging.filter((step) => step.id.startsWith("snapshot") && predecessorsOf(step).length === 0),
  );
  const preludes = subjects
    .flatMap((subject) => subject.before?.(phase, observation) ?? [])
    .map((step) => placeAfter(step, snapshots));
  const holders = phase === "clean" ? [] : subjects.flatMap((subject) => subject.holders(observation));
  const records = [...new Set(holders.map(({ host }) => host.name))].map(
    (host): ClusterStep => ({
      id: stepId("phase", host),
      host,
      service: "record",
      summary: `enter the rotation's ${phase} phase`,
      reason: "an interrupted run goes on from there",
      impact: "none",
      after: idsOf(preludes),
      actions: [
        {
          type: "write-files",
          files: holders.filter((one) => one.host.name === host).map(({ paths }) => stageFile(paths.stage, phase)),
        },
      ],
    }),
  );
  const first = idsOf(records.length > 0 ? records : preludes);
  const rest = converging.map((step) => {
    const isPlaced = snapshots.includes(step.id) || predecessorsOf(step).some((id) => !snapshots.includes(id));
    return isPlaced ? step : placeAfter(step, first);
  });
  return orderSteps([...preludes, ...records, ...rest]);
}

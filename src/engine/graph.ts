import { type Problem, refuseIfAny } from "../errors.ts";
import { predecessorsOf, type Step } from "./step.ts";

/** Drops references to steps that are not planned, and puts every step after those that it waits for. */
export function orderSteps<A>(steps: readonly Step<A>[]): readonly Step<A>[] {
  const byId = new Map(steps.map((step) => [step.id, step]));
  if (byId.size !== steps.length) throw new Error("two steps share an ID");
  const planned = (ids: readonly string[] = []): readonly string[] => ids.filter((id) => byId.has(id));

  const ordered: Step<A>[] = [];
  const isPlaced = new Map<string, boolean>();
  const visit = (id: string): void => {
    const step = byId.get(id);
    if (!step || isPlaced.get(id)) return;
    if (isPlaced.has(id)) throw new Error(`step ${id} waits for itself`);
    isPlaced.set(id, false);
    const [needs, after] = [planned(step.needs), planned(step.after)];
    needs.forEach(visit);
    after.forEach(visit);
    isPlaced.set(id, true);
    ordered.push({ ...step, needs, after });
  };
  for (const { id } of steps) visit(id);
  return ordered;
}

/** Keeps the steps on the chosen hosts, in the order that they had through the others. Takes ordered steps. */
export function limitSteps<A>(steps: readonly Step<A>[], isChosen: (host: string) => boolean): readonly Step<A>[] {
  if (steps.every(({ host, clusterWide }) => clusterWide || isChosen(host))) return steps;
  const dropped = new Map<string, { step: Step<A>; standIns: readonly string[] }>();
  const kept: Step<A>[] = [];
  const problems = new Map<string, Problem>();
  for (const step of steps) {
    const after = [...new Set(predecessorsOf(step).flatMap((id) => dropped.get(id)?.standIns ?? [id]))];
    if (!step.clusterWide && !isChosen(step.host)) {
      dropped.set(step.id, { step, standIns: after });
      continue;
    }
    kept.push({ ...step, after });
    for (const needed of (step.needs ?? []).flatMap((id) => dropped.get(id)?.step ?? [])) {
      problems.set(needed.host, {
        code: "limit-too-narrow",
        host: needed.host,
        cause: `"${step.summary}" needs "${needed.summary}" on this host, which --limit leaves out`,
        fix: "add the host to --limit, or run without it",
      });
    }
  }
  refuseIfAny([...problems.values()]);
  return kept;
}

import type { Change, Impact } from "./events.ts";

/** A unit of the plan, as data. `A` is the union of the actions that the distribution knows how to run. */
export interface Step<A> {
  readonly id: string;
  readonly host: string;
  readonly service: string;
  readonly summary: string;
  readonly reason: string;
  readonly impact: Impact;
  readonly outage?: boolean;
  /** It acts on the cluster, from whichever host; `--limit` keeps it. */
  readonly clusterWide?: boolean;
  /** Steps whose result it uses. One that is not in the plan is not needed: its result is there already. */
  readonly needs?: readonly string[];
  /** Steps that merely go first. `--limit` may leave these out. */
  readonly after?: readonly string[];
  readonly changes?: readonly Change[];
  readonly actions: readonly A[];
}

export function stepId(subject: string, host: string): string {
  return `${subject}:${host}`;
}

export function idsOf(steps: readonly Step<unknown>[]): readonly string[] {
  return steps.map(({ id }) => id);
}

export function predecessorsOf({ needs = [], after = [] }: Step<unknown>): readonly string[] {
  return [...new Set(needs.concat(after))];
}

export function placeAfter<A>(step: Step<A>, ids: readonly string[]): Step<A> {
  return { ...step, after: [...(step.after ?? []), ...ids] };
}

export function needing<A>(step: Step<A>, ids: readonly string[]): Step<A> {
  return { ...step, needs: [...(step.needs ?? []), ...ids] };
}

/** Each wave waits for the one before. A wave is a list of chains, which run side by side. */
export function inWaves<A>(waves: readonly (readonly (readonly Step<A>[])[])[]): readonly Step<A>[] {
  const steps: Step<A>[] = [];
  let previousWave: readonly string[] = [];
  for (const wave of waves) {
    const ends = wave.flatMap((chain) => {
      let previous = previousWave;
      for (const step of chain) {
        steps.push(placeAfter(step, previous));
        previous = [step.id];
      }
      return chain.length > 0 ? previous : [];
    });
    if (ends.length > 0) previousWave = ends;
  }
  return steps;
}

export function inSequence<A>(steps: readonly Step<A>[]): readonly Step<A>[] {
  return inWaves([[steps]]);
}

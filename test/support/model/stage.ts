import type { Run } from "./run.ts";
import type { World } from "./world.ts";

const longestNapMs = 4_000;

/** Time passes only when no step can go on, which is when the event loop gets a turn. */
export class Clock {
  readonly #world: World;
  #sleepers: { readonly until: number; readonly wake: () => void }[] = [];
  #lastStirred: number;
  #nextTick?: NodeJS.Immediate;
  /** Work that takes real time, such as signing. The clock stands still for it. */
  realWork = 0;

  constructor(world: World) {
    this.#world = world;
    this.#lastStirred = world.now;
  }

  stir(): void {
    this.#lastStirred = this.#world.now;
  }

  /** The longer nothing has happened, the longer a pause overruns, so a wait that is in vain takes few polls. */
  sleep(ms: number): Promise<void> {
    const { now } = this.#world;
    const until = now + Math.max(ms, Math.min(now - this.#lastStirred, longestNapMs));
    this.#schedule();
    return new Promise((wake) => this.#sleepers.push({ until, wake }));
  }

  stop(): void {
    this.#sleepers = [];
  }

  #schedule(): void {
    this.#nextTick ??= setImmediate(() => {
      this.#nextTick = undefined;
      if (this.#sleepers.length === 0) return;
      if (this.realWork === 0) this.#tick();
      this.#schedule();
    });
  }

  #tick(): void {
    const next = Math.min(...this.#sleepers.map(({ until }) => until));
    this.#world.pass(Math.max(0, next - this.#world.now));
    for (const { until, wake } of this.#sleepers) if (until <= next) wake();
    this.#sleepers = this.#sleepers.filter(({ until }) => until > next);
  }
}

/** What the product's calls reach through the seams. One command plays at a time. */
export const stage: { world?: World; clock?: Clock; run?: Run; makeKey?: (id: string, count: number) => string } = {};

export function enter(world: World): void {
  stage.clock?.stop();
  Object.assign(stage, { world, clock: new Clock(world), run: undefined });
}

import { setMaxListeners } from "node:events";
import { type Problem, problemsOf, refuseIfAny } from "../errors.ts";
import type { EventListener, RunSummary } from "./events.ts";
import { predecessorsOf, type Step } from "./step.ts";

export interface StepControl {
  /** Aborts when the run is cancelled or another step fails. Waits and uploads heed it; short changes run to their end. */
  readonly signal: AbortSignal;
  readonly waitingFor: (what: string) => void;
}

export interface Execution {
  /** How many hosts may have a step running. */
  readonly forks: number;
  readonly emit: EventListener;
  readonly signal?: AbortSignal;
}

/** Runs each step as soon as those before it are done. The first failure stops the rest. */
export async function execute<A>(
  steps: readonly Step<A>[],
  { forks, emit, signal: cancelled }: Execution,
  perform: (step: Step<A>, control: StepControl) => Promise<void>,
): Promise<RunSummary> {
  const started = performance.now();
  const failure = new AbortController();
  const signal = AbortSignal.any([failure.signal, ...(cancelled ? [cancelled] : [])]);
  setMaxListeners(0, signal);
  const queue = new ReadyQueue(steps);
  const running = new Map<Step<A>, Promise<void>>();
  const problems: Problem[] = [];
  const counts = { done: 0, failed: 0 };

  const run = async (step: Step<A>): Promise<void> => {
    const about = { id: step.id, host: step.host, summary: step.summary };
    const begun = performance.now();
    emit({ type: "step-started", ...about });
    try {
      await perform(step, { signal, waitingFor: (waitingFor) => emit({ type: "step-waiting", ...about, waitingFor }) });
      counts.done += 1;
      queue.finish(step);
      emit({ type: "step-done", ...about, durationMs: msSince(begun) });
    } catch (error) {
      const found = problemsOf(error, step.host);
      if (found[0].code !== "cancelled" && error !== signal.reason) {
        counts.failed += 1;
        problems.push(...found);
        failure.abort();
      }
      emit({ type: "step-failed", ...about, durationMs: msSince(begun), problem: found[0] });
    }
  };

  do {
    const busy = new Set([...running.keys()].map(({ host }) => host));
    const admit = (host: string): boolean => {
      if (busy.size < forks) busy.add(host);
      return busy.has(host) && !signal.aborted;
    };
    for (const step of queue.take(admit)) {
      running.set(
        step,
        run(step).finally(() => running.delete(step)),
      );
    }
    if (running.size > 0) await Promise.race(running.values());
  } while (running.size > 0 || (!signal.aborted && queue.hasReady));

  const summary = { ...counts, notRun: steps.length - counts.done - counts.failed, durationMs: msSince(started) };
  emit({ type: "finished", ...summary });
  refuseIfAny(problems);
  if (summary.notRun > 0) signal.throwIfAborted();
  return summary;
}

function msSince(start: number): number {
  return Math.round(performance.now() - start);
}

class ReadyQueue<A> {
  readonly #ready = new Set<Step<A>>();
  readonly #awaited = new Map<Step<A>, number>();
  readonly #followers = new Map<string, Step<A>[]>();

  constructor(steps: readonly Step<A>[]) {
    for (const { id } of steps) this.#followers.set(id, []);
    for (const step of steps) {
      const predecessors = predecessorsOf(step);
      for (const id of predecessors) this.#followers.get(id)?.push(step);
      this.#await(step, predecessors.length);
    }
  }

  get hasReady(): boolean {
    return this.#ready.size > 0;
  }

  take(admit: (host: string) => boolean): readonly Step<A>[] {
    const taken = [...this.#ready].filter(({ host }) => admit(host));
    for (const step of taken) this.#ready.delete(step);
    return taken;
  }

  finish({ id }: Step<A>): void {
    for (const step of this.#followers.get(id) ?? []) this.#await(step, (this.#awaited.get(step) ?? 0) - 1);
  }

  #await(step: Step<A>, count: number): void {
    this.#awaited.set(step, count);
    if (count === 0) this.#ready.add(step);
  }
}

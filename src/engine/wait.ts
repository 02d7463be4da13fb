import { setTimeout as pause } from "node:timers/promises";
import { KubekeelError } from "../errors.ts";
import type { StepControl } from "./executor.ts";

const pollMs = { least: 100, most: 2_000 };

export interface Wait {
  readonly seconds: number;
  /** Says what is still missing, or nothing once the condition holds. */
  readonly check: () => Promise<string | undefined>;
  /** The error for a time-out, given what was missing last. */
  readonly failure: (missing: string) => KubekeelError | Promise<KubekeelError>;
}

/** A server that does not answer yet is what one waits for, so that is no failure until time runs out. */
export async function waitUntil({ seconds, check, failure }: Wait, control: StepControl): Promise<void> {
  const started = performance.now();
  let reported: string | undefined;
  for (;;) {
    control.signal.throwIfAborted();
    const missing = await check().catch(describeSilence);
    if (missing === undefined) return;
    const elapsedMs = performance.now() - started;
    if (elapsedMs > seconds * 1000) throw await failure(missing);
    if (missing !== reported) control.waitingFor(missing);
    reported = missing;
    // What has taken long will not mind a moment more, and a busy server is asked less often.
    await pause(Math.min(pollMs.least + elapsedMs / 50, pollMs.most), undefined, { signal: control.signal });
  }
}

function describeSilence(error: unknown): string {
  if (error instanceof KubekeelError && (error.code === "api-request-failed" || error.code === "etcd-request-failed")) {
    return `an answer (${error.problems[0].cause})`;
  }
  throw error;
}

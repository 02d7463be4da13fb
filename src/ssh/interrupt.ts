import { setMaxListeners } from "node:events";
import { KubekeelError } from "../errors.ts";
import type { RunOptions } from "./types.ts";

/** Calls back, perhaps at once, when the signal aborts or the time is up. Returns the way to stop watching. */
export function onInterrupt(
  host: string,
  { signal, timeoutMs }: RunOptions,
  interrupt: (error: KubekeelError) => void,
): () => void {
  const abort = (): void => interrupt(abortError(host, signal?.reason));
  const timer = timeoutMs === undefined ? undefined : setTimeout(() => interrupt(timedOut(host, timeoutMs)), timeoutMs);
  // One signal serves every call on every host.
  if (signal) setMaxListeners(0, signal);
  if (signal?.aborted) abort();
  else signal?.addEventListener("abort", abort, { once: true });
  return () => {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  };
}

/** Runs work under one signal that stands for both limits. Its reason is the coded error. */
export async function within<T>(
  host: string,
  options: RunOptions,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const unwatch = onInterrupt(host, options, (error) => controller.abort(error));
  try {
    controller.signal.throwIfAborted();
    return await work(controller.signal);
  } finally {
    unwatch();
  }
}

/** The promise's outcome, unless the signal aborts first. */
export function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

function abortError(host: string, reason: unknown): KubekeelError {
  if (reason instanceof Error && reason.name === "TimeoutError") return timedOut(host);
  return new KubekeelError({
    code: "cancelled",
    cause: "the run was stopped",
    fix: "run the same command again to finish",
  });
}

function timedOut(host: string, timeoutMs?: number): KubekeelError {
  return new KubekeelError({
    code: "timed-out",
    host,
    cause: `the host did not answer ${timeoutMs === undefined ? "in time" : `within ${timeoutMs / 1000} s`}`,
    fix: "check the host's load and its network, then run the same command again",
  });
}

import type { Writable } from "node:stream";
import { KubekeelError } from "../errors.ts";
import { sh } from "../ssh/quote.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import { commandFailure, mustRun } from "./script.ts";

export interface Upload {
  /** Completes "could not ...". */
  readonly purpose: string;
  readonly script: string;
  /** Each chunk is sent whole before the next is asked for, so they may share a buffer. */
  readonly input: AsyncIterable<Uint8Array>;
  /** Is given the script's standard output. Default: it is dropped. */
  readonly onOutput?: (chunk: Buffer) => void;
  /** How long the host may take neither a chunk nor, after the last, the script to its end. Default: for ever. */
  readonly stallMs?: number;
}

/** A script's standard input: from this machine, or a file that is on the host already. */
export type Feed = Pick<Upload, "input"> | { readonly path: string };

/** A host with a hung disk still answers SSH's keep-alives. */
export const feedStallMs = 600_000;

export async function runFed(
  connection: Connection,
  { purpose, script }: Pick<Upload, "purpose" | "script">,
  feed: Feed,
  { signal }: RunOptions,
): Promise<void> {
  if ("input" in feed)
    await upload(connection, { purpose, script, input: feed.input, stallMs: feedStallMs }, { signal });
  else await mustRun(connection, purpose, sh`exec <${feed.path}\n` + script, { signal, timeoutMs: feedStallMs });
}

export async function upload(
  connection: Connection,
  { purpose, script, input, onOutput, stallMs }: Upload,
  { signal }: RunOptions,
): Promise<void> {
  const stalled = new AbortController();
  const watchdog =
    stallMs === undefined ? undefined : setTimeout(() => stalled.abort(new DOMException("", "TimeoutError")), stallMs);
  try {
    const { stream, ended } = await connection.open(script, {
      signal: AbortSignal.any([stalled.signal, ...(signal ? [signal] : [])]),
    });
    const drained =
      onOutput && new Promise((resolve) => stream.on("data", onOutput).on("end", resolve).on("close", resolve));
    stream.resume();
    const sending = send(input, stream, () => watchdog?.refresh()).catch((error: unknown) => {
      stream.destroy();
      throw error;
    });
    const [outcome] = await Promise.all([ended, Promise.race([sending, ended])]);
    if (outcome.status !== 0) throw new KubekeelError(commandFailure(connection.host, purpose, outcome));
    await drained;
  } finally {
    clearTimeout(watchdog);
  }
}

/** A script that fails breaks the pipe, and its own message says more than the pipe's. */
async function send(input: Upload["input"], stream: Writable, onSent: () => void): Promise<void> {
  for await (const chunk of input) {
    const isBroken = await new Promise((resolve) => stream.write(chunk, resolve));
    if (isBroken) return;
    onSent();
  }
  stream.end();
}

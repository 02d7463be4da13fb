import type { Writable } from "node:stream";
import { KubekeelError } from "../errors.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import { commandFailure } from "./script.ts";

export interface Upload {
  /** Completes "could not ...". */
  readonly purpose: string;
  readonly script: string;
  /** Each chunk is sent whole before the next is asked for, so they may share a buffer. */
  readonly input: AsyncIterable<Uint8Array>;
  /** Is given the script's standard output. Default: it is dropped. */
  readonly onOutput?: (chunk: Buffer) => void;
}

export async function upload(
  connection: Connection,
  { purpose, script, input, onOutput }: Upload,
  { signal }: RunOptions,
): Promise<void> {
  const { stream, ended } = await connection.open(script, { signal });
  const drained =
    onOutput && new Promise((resolve) => stream.on("data", onOutput).on("end", resolve).on("close", resolve));
  stream.resume();
  const sending = send(input, stream).catch((error: unknown) => {
    stream.destroy();
    throw error;
  });
  const [outcome] = await Promise.all([ended, Promise.race([sending, ended])]);
  if (outcome.status !== 0) throw new KubekeelError(commandFailure(connection.host, purpose, outcome));
  await drained;
}

/** A script that fails breaks the pipe, and its own message says more than the pipe's. */
async function send(input: Upload["input"], stream: Writable): Promise<void> {
  for await (const chunk of input) {
    const isBroken = await new Promise((resolve) => stream.write(chunk, resolve));
    if (isBroken) return;
  }
  stream.end();
}

import { createReadStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { KubekeelError } from "../errors.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import { commandFailure } from "./script.ts";

const chunkBytes = 1 << 20;

/** Runs a script with a local file as its standard input. */
export async function upload(
  connection: Connection,
  { purpose, script, path }: { purpose: string; script: string; path: string },
  { signal }: RunOptions,
): Promise<void> {
  const { stream, ended } = await connection.open(script, { signal });
  stream.resume();
  const sent = pipeline(createReadStream(path, { highWaterMark: chunkBytes }), stream);
  // A script that fails breaks the pipe, and its own message says more than the pipe's.
  const [outcome] = await Promise.all([ended, sent.catch(() => undefined)]);
  if (outcome.status !== 0) throw new KubekeelError(commandFailure(connection.host, purpose, outcome));
}

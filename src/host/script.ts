import { KubekeelError, type Problem } from "../errors.ts";
import { sh } from "../ssh/quote.ts";
import type { Connection, RunOptions, RunResult } from "../ssh/types.ts";

const detailLines = 15;

/** Runs a script that must succeed. `purpose` completes "could not ...". */
export async function mustRun(
  connection: Connection,
  purpose: string,
  script: string,
  options: RunOptions = { timeoutMs: 300_000 },
): Promise<string> {
  const result = await connection.run(script, options);
  if (result.status !== 0) throw new KubekeelError(commandFailure(connection.host, purpose, result));
  return result.stdout;
}

export function readFile(connection: Connection, path: string): Promise<string> {
  return mustRun(connection, `read ${path}`, sh`cat -- ${path}`);
}

export function commandFailure(host: string, purpose: string, result: Omit<RunResult, "stdout">): Problem {
  const details = lastLines(result.stderr);
  if (/no space left on device|disk quota exceeded|wrote only \d+ of \d+ bytes/i.test(result.stderr)) {
    const cause = `could not ${purpose}: the disk is full`;
    return { code: "disk-full", host, cause, fix: "free some space, then run the command again", details };
  }
  return {
    code: "command-failed",
    host,
    cause: `could not ${purpose} (exit status ${result.status})`,
    fix: "mend what the host reports, then run the command again",
    details,
  };
}

export function lastLines(text: string): readonly string[] {
  return linesOf(text).slice(-detailLines);
}

export function linesOf(text: string | undefined): readonly string[] {
  return text?.split("\n").filter((line) => line.trim() !== "") ?? [];
}

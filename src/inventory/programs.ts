import { accessSync, closeSync, constants, openSync, readSync } from "node:fs";
import { resolve } from "node:path";
import { KubekeelError } from "../errors.ts";
import { limits } from "./limits.ts";
import { type Surroundings, statIfPresent } from "./text.ts";

/** `#!`, ELF and Mach-O. */
const programStart = /^(?:2321|7f454c46|cffaedfe|cafebabe)/;

/**
 * The mode alone does not tell: on a Windows or FAT mount every file is executable,
 * and Node.js would hand one that is no program to the shell.
 */
export function isProgram(path: string): boolean {
  if (!statIfPresent(path)?.isFile()) return false;
  try {
    accessSync(path, constants.X_OK | constants.R_OK);
  } catch {
    return false;
  }
  const start = Buffer.alloc(4);
  const descriptor = openSync(path, "r");
  readSync(descriptor, start);
  closeSync(descriptor);
  return programStart.test(start.toString("hex"));
}

export function findProgram(name: string, { cwd, env }: Surroundings): string | undefined {
  const directories = (env.PATH ?? "").split(":").filter(Boolean);
  return directories.map((directory) => resolve(cwd, directory, name)).find(isProgram);
}

/** Runs one of the user's own programs for its output. */
export async function runProgram(
  path: string,
  args: readonly string[],
  file: string,
  around: Surroundings,
): Promise<string> {
  const { execFile } = await import("node:child_process");
  const options = { ...around, maxBuffer: limits.fileBytes, timeout: limits.scriptSeconds * 1000 };
  return new Promise((succeed, fail) => {
    const child = execFile(path, args, options, (error, stdout, stderr) => {
      if (!error) return succeed(stdout);
      return fail(
        new KubekeelError({
          code: "inventory-script-failed",
          at: { file },
          cause: describeFailure(error.code, error.killed),
          fix: `run \`${[path, ...args].join(" ")}\` to see why`,
          details: stderr.split("\n").filter(Boolean).slice(-10),
        }),
      );
    });
    child.stdin?.end();
  });
}

function describeFailure(code: string | number | null | undefined, killed: boolean | undefined): string {
  if (typeof code === "number") return `the program ended with status ${code}`;
  if (code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") return `the program printed more than ${limits.fileBytes} bytes`;
  if (code === "ENOENT") return "the interpreter on its #! line is missing, or the line ends in CRLF";
  if (code) return `the program could not be started (${code})`;
  return killed ? `the program did not end within ${limits.scriptSeconds} s` : "the program was ended by a signal";
}

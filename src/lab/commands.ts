import { type ChildProcess, spawn } from "node:child_process";
import { KubekeelError } from "../errors.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

/** What the caller of an operation lends to everything that it sets off. */
export interface Context {
  readonly env: Environment;
  readonly signal?: AbortSignal;
  readonly onProgress?: (message: string) => void;
}

export type Command = readonly [string, ...string[]];

export interface Outcome {
  readonly succeeded: boolean;
  /** The end of what the command wrote to either stream. */
  readonly output: string;
}

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const keptOutput = 8192;
const shownLines = 15;

/** Values reach a script as variables, never as part of its text. */
export function bash(script: string): Command {
  return ["bash", "-euo", "pipefail", "-c", `umask 022\n${script}`];
}

/** The system's own tools come first, whatever the caller's `PATH` puts before them. */
export function toolEnvironment({ env }: Context, variables: Environment = {}): Environment {
  return { ...env, PATH: [systemPath, env.PATH].filter(Boolean).join(":"), LC_ALL: "C", ...variables };
}

export function attempt([program, ...args]: Command, context: Context, variables?: Environment): Promise<Outcome> {
  context.signal?.throwIfAborted();
  const env = toolEnvironment(context, variables);
  return outcomeOf(spawn(program, args, { env, stdio: ["ignore", "pipe", "pipe"] }), context);
}

/** `task` completes "could not …" in the error. */
export async function run(task: string, command: Command, context: Context, variables?: Environment): Promise<void> {
  const { succeeded, output } = await attempt(command, context, variables);
  if (!succeeded) throw labFailure(`could not ${task}`, output);
}

/** Settles only once the child has gone, even on abort, so that no clean-up races with it. */
export async function outcomeOf(child: ChildProcess, { signal }: Context): Promise<Outcome> {
  let output = "";
  const keep = (text: string): void => {
    output = (output + text).slice(-keptOutput);
  };
  const kill = (): boolean => child.kill("SIGKILL");
  child.stdout?.setEncoding("utf8").on("data", keep);
  child.stderr?.setEncoding("utf8").on("data", keep);
  child.on("error", (error) => keep(error.message));
  signal?.addEventListener("abort", kill);
  if (signal?.aborted) kill();
  const status = await new Promise((resolve) => child.on("close", resolve));
  signal?.removeEventListener("abort", kill);
  signal?.throwIfAborted();
  return { succeeded: status === 0, output };
}

export function labFailure(cause: string, output: string): KubekeelError {
  return new KubekeelError({
    code: "lab-failed",
    cause,
    fix: "mend what the output names, then run the same command again",
    details: output.split("\n").filter(Boolean).slice(-shownLines),
  });
}

/** As `Promise.all`, but it waits for every task before it reports the first failure. */
export async function finishAll(tasks: readonly Promise<unknown>[]): Promise<void> {
  for (const result of await Promise.allSettled(tasks)) {
    if (result.status === "rejected") throw result.reason;
  }
}

import { problemsOf } from "../errors.ts";
import type { OutputFlags } from "./flags.ts";
import { renderProblems } from "./render/problems.ts";
import { Terminal } from "./terminal.ts";

/** A command's body. It resolves to the exit status. */
export type Verb<Flags> = (flags: Flags, terminal: Terminal, operands: readonly string[]) => Promise<number>;

/** Runs a verb, and turns whatever it throws into a message. */
export async function runVerb<Flags extends OutputFlags>(
  load: () => Promise<Verb<Flags>>,
  flags: Flags,
  operands: readonly string[] = [],
): Promise<number> {
  const terminal = new Terminal(flags);
  process.on("uncaughtException", (error) => process.exit(fail(terminal, error)));
  try {
    const verb = await load();
    return await verb(flags, terminal, operands);
  } catch (error) {
    return fail(terminal, error);
  }
}

function fail(terminal: Terminal, error: unknown): number {
  const problems = problemsOf(error);
  if (terminal.json) terminal.printEvent({ type: "error", code: problems[0].code, problems });
  terminal.say(renderProblems(problems, "error", terminal.stderr));
  return 1;
}

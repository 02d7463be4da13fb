import type { Command } from "commander";
import type { OutputFlags } from "../flags.ts";
import { completionScript } from "../render/completion.ts";
import type { Verb } from "../run.ts";

export const completionVerb =
  (program: Command): Verb<OutputFlags> =>
  async (_, terminal, [shell = ""]) => {
    terminal.print([completionScript(program, shell)]);
    return 0;
  };

import { config } from "../../operations/config.ts";
import type { InventoryFlags } from "../flags.ts";
import { inventoryOptions } from "../options.ts";
import { renderConfig } from "../render/config.ts";
import { renderProblems } from "../render/problems.ts";
import type { Verb } from "../run.ts";

export const configVerb: Verb<InventoryFlags> = async (flags, terminal) => {
  const description = await config(inventoryOptions(flags));
  terminal.printResult(description, renderConfig);
  terminal.say(renderProblems(description.warnings, "warning", terminal.stderr));
  return 0;
};

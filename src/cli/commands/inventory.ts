import type { RunEvent } from "../../engine/events.ts";
import type { Problem } from "../../errors.ts";
import { inventory } from "../../operations/inventory.ts";
import type { InventoryFlags } from "../flags.ts";
import { inventoryOptions } from "../options.ts";
import { renderProblems } from "../render/problems.ts";
import type { Verb } from "../run.ts";

export const inventoryVerb: Verb<InventoryFlags & { readonly resolved?: boolean }> = async (flags, terminal) => {
  const warnings: Problem[] = [];
  const onEvent = (event: RunEvent): void => {
    if (event.type === "warning") warnings.push(event.problem);
  };
  try {
    terminal.printJson(await inventory({ ...inventoryOptions(flags), resolved: flags.resolved, onEvent }));
    return 0;
  } finally {
    terminal.say(renderProblems(warnings, "warning", terminal.stderr));
  }
};

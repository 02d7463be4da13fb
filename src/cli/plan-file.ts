import { readFile, stat, writeFile } from "node:fs/promises";
import { parse, stringify } from "yaml";
import type { SavedPlan } from "../cluster/saved-plan.ts";
import { KubekeelError } from "../errors.ts";

const maxMegabytes = 256;

/** As YAML, in which a diff reads like one. */
export async function writePlanFile(path: string, plan: SavedPlan): Promise<void> {
  const text = stringify(plan, { lineWidth: 0, aliasDuplicateObjects: false });
  await writeFile(path, text).catch(({ code }) => {
    throw unusable(path, `cannot be written (${code})`, "name another file");
  });
}

export async function readPlanFile(path: string): Promise<SavedPlan> {
  const unreadable = ({ code }: NodeJS.ErrnoException): never => {
    throw unusable(
      path,
      `cannot be read (${code})`,
      "name a file that `kubekeel plan --out` wrote; an inventory goes after -i",
    );
  };
  const { size } = await stat(path).catch(unreadable);
  if (size > maxMegabytes * 2 ** 20) throw unusable(path, `is larger than ${maxMegabytes} MB`);
  const plan = parsePlan(await readFile(path, "utf8").catch(unreadable));
  if (Number(plan?.format) > 1) throw unusable(path, "is from a newer kubekeel");
  const hasSteps =
    Array.isArray(plan?.steps) &&
    plan.steps.every((step) => Array.isArray(step?.changes) && step.changes.every(Boolean));
  if (plan?.format !== 1 || !hasSteps || !plan.basis?.hosts)
    throw unusable(path, "is no saved plan, or only part of one");
  return plan as SavedPlan;
}

function parsePlan(text: string): Partial<SavedPlan> | undefined {
  try {
    return parse(text, { logLevel: "error" });
  } catch {
    return undefined;
  }
}

function unusable(path: string, why: string, fix = "make one with `kubekeel plan --out`"): KubekeelError {
  return new KubekeelError({ code: "file-unusable", cause: `${path} ${why}`, fix });
}

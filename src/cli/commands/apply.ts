import { apply } from "../../operations/apply.ts";
import { changeVerb } from "../change.ts";
import { yesOrNo } from "../confirmations.ts";
import { readPlanFile } from "../plan-file.ts";

export const applyVerb = changeVerb<{ readonly prune?: boolean }>(
  async (options, { prune }, [file]) =>
    apply({ ...options, prune, reviewed: file === undefined ? undefined : await readPlanFile(file) }),
  yesOrNo,
);

import { apply } from "../../operations/apply.ts";
import { changeVerb } from "../change.ts";
import { yesOrNo } from "../confirmations.ts";

export const applyVerb = changeVerb<{ readonly prune?: boolean }>(
  (options, { prune }) => apply({ ...options, prune }),
  yesOrNo,
);

import { recover } from "../../operations/recover.ts";
import { changeVerb } from "../change.ts";
import { yesOrNo } from "../confirmations.ts";

export const recoverVerb = changeVerb<{ readonly from?: string; readonly prune?: boolean }>(
  (options, { from, prune }) => recover({ ...options, from, prune }),
  yesOrNo,
);

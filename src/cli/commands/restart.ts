import { restart } from "../../operations/restart.ts";
import { changeVerb } from "../change.ts";
import { yesOrNo } from "../confirmations.ts";

export const restartVerb = changeVerb<{ readonly reboot?: boolean }>(
  (options, { reboot }) => restart({ ...options, reboot }),
  yesOrNo,
);

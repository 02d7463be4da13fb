import { adopt } from "../../operations/adopt.ts";
import { changeVerb } from "../change.ts";
import { yesOrNo } from "../confirmations.ts";

export const adoptVerb = changeVerb(adopt, yesOrNo);

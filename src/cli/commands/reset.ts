import { reset } from "../../operations/reset.ts";
import { changeVerb } from "../change.ts";
import { clusterName } from "../confirmations.ts";

export const resetVerb = changeVerb(reset, clusterName);

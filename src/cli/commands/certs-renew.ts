import { certsRenew } from "../../operations/certs-renew.ts";
import { changeVerb } from "../change.ts";
import { yesOrNo } from "../confirmations.ts";

export const certsRenewVerb = changeVerb((options, _flags, names) => certsRenew({ ...options, names }), yesOrNo);

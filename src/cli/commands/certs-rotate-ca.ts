import { certsRotateCa, type RotateCaOptions } from "../../operations/certs-rotate-ca.ts";
import { changeVerb } from "../change.ts";
import { yesOrNo } from "../confirmations.ts";

export const certsRotateCaVerb = changeVerb<Pick<RotateCaOptions, "stopAfter">>(
  (options, { stopAfter }, names) => certsRotateCa({ ...options, names, stopAfter }),
  yesOrNo,
);

import { certsRotateCa, type RotateCaOptions } from "../../operations/certs-rotate-ca.ts";
import { changeVerb } from "../change.ts";
import { yesOrNo } from "../confirmations.ts";

export const certsRotateCaVerb = changeVerb<Pick<RotateCaOptions, "stopAfter" | "dropOld">>(
  (options, { stopAfter, dropOld }, names) => certsRotateCa({ ...options, names, stopAfter, dropOld }),
  yesOrNo,
);

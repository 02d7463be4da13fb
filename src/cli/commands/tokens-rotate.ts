import { type TokensRotateOptions, tokensRotate } from "../../operations/tokens-rotate.ts";
import { changeVerb } from "../change.ts";
import { yesOrNo } from "../confirmations.ts";

export const tokensRotateVerb = changeVerb<Pick<TokensRotateOptions, "stopAfter">>(
  (options, { stopAfter }, names) => tokensRotate({ ...options, names, stopAfter }),
  yesOrNo,
);

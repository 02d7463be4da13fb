import { restore } from "../../operations/restore.ts";
import { changeVerb } from "../change.ts";
import { yesOrNo } from "../confirmations.ts";

interface RestoreFlags {
  readonly from?: string;
  readonly identity?: readonly string[];
  readonly prune?: boolean;
}

export const restoreVerb = changeVerb<RestoreFlags>(
  (options, { from, identity: identities, prune }) => restore({ ...options, from, identities, prune }),
  yesOrNo,
);

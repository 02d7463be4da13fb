import { backupVerify } from "../../operations/backup-verify.ts";
import type { ClusterFlags } from "../flags.ts";
import { onHosts } from "../options.ts";
import { renderVerified } from "../render/archive.ts";
import type { Verb } from "../run.ts";

interface VerifyFlags extends ClusterFlags {
  readonly from?: string;
  readonly identity?: readonly string[];
}

export const backupVerifyVerb: Verb<VerifyFlags> = async (flags, terminal) => {
  const { from, identity: identities } = flags;
  const verified = await onHosts(flags, terminal, (options) => backupVerify({ ...options, from, identities }));
  terminal.printResult(verified, renderVerified);
  return 0;
};

import { backupCreate } from "../../operations/backup-create.ts";
import type { ClusterFlags } from "../flags.ts";
import { onHosts } from "../options.ts";
import { renderCreated } from "../render/archive.ts";
import type { Verb } from "../run.ts";

interface CreateFlags extends ClusterFlags {
  readonly to?: string;
  readonly recipient?: readonly string[];
  readonly recipientsFile?: readonly string[];
  readonly unencrypted?: boolean;
  readonly keep?: number;
}

export const backupCreateVerb: Verb<CreateFlags> = async (flags, terminal) => {
  const { to, recipient: recipients, recipientsFile: recipientsFiles, unencrypted, keep } = flags;
  const own = { to, recipients, recipientsFiles, unencrypted, keep };
  terminal.printResult(
    await onHosts(flags, terminal, (options) => backupCreate({ ...options, ...own })),
    renderCreated,
  );
  return 0;
};

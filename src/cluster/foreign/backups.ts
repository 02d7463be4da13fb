import { backupsAmong } from "../../backup/names.ts";
import { openPlace } from "../../backup/place.ts";
import { type Problem, problemsOf } from "../../errors.ts";
import type { Fleet } from "../fleet.ts";

/** No host has a note of the backups, so only their place can tell. */
export async function warnOfNoBackup(
  { source, downloads, signal }: Fleet,
  clusterId: string,
): Promise<readonly Problem[]> {
  const missing = (why: string): readonly Problem[] => [
    {
      code: "backup-missing",
      cause: `no backup of the cluster is known: ${why}`,
      fix: "unless you have one, run `kubekeel backup create`",
    },
  ];
  try {
    const { to, s3 } = source.backup();
    if (to === undefined) return missing("kubekeel_backup_to names no place to look in");
    const place = await openPlace(to, { s3, env: downloads.env, signal });
    return backupsAmong(await place.list()).some(({ cluster }) => cluster.id === clusterId)
      ? []
      : missing(`${place.label} has none`);
  } catch (error) {
    signal.throwIfAborted();
    return missing(problemsOf(error)[0].cause);
  }
}

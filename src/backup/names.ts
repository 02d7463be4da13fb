/** What a backup's name says. */
export interface BackupName {
  readonly name: string;
  readonly cluster: { readonly id: string; readonly name: string };
  /** ISO 8601, by the clock of the machine that took it. */
  readonly created: string;
  readonly encrypted: boolean;
}

const pattern = /^([A-Za-z0-9][\w.-]*)-([\da-f]{16})-(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d\.\d{3})Z\.tar(\.age)?$/;

/** A cluster's name may be longer than a file's. */
const longestClusterName = 128;

export function namePrefix(cluster: BackupName["cluster"]): string {
  return `${cluster.name.slice(0, longestClusterName)}-${cluster.id}-`;
}

export function formatBackupName({ cluster, created, encrypted }: Omit<BackupName, "name">): string {
  return `${namePrefix(cluster)}${created.replace(/[-:]/g, "")}.tar${encrypted ? ".age" : ""}`;
}

/** Undefined for a file that kubekeel did not name. */
export function parseBackupName(name: string): BackupName | undefined {
  const [, cluster, id, year, month, day, hour, minute, second, age] = pattern.exec(name) ?? [];
  const created = `${year}-${month}-${day}T${hour}:${minute}:${second}Z`;
  if (!cluster || !id || Number.isNaN(Date.parse(created))) return undefined;
  return { name, cluster: { id, name: cluster }, created, encrypted: age !== undefined };
}

/** The backups among a place's files, the newest first. */
export function backupsAmong<File extends { readonly name: string }>(
  files: readonly File[],
): readonly (File & BackupName)[] {
  const backups = files.flatMap((file) => {
    const parsed = parseBackupName(file.name);
    return parsed ? [{ ...file, ...parsed }] : [];
  });
  return backups.sort((a, b) => b.created.localeCompare(a.created) || b.name.localeCompare(a.name));
}

/** Two clocks that differ by more than this cannot both be right. */
export const clockSlackMs = 300_000;

export function isAhead({ created }: Pick<BackupName, "created">, now: number): boolean {
  return Date.parse(created) > now + clockSlackMs;
}

/** What to remove once `fresh` is safely stored. Those dated after it neither count nor go: either clock may be the wrong one. */
export function surplusBackups(
  files: readonly { readonly name: string }[],
  fresh: string,
  keep: number,
): readonly string[] {
  const stored = parseBackupName(fresh);
  if (!stored) return [];
  return backupsAmong(files)
    .filter((one) => one.cluster.id === stored.cluster.id && one.name !== fresh)
    .filter((one) => !isAhead(one, Date.parse(stored.created)))
    .slice(Math.max(keep, 1) - 1)
    .map(({ name }) => name);
}

/** An unfinished backup of this age has no writer any more. */
export const abandonedAfterMs = 6 * 3_600_000;

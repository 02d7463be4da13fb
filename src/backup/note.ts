import { recordDir } from "../host/record.ts";
import { sh } from "../ssh/quote.ts";
import type { Connection } from "../ssh/types.ts";

export const backupDir = `${recordDir}/backup`;
export const lastBackupPath = `${backupDir}/last.json`;
export const noteFormat = 1;

/** The last good backup that a host knows of. */
export interface BackupNote {
  readonly name: string;
  /** The place's label. */
  readonly place: string;
  /** ISO 8601. */
  readonly created: string;
}

/** The backup is good whether or not the host takes the note, so only a lost connection rejects. */
export async function noteBackup(connection: Connection, { name, place, created }: BackupNote): Promise<void> {
  const script = sh`
mkdir -p ${backupDir}; cd ${backupDir}
printf '%s\\n' ${JSON.stringify({ format: noteFormat, name, place, created })} >.noted.$$
mv -- .noted.$$ ${lastBackupPath}
`;
  await connection.run(script, { timeoutMs: 10_000 });
}

/** What is damaged, or in a newer format, is passed over. */
export function parseNote(text: string | undefined): BackupNote | undefined {
  try {
    const { format, name, place, created } = JSON.parse(text ?? "");
    const isWhole = [name, place, created].every((field) => typeof field === "string") && Date.parse(created) > 0;
    return format === noteFormat && isWhole ? { name, place, created } : undefined;
  } catch {
    return undefined;
  }
}

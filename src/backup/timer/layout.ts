import type { HostFacts } from "../../host/facts.ts";
import type { Layout } from "../../host/record.ts";
import type { Questions } from "../../host/state.ts";
import { unitPath } from "../../host/unit-file.ts";
import { backupDir, lastBackupPath } from "../note.ts";
import { copiedGroups, questionsFor } from "./copies.ts";

export const backupService = "kubekeel-backup";
export const timerUnit = `${backupService}.timer`;

export const timerPaths = {
  script: "/etc/kubekeel/backup.sh",
  settings: "/etc/kubekeel/backup.env",
  credentials: "/etc/kubekeel/backup-credentials.env",
  service: unitPath(backupService),
  timer: `/etc/systemd/system/${timerUnit}`,
  /** Its time, then what the script said. The next good run deletes it. */
  failure: `${backupDir}/failure`,
  copies: `${backupDir}/copies`,
  /** Of the secrets among the copies, and on a second line of all else that they were made from. */
  copiesDigest: `${backupDir}/copies/digest`,
} as const;

/** In the order in which they are written. The service goes first: the ledger tells by it what there is to stop. */
export const timerFiles = [
  timerPaths.service,
  timerPaths.credentials,
  timerPaths.settings,
  timerPaths.script,
  timerPaths.timer,
] as const;

export function hasTimer({ ownFiles }: HostFacts): boolean {
  return ownFiles.has(timerPaths.service);
}

export function timerQuestions(facts: HostFacts, layout: Layout, isScheduled: boolean): readonly Questions[] {
  if (!isScheduled && !hasTimer(facts)) return [];
  const files = [...timerFiles, timerPaths.failure, timerPaths.copiesDigest, lastBackupPath];
  return [{ files, units: [timerUnit] }, questionsFor(copiedGroups(layout))];
}

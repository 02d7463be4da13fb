import { isAhead, parseBackupName } from "../../backup/names.ts";
import { type BackupNote, lastBackupPath, parseNote } from "../../backup/note.ts";
import { secretsDigest, secretsIfWhole } from "../../backup/timer/copies.ts";
import { intervalIn } from "../../backup/timer/files.ts";
import { backupService, timerPaths, timerUnit } from "../../backup/timer/layout.ts";
import { describeSpan, type Problem } from "../../errors.ts";
import { linesOf } from "../../host/script.ts";
import { isRunning } from "../../host/state.ts";
import type { StatusReport } from "../../operations/status-report.ts";
import type { RecordedHost } from "../recorded.ts";

/** From the hosts' notes: the operator's machine may not reach the place. */
export function backupStatus(
  hosts: readonly RecordedHost[],
  now: number,
): Pick<StatusReport, "lastBackup" | "problems"> {
  const [last] = hosts
    .flatMap(({ files, record }) => {
      const note = parseNote(files.get(lastBackupPath));
      return note && parseBackupName(note.name)?.cluster.id === record.cluster.id ? [note] : [];
    })
    // One that a wrong clock has dated would hide that no backup follows it.
    .filter((note) => !isAhead(note, now))
    .sort((a, b) => b.created.localeCompare(a.created));
  const ageSeconds = Math.max(0, Math.floor((now - Date.parse(last?.created ?? "")) / 1000));
  return {
    lastBackup: last ? { ...last, ageSeconds } : null,
    problems: [...checkOverdue(hosts, last, now), ...checkCopies(hosts)],
  };
}

function checkOverdue(hosts: readonly RecordedHost[], last: BackupNote | undefined, now: number): readonly Problem[] {
  const timers = hosts.flatMap((host) => {
    const interval = intervalIn(host.files.get(timerPaths.settings));
    const written = host.stats.get(timerPaths.service) ?? host.stats.get(timerPaths.settings);
    return interval && written ? [{ host, interval, installed: written.modified * 1000 }] : [];
  });
  if (timers.length === 0) return [];
  const interval = Math.min(...timers.map((timer) => timer.interval));
  const since = last ? Date.parse(last.created) : Math.min(...timers.map(({ installed }) => installed));
  const seconds = (now - since) / 1000;
  if (seconds <= 2 * interval) return [];

  const span = describeSpan(seconds);
  const state = last ? `the last good backup is ${span} old` : `there has been no good backup in the timer's ${span}`;
  const details = timers.flatMap(({ host }) => {
    const [time, ...said] = linesOf(host.files.get(timerPaths.failure));
    if (!isRunning(host, timerUnit)) return [`${host.name}: ${timerUnit} is not running; \`kubekeel apply\` starts it`];
    return time ? [`${host.name} failed at ${time}:`, ...said.slice(-3).map((line) => `  ${line}`)] : [];
  });
  return [
    {
      code: "backup-overdue",
      cause: `${state}, and one is due every ${describeSpan(interval)}`,
      fix: `see \`journalctl -u ${backupService}\` on the members; \`kubekeel backup create\` takes one meanwhile`,
      details,
    },
  ];
}

function checkCopies(hosts: readonly RecordedHost[]): readonly Problem[] {
  const secrets = secretsIfWhole(hosts);
  if (!secrets) return [];
  return hosts
    .filter(({ files }) => files.get(timerPaths.copiesDigest)?.startsWith(secretsDigest(secrets)) === false)
    .map(({ name }) => ({
      code: "apply-pending",
      host: name,
      cause: "the backups that it takes hold outdated copies of the control plane's keys",
      fix: "run `kubekeel apply`",
    }));
}

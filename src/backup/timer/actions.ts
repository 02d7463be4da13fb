import type { ActionContext, Handlers } from "../../engine/action.ts";
import { KubekeelError } from "../../errors.ts";
import { changing, markPath } from "../../host/files.ts";
import { marks, recordPath } from "../../host/record.ts";
import { gatherReport } from "../../host/report.ts";
import { commandFailure, mustRun, readFile } from "../../host/script.ts";
import { teardownFunctions } from "../../host/teardown.ts";
import { lostSecret } from "../../pki/election.ts";
import { sh } from "../../ssh/quote.ts";
import { sealedSuffix, secretsPrefix } from "../format.ts";
import { backupDir } from "../note.ts";
import { commonSecrets, copiesDigest, type Holder, neededOf, questionsFor } from "./copies.ts";
import { backupService, timerFiles, timerPaths, timerUnit } from "./layout.ts";

interface Copying {
  readonly type: "copy-backup-keys";
  /** The first one's record is copied too. */
  readonly holders: readonly Omit<Holder, "files">[];
  readonly recipients: readonly string[];
}

export type TimerAction = Copying | { readonly type: "check-backup-place" | "remove-backup-timer" };

/** Needs `teardownFunctions`. */
export const stopTimerScript = sh`
if own ${backupService}; then halt ${timerUnit}; halt ${backupService}; fi
`;

export const timerHandlers: Handlers<TimerAction> = {
  "copy-backup-keys": copyKeys,

  async "check-backup-place"(_, { connection, signal }) {
    const result = await connection.run(sh`bash ${timerPaths.script} --check`, { signal, timeoutMs: 300_000 });
    if (result.status === 0) return;
    const fix = "correct the kubekeel_backup_ settings, or the host's way to the place, then apply again";
    throw new KubekeelError({ ...commandFailure(connection.host, "prepare for backups", result), fix });
  },

  // The service's file goes last, since the planner tells by it that there is something to remove.
  async "remove-backup-timer"(_, { connection }) {
    const script = sh`
rm -rf -- ${timerPaths.copies} ${`${backupDir}/work`} ${timerPaths.failure} ${markPath(marks.owed(timerUnit))}
rm -f -- ${timerFiles.toReversed()}
systemctl daemon-reload
`;
    await mustRun(connection, "remove the backup timer", teardownFunctions + stopTimerScript + script);
  },
};

/** They are read only now, since earlier steps may have made them. */
async function copyKeys({ holders, recipients }: Copying, context: ActionContext): Promise<void> {
  const { connection, connectionTo, signal } = context;
  const reads = holders.map(async (holder) => {
    const { files = [], folders = [] } = questionsFor(holder.groups);
    const script = sh`file ${files}; for folder in ${folders}; do file "$folder"/*; done`;
    return { ...holder, files: (await gatherReport(connectionTo(holder.name), script, { signal })).all("file") };
  });
  const secrets = commonSecrets(await Promise.all(reads));
  const lacking = neededOf(holders[0]?.groups ?? []).find((name) => !secrets.has(name));
  if (lacking) throw lostSecret(lacking);
  const record = await readFile(connectionTo(holders[0]?.name ?? ""), recordPath);

  const files = new Map([["record.json", record]]);
  for (const [name, text] of secrets) {
    if (recipients.length === 0) files.set(secretsPrefix + name, text);
    else files.set(secretsPrefix + name + sealedSuffix, await sealText(text, recipients));
  }
  files.set("digest", copiesDigest(secrets, JSON.parse(record), recipients));
  await mustRun(connection, "keep copies of the keys for backups", changing + replaceCopies(files));
}

async function sealText(text: string, recipients: readonly string[]): Promise<string> {
  const { armor, Encrypter } = await import("age-encryption");
  const encrypter = new Encrypter();
  for (const recipient of recipients) encrypter.addRecipient(recipient);
  return armor.encode(await encrypter.encrypt(text));
}

/** A backup that comes between the two renames fails, and is tried again. None finds a mix of old and new. */
function replaceCopies(files: ReadonlyMap<string, string>): string {
  const writes = [...files].map(
    ([name, text]) => sh`mkdir -p "$(dirname ${name})"; printf %s ${text} >${name}; sync ${name}\n`,
  );
  return `${sh`umask 077; copies=${timerPaths.copies}`}
rm -rf -- "$copies.new" "$copies.old"; mkdir -p "$copies.new"; cd "$copies.new"
${writes.join("")}
[[ ! -e $copies ]] || mv -T -- "$copies" "$copies.old"
mv -T -- "$copies.new" "$copies"
rm -rf -- "$copies.old"
`;
}

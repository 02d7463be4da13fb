import type { ActionContext, Handlers } from "../../engine/action.ts";
import { KubekeelError } from "../../errors.ts";
import { changing, markPath } from "../../host/files.ts";
import { formatRecord, marks, parseRecord, recordPath } from "../../host/record.ts";
import { gatherReport } from "../../host/report.ts";
import { commandFailure, mustRun, readFile } from "../../host/script.ts";
import { teardownFunctions } from "../../host/teardown.ts";
import { sh } from "../../ssh/quote.ts";
import type { Connection } from "../../ssh/types.ts";
import { sealedSuffix, secretsPrefix } from "../format.ts";
import type { SecretHolder } from "../gather-secrets.ts";
import { backupDir } from "../note.ts";
import { copiedGroups, copiesDigest, questionsFor, secretsToCopy } from "./copies.ts";
import { backupService, timerFiles, timerPaths, timerUnit } from "./layout.ts";

interface Copying {
  readonly type: "copy-backup-keys";
  /** The first one's record is copied too. */
  readonly holders: readonly string[];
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
  const hosts = await Promise.all(holders.map((name) => readHolder(connectionTo(name), signal)));
  const secrets = secretsToCopy(hosts);
  const record = hosts[0]?.record;
  if (!record) throw new Error("there is no host to copy keys from");

  const files = new Map([["record.json", formatRecord(record)]]);
  for (const [name, text] of secrets) {
    if (recipients.length === 0) files.set(secretsPrefix + name, text);
    else files.set(secretsPrefix + name + sealedSuffix, await sealText(text, recipients));
  }
  files.set("digest", copiesDigest(secrets, record, recipients));
  await mustRun(connection, "keep copies of the keys for backups", changing + replaceCopies(files));
}

async function readHolder(connection: Connection, signal: AbortSignal): Promise<SecretHolder> {
  const record = parseRecord(connection.host, await readFile(connection, recordPath));
  const { files = [], folders = [] } = questionsFor(copiedGroups(record.layout));
  const script = sh`file ${files}; for folder in ${folders}; do file "$folder"/*; done`;
  return { name: connection.host, record, files: (await gatherReport(connection, script, { signal })).all("file") };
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

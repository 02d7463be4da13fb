import type { ActionContext } from "../../engine/action.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError } from "../../errors.ts";
import { commandFailure, lastLines, mustRun } from "../../host/script.ts";
import { k3sCommand, type OnServer } from "./credentials.ts";

/** k3s encrypts about five Secrets a second. */
const encryptionSeconds = 3_600;

interface EncryptionStatus {
  readonly stage: string;
  readonly hashmatch?: boolean;
}

const isBusy = ({ stage }: EncryptionStatus): boolean => /^reencrypt_(request|active)$/.test(stage);

/** Goes on with a rotation that k3s is busy with, or has finished without the other servers knowing. */
export async function rotateEncryption(on: OnServer, context: ActionContext): Promise<void> {
  const { connection } = context;
  const { host } = connection;
  const ask = async (): Promise<EncryptionStatus> => {
    const command = `${k3sCommand(on, "secrets-encrypt", "status")} --output json`;
    return JSON.parse(await mustRun(connection, "ask k3s about encryption", command));
  };
  const found = await ask();
  const isDue = !isBusy(found) && (found.hashmatch || found.stage !== "reencrypt_finished");
  const result = isDue ? await connection.run(k3sCommand(on, "secrets-encrypt", "rotate-keys")) : undefined;
  if (result && result.status !== 0) {
    const problem = commandFailure(host, "have k3s rotate the encryption key", result);
    if (!isBusy(await ask())) throw new KubekeelError(problem);
    // The server numbers its own errors, and stays "active" after one. Else the command has only given up waiting.
    if (/error ID \d+/.test(result.stderr)) throw new KubekeelError({ ...problem, fix: wayOut(on) });
  }
  const check = async (): Promise<string | undefined> =>
    (await ask()).stage === "reencrypt_finished" ? undefined : "k3s to encrypt every Secret anew";
  const failure = (missing: string): KubekeelError =>
    new KubekeelError({
      code: "timed-out",
      host,
      cause: `gave up waiting for ${missing}`,
      fix: wayOut(on),
      details: lastLines(result?.stderr ?? ""),
    });
  await waitUntil({ seconds: encryptionSeconds, check, failure }, context);
}

/** `reencrypt` ends by dropping the last key, which is safe only if the API server had taken up the new one. */
function wayOut({ k3s }: OnServer): string {
  const resume = `k3s secrets-encrypt reencrypt --force --data-dir ${k3s.dataDir} --server https://${k3s.address}:${k3s.httpsPort}`;
  return `restart no server, and see \`journalctl -u ${k3s.unit}\` there; only if it says "failed to update secret", mend that and run \`${resume}\` there; then run the same command again`;
}

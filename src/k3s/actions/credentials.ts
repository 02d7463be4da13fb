import type { ActionContext } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError } from "../../errors.ts";
import { changing } from "../../host/files.ts";
import type { K3sLayout } from "../../host/record.ts";
import { commandFailure, mustRun } from "../../host/script.ts";
import type { Material } from "../../pki/material.ts";
import { sh } from "../../ssh/quote.ts";
import type { Connection } from "../../ssh/types.ts";
import { pathsOf } from "../layout.ts";

export interface OnServer {
  readonly k3s: K3sLayout;
  readonly binary: string;
}

/** k3s encrypts about five Secrets a second. */
const encryptionSeconds = 3_600;

/** A command of k3s's that talks to the server on its own host. It finds the token in the data directory. */
export function k3sCommand({ k3s, binary }: OnServer, ...words: readonly string[]): string {
  return sh`${binary} ${words} --data-dir ${k3s.dataDir} --server ${`https://${k3s.address}:${k3s.httpsPort}`}`;
}

/** One script, which outlives the run: no kill leaves the server stopped. It does not wait for the start. */
export async function restartRenewed({ k3s, binary }: OnServer, { connection }: ActionContext): Promise<void> {
  const script = sh`
unit=${k3s.unit}
if systemctl is-enabled --quiet "$unit"; then systemctl daemon-reload; else systemctl enable --quiet "$unit"; fi
trap 'systemctl start --no-block "$unit"' EXIT
systemctl stop "$unit"
said=$(${binary} certificate rotate --data-dir ${k3s.dataDir} 2>&1) || { echo "$said" >&2; exit 1; }
`;
  await mustRun(connection, "have k3s renew its certificates", changing + script);
}

/** Stores the files, named as under `server/tls`, in the datastore. k3s takes all others from this server's disk. */
export async function storeShared(
  connection: Connection,
  on: OnServer,
  files: Readonly<Record<string, string>>,
  { force = false, before = "" } = {},
): Promise<void> {
  const script = [
    changing,
    sh`umask 077; staged=${`${on.k3s.dataDir}/server/tls-staged`}`,
    `rm -rf -- "$staged"; trap 'rm -rf -- "$staged"' EXIT; mkdir -p -- "$staged/tls/etcd"`,
    ...Object.entries(files).map(([name, content]) => sh`printf %s ${content} >"$staged/tls/"${name}`),
    before,
    `${k3sCommand(on, "certificate", "rotate-ca")} --path "$staged"${force ? " --force" : ""}`,
  ];
  await mustRun(connection, "hand k3s its new credentials", script.join("\n"));
}

/**
 * Given another agent token, k3s changes its file of passwords and not the datastore's, and refuses its next start since
 * the file is newer. So the file is changed here, and stored before any server restarts.
 */
export function storeAgentToken(
  { password, ...on }: OnServer & { readonly password: string },
  { connection }: ActionContext,
): Promise<void> {
  const field = /[",]/.test(password) ? `"${password.replaceAll('"', '""')}"` : password;
  const before = sh`
passwords=${`${pathsOf(on.k3s).credentials}/passwd`}
{ printf '%s,node,node,k3s:agent\\n' ${field}; grep -v ',node,node,k3s:agent$' -- "$passwords"; } >"$staged/passwd"
sync -- "$staged/passwd"
mv -fT -- "$staged/passwd" "$passwords"`;
  return storeShared(connection, on, {}, { before });
}

export interface TokenChange {
  readonly server: Endpoint;
  readonly former: Material;
  readonly password: string;
}

/** What `k3s token rotate` sends. That command takes the new token only as an argument, which any user could read. */
export async function rotateToken({ server, former, password }: TokenChange, context: ActionContext): Promise<void> {
  const authorization = `Basic ${Buffer.from(`server:${await context.keyring.text(former)}`).toString("base64")}`;
  const headers = { ":method": "PUT", ":path": "/v1-k3s/token", authorization };
  const answer = await context.channels.to(server).request(headers, JSON.stringify({ newToken: password }), 60_000);
  const outcome = "silence" in answer ? answer.silence : `HTTP ${answer.headers[":status"]}`;
  if (outcome === "HTTP 200") return;
  throw new KubekeelError({
    code: "api-request-failed",
    host: server.host,
    cause: `k3s did not confirm the new token (${outcome})`,
    fix: "see `journalctl -u k3s` there, then run the same command again",
  });
}

interface EncryptionStatus {
  readonly stage: string;
  readonly hashmatch?: boolean;
}

/** Goes on with a rotation that k3s is busy with, or has finished without the other servers knowing. */
export async function rotateEncryption(on: OnServer, context: ActionContext): Promise<void> {
  const { connection } = context;
  const ask = async (): Promise<EncryptionStatus> => {
    const command = `${k3sCommand(on, "secrets-encrypt", "status")} --output json`;
    return JSON.parse(await mustRun(connection, "ask k3s about encryption", command));
  };
  const isBusy = ({ stage }: EncryptionStatus): boolean => /^reencrypt_(request|active)$/.test(stage);
  const found = await ask();
  if (!isBusy(found) && (found.hashmatch || found.stage !== "reencrypt_finished")) {
    const result = await connection.run(k3sCommand(on, "secrets-encrypt", "rotate-keys"));
    // With many Secrets the command gives up waiting, and the server carries on.
    if (result.status !== 0 && !isBusy(await ask())) {
      throw new KubekeelError(commandFailure(connection.host, "have k3s rotate the encryption key", result));
    }
  }
  const check = async (): Promise<string | undefined> =>
    (await ask()).stage === "reencrypt_finished" ? undefined : "k3s to encrypt every Secret anew";
  const failure = (missing: string): KubekeelError =>
    new KubekeelError({
      code: "timed-out",
      host: connection.host,
      cause: `gave up waiting for ${missing}`,
      fix: "see `journalctl -u k3s` there, and restart no server; the same command waits again",
    });
  await waitUntil({ seconds: encryptionSeconds, check, failure }, context);
}

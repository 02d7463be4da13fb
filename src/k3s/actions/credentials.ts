import type { ActionContext } from "../../engine/action.ts";
import { changing } from "../../host/files.ts";
import type { K3sLayout } from "../../host/record.ts";
import { mustRun } from "../../host/script.ts";
import { sh } from "../../ssh/quote.ts";
import type { Connection } from "../../ssh/types.ts";
import { pathsOf } from "../layout.ts";

export interface OnServer {
  readonly k3s: K3sLayout;
  readonly binary: string;
}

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
  return storeShared(connection, on, {}, { before: settingPassword(on.k3s, "node", password) });
}

/** Replaces one user's line in k3s's file of passwords. */
export function settingPassword(k3s: K3sLayout, user: "server" | "node", password: string): string {
  const field = /[",]/.test(password) ? `"${password.replaceAll('"', '""')}"` : password;
  const rest = `,${user},${user},k3s:${user === "node" ? "agent" : "server"}`;
  return sh`
umask 077; passwords=${`${pathsOf(k3s).credentials}/passwd`}
{ printf '%s\\n' ${field + rest}; grep -v ${`${rest}$`} -- "$passwords"; } >"$passwords.kubekeel"
sync -- "$passwords.kubekeel"
mv -fT -- "$passwords.kubekeel" "$passwords"
`;
}

import type { ActionContext } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { KubekeelError } from "../../errors.ts";
import { changing } from "../../host/files.ts";
import type { K3sLayout } from "../../host/record.ts";
import { mustRun } from "../../host/script.ts";
import type { Material } from "../../pki/material.ts";
import { sh } from "../../ssh/quote.ts";
import { pathsOf } from "../layout.ts";
import { bootstrapKey } from "../tokens.ts";
import { settingPassword } from "./credentials.ts";

export interface TokenChange {
  readonly k3s: K3sLayout;
  readonly server: Endpoint;
  readonly former: Material;
  readonly password: string;
}

/** Safe to repeat, however far an earlier request got. It succeeds only once the datastore has the new token. */
export async function rotateToken(change: TokenChange, context: ActionContext): Promise<void> {
  const { k3s, server, password } = change;
  const { connection, channels, keyring } = context;
  const former = await keyring.text(change.former);
  // What `k3s token rotate` sends. That command takes the new token only as an argument, which any user could read.
  const send = async (): Promise<number | string> => {
    const authorization = `Basic ${Buffer.from(`server:${former}`).toString("base64")}`;
    const headers = { ":method": "PUT", ":path": "/v1-k3s/token", authorization };
    const answer = await channels.to(server).request(headers, JSON.stringify({ newToken: password }), 60_000);
    return "silence" in answer ? answer.silence : Number(answer.headers[":status"]);
  };

  let outcome = await send();
  if (outcome === 500) {
    // k3s looks in its file of passwords for the token to replace, and a failed request leaves the new one there.
    await mustRun(connection, "undo k3s's failed request", changing + settingPassword(k3s, "server", former));
    outcome = await send();
  }
  if (outcome === 200 || (outcome !== 500 && (await isStored(change, context)))) return;
  const { issuedToken, token } = pathsOf(k3s);
  throw new KubekeelError({
    code: "api-request-failed",
    host: server.host,
    cause: `k3s did not confirm the new token (${typeof outcome === "string" ? outcome : `HTTP ${outcome}`})`,
    fix: `see \`journalctl -u ${k3s.unit}\` there, then run the same command again; only if k3s cannot start for data "encrypted with different token", first copy ${issuedToken} to ${token}`,
  });
}

/** A server that has restarted since k3s took the token cannot answer until it is given that token. */
async function isStored({ k3s, password }: TokenChange, { connection }: ActionContext): Promise<boolean> {
  const { etcdDir, sqlite } = pathsOf(k3s);
  const files = [`${etcdDir}/member/snap/db`, sqlite, `${sqlite}-wal`];
  const { status } = await connection.run(sh`grep -qsaFf <(echo ${bootstrapKey(password)}) -- ${files}`);
  return status === 0;
}

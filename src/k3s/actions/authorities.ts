import { createPrivateKey } from "node:crypto";
import type { ActionContext } from "../../engine/action.ts";
import { KubekeelError } from "../../errors.ts";
import { readFile } from "../../host/script.ts";
import { holdsKey, parseCertificate } from "../../pki/parse.ts";
import { sh } from "../../ssh/quote.ts";
import { pathsOf } from "../layout.ts";
import { type OnServer, storeShared } from "./credentials.ts";

export interface OnAuthorities extends OnServer {
  /** Their files under `server/tls`, without the ending. */
  readonly authorities: readonly string[];
}

export interface Cutting extends OnAuthorities {
  /** Of all servers. */
  readonly urls: readonly string[];
}

/** As k3s's own. */
const authorityDays = 3650;

/** Certificates or keys. */
async function readBlocks({ k3s }: OnServer, file: string, { connection }: ActionContext): Promise<readonly string[]> {
  const text = await readFile(connection, `${pathsOf(k3s).tls}/${file}`);
  return [...text.matchAll(/-----BEGIN.*?-----END[A-Z ]+-----/gs)].map(([block]) => `${block}\n`);
}

/**
 * Each file becomes: the new CA signed by the old, which is the one that k3s signs with and sends along, so that those
 * who know only the old accept it; the new CA signed by itself, which can later stand alone; and all that it had.
 */
export async function extendAuthorities(on: OnAuthorities, context: ActionContext): Promise<void> {
  const { issueAuthority, recertify } = await import("../../pki/issue.ts");
  const files: Record<string, string> = {};
  for (const name of on.authorities) {
    const [bundle, keys] = await Promise.all(["crt", "key"].map((kind) => readBlocks(on, `${name}.${kind}`, context)));
    const signer = { certificate: bundle?.[0] ?? "", key: keys?.find((block) => block.includes("PRIVATE")) ?? "" };
    const key = await context.keyring.text({ make: "key", id: `k3s ${name}`, algorithm: "ec" });
    const root = await issueAuthority(key, `k3s-${name.replace("/", "-")}@${Date.now()}`, authorityDays);
    files[`${name}.crt`] = [await recertify(root, signer, authorityDays), root, ...(bundle ?? [])].join("");
    // The form of k3s's own keys.
    files[`${name}.key`] = createPrivateKey(key).export({ type: "sec1", format: "pem" }).toString();
  }
  await storeShared(context.connection, on, files);
}

/** Leaves only the new CA. It has the key and the name that have signed since the restarts, so nothing is reissued. */
export async function cutAuthorities({ urls, ...on }: Cutting, context: ActionContext): Promise<void> {
  const files: Record<string, string> = {};
  for (const name of on.authorities) {
    const key = (await readBlocks(on, `${name}.key`, context)).join("");
    const root = (await readBlocks(on, `${name}.crt`, context)).find((block) => {
      const certificate = parseCertificate(block);
      return certificate && certificate.issuer === certificate.subject && holdsKey(certificate, key);
    });
    if (!root) {
      const cause = `${name}.crt lacks the self-signed certificate of its key`;
      const fix = "put back the CA that this rotation gave k3s, with `k3s certificate rotate-ca`";
      throw new KubekeelError({ code: "secret-lost", host: context.connection.host, cause, fix });
    }
    Object.assign(files, { [`${name}.crt`]: root, [`${name}.key`]: key });
  }
  // The HTTPS port's certificate is in no file that could be checked: k3s shares it through a Secret.
  const before = sh`
for url in ${files["server-ca.crt"] ? urls : []}; do
  curl --silent --show-error --fail --noproxy '*' --max-time 20 --cacert "$staged/tls/server-ca.crt" "$url/ping" >/dev/null ||
    { echo "$url does not show a certificate from the new CA: run 'k3s certificate rotate' there, and restart k3s" >&2; exit 1; }
done`;
  await storeShared(context.connection, on, files, { force: true, before });
}

export interface ServiceKeyChange extends OnServer {
  readonly key: string;
  readonly signs: boolean;
}

/** k3s accepts every key in the file, and signs with the first. */
export async function storeServiceKey({ key, signs, ...on }: ServiceKeyChange, context: ActionContext): Promise<void> {
  const former = (await readBlocks(on, "service.key", context)).find((block) => block !== key) ?? "";
  await storeShared(context.connection, on, { "service.key": signs ? key + former : former + key });
}

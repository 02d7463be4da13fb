import { createHash, generateKeyPairSync } from "node:crypto";
import { issueAuthority, issueCertificate } from "../../../../src/pki/issue.ts";
import { memo } from "../memo.ts";
import { stage } from "../stage.ts";

/** By path under `server/tls`. */
type Tls = Readonly<Record<string, string>>;

const made: Tls[] = [];
const addresses = Array.from({ length: 26 }, (_, index) => `192.0.2.${index + 1}`);

/** Signing takes real time, and a start in the model takes none. So the clusters of all worlds draw on these. */
export const prepareTls = memo(async (): Promise<void> => {
  for (const cluster of [0, 1, 2]) {
    const newKey = (name: string): string =>
      stage.makeKey?.(`k3s ${name}`, cluster) ??
      generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" });
    const tls = {};
    for (const name of ["server-ca", "client-ca", "etcd/server-ca"]) {
      tls[`${name}.key`] = newKey(name);
      tls[`${name}.crt`] = await issueAuthority(tls[`${name}.key`], `k3s-${name}@${cluster}`, 3650);
    }
    const leaves = {
      "client-admin": "client-ca",
      "etcd/client": "etcd/server-ca",
      "etcd/server-client": "etcd/server-ca",
    };
    for (const [name, authority] of Object.entries(leaves)) {
      const profile = { commonName: name, names: addresses, usages: ["server", "client"] as const, days: 365 };
      const signer = { certificate: tls[`${authority}.crt`], key: tls[`${authority}.key`] };
      tls[`${name}.key`] = newKey(name);
      tls[`${name}.crt`] = await issueCertificate(tls[`${name}.key`], profile, signer);
    }
    made.push(tls);
  }
});

export const tlsOf = (cluster: number): Tls => made[cluster % made.length];

const hashOf = memo((cluster: number) => createHash("sha256").update(tlsOf(cluster)["server-ca.crt"]).digest("hex"));

export const wholeToken = (cluster: number, user: string, password: string) =>
  `K10${hashOf(cluster)}::${user}:${password}\n`;

export function passwordIn(token = ""): string {
  return token.replace(/^K10\w*::\w*:/, "");
}

/** What k3s says of a token that does not fit. */
export function whyRejected(
  token: string | undefined,
  cluster: number,
  passwords: readonly string[],
): string | undefined {
  const hash = /^K10(\w+)::/.exec(token ?? "")?.[1];
  if (!token) return "token is required to join a cluster";
  if (hash && hash !== hashOf(cluster)) return "token CA hash does not match the Cluster CA certificate hash";
  return passwords.includes(passwordIn(token)) ? undefined : "not authorized";
}

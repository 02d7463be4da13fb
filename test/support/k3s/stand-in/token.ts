import { createHash, X509Certificate } from "node:crypto";

export interface Token {
  /** Empty for a bare password, which pins no CA. */
  readonly caHash: string;
  readonly password: string;
}

export function sha256(text: string | Buffer): string {
  return createHash("sha256").update(text).digest("hex");
}

export function blocksOf(pem: string): string[] {
  return pem.match(/-----BEGIN.*?-----END[A-Z ]+-----\n/gs) ?? [];
}

/** The self-signed certificate, among these, that a certificate leads to. */
export function rootOf(pem: string, among: readonly string[]): X509Certificate | undefined {
  const certificate = new X509Certificate(pem);
  const signers = among.filter((other) => certificate.verify(new X509Certificate(other).publicKey));
  const root = signers.map((one) => new X509Certificate(one)).find(({ issuer, subject }) => issuer === subject);
  return root ?? (signers[0] ? rootOf(signers[0], among) : undefined);
}

/** Of the file's bytes if it has one certificate, and else of its root. */
export function hashOf(bundle: string): string {
  const [first = "", ...others] = blocksOf(bundle);
  return sha256(rootOf(first, others)?.raw ?? bundle);
}

export function formatToken(serverCa: string, user: "server" | "node", password: string): string {
  return `K10${hashOf(serverCa)}::${user}:${password}`;
}

export function parseToken(token: string): Token {
  if (/^(K10[0-9a-f]*::)?[a-z0-9]{6}\.[a-z0-9]{16}$/.test(token)) {
    throw new Error(
      "failed to normalize server token; must be in format K10<CA-HASH>::<USERNAME>:<PASSWORD> or <PASSWORD>",
    );
  }
  if (!token.startsWith("K10")) return { caHash: "", password: token };
  const [, caHash = "", credentials = ""] = /^K10(?:(.*?)::)?(.*)$/s.exec(token) ?? [];
  if (caHash && caHash.length !== 64) throw new Error("invalid token CA hash length");
  const password = /^[^:]*:(.+)$/s.exec(credentials)?.[1];
  if (!password) throw new Error("invalid token format");
  return { caHash, password };
}

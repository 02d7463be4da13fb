import { createHash } from "node:crypto";

export interface Token {
  /** Empty for a bare password, which pins no CA. */
  readonly caHash: string;
  readonly password: string;
}

export function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

export function formatToken(serverCa: string, user: "server" | "node", password: string): string {
  return `K10${sha256(serverCa)}::${user}:${password}`;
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

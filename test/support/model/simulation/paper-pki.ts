import "../seams.ts";
import { createHash } from "node:crypto";
import { vi } from "vitest";
import { memo } from "../memo.ts";
import { stage } from "../stage.ts";

// Import this first. Here a certificate is JSON that says who signed it, since real signing would be most of what a seed
// costs. What the planners conclude from certificates is still theirs, and the scenarios use real ones.

const pem = (kind: string, body: string) => `-----BEGIN ${kind}-----\npaper\n${body}\n-----END ${kind}-----\n`;
const bodyOf = (kind: string, text = "") => text.split(`-----BEGIN ${kind}-----\npaper\n`)[1]?.split("\n")[0];
const digest = (text: string) => createHash("sha1").update(text).digest("hex");
const publicPart = memo((key?: string) => bodyOf("PRIVATE KEY", key) && digest(bodyOf("PRIVATE KEY", key)));
const parseCertificate = memo((text) => JSON.parse(bodyOf("CERTIFICATE", text) ?? "null") ?? undefined);
const usageIds = { server: "1.3.6.1.5.5.7.3.1", client: "1.3.6.1.5.5.7.3.2" };
const issuedAt = Date.now() - 3_600_000;

function issue(key: string, signingKey: string, days: number, contents: object): string {
  const [validFrom, validTo] = [0, days].map((day) => new Date(issuedAt + day * 86_400_000).toISOString());
  const keys = { key: publicPart(key), signer: publicPart(signingKey) };
  return pem("CERTIFICATE", JSON.stringify({ ...contents, ...keys, validFrom, validTo }));
}

stage.makeKey = (id, count) => pem("PRIVATE KEY", digest(`${id} ${count}`));

vi.mock("../../../../src/pki/issue.ts", () => ({
  issueAuthority: (key, commonName, days) => issue(key, key, days, { commonName, ca: true }),
  issueCertificate: (key, { days, usages, names = [], ...subject }, signer) =>
    issue(key, signer.key, days, {
      ...subject,
      names: [...new Set(names)],
      keyUsage: usages.map((use) => usageIds[use]),
    }),
}));

vi.mock("../../../../src/pki/parse.ts", () => ({
  parseCertificate,
  parseKey: (key) => publicPart(key),
  publicKeyOf: (key) => pem("PUBLIC KEY", publicPart(key)),
  holdsKey: (certificate, key) => certificate.key === publicPart(key),
  isSignedBy: (certificate, authority) => certificate.signer === authority.key,
  subjectOf: (certificate) => certificate,
  namesOf: ({ names = [] }) => names,
  expiryOf: ({ validTo }) => Date.parse(validTo),
}));

vi.mock("../services.ts", async (original) => ({
  ...(await original()),
  isTrusted(certificate, authority, address) {
    const [leaf, signer] = [parseCertificate(certificate), parseCertificate(authority)];
    return Boolean(leaf && signer && leaf.signer === signer.key && (!address || leaf.names.includes(address)));
  },
}));

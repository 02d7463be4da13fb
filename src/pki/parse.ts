import { createPrivateKey, createPublicKey, type KeyObject, X509Certificate } from "node:crypto";

/** The first certificate in the text; undefined if there is none or it is damaged. */
export function parseCertificate(pem: string | undefined): X509Certificate | undefined {
  try {
    return pem ? new X509Certificate(pem) : undefined;
  } catch {
    return undefined;
  }
}

export function parseKey(pem: string | undefined): KeyObject | undefined {
  try {
    return pem ? createPrivateKey(pem) : undefined;
  } catch {
    return undefined;
  }
}

export function publicKeyOf(privateKey: string): string {
  return createPublicKey(privateKey).export({ type: "spki", format: "pem" }).toString();
}

/** A P-256 key as SEC 1 or PKCS #8, which ends in its public point. */
const usualKey =
  /^(?:30770201010420.{64}a00a06082a8648ce3d030107|308187020100301306072a8648ce3d020106082a8648ce3d030107046d306b0201010420.{64})a144(03420004.{128})$/;
const p256 = "06082a8648ce3d030107";

export function holdsKey(certificate: X509Certificate, pem: string | undefined): boolean {
  // OpenSSL, too, compares only the public points, but takes a millisecond to find a decoder for the key.
  const body = /-----BEGIN ((?:EC )?PRIVATE KEY)-----\n([\w+/=\n]+)-----END \1-----/.exec(pem ?? "")?.[2] ?? "";
  const point = usualKey.exec(Buffer.from(body, "base64").toString("hex"))?.[1];
  if (point && certificate.raw.includes(p256 + point, 0, "hex")) return true;
  const key = parseKey(pem);
  return key !== undefined && certificate.checkPrivateKey(key);
}

/** The signature decides: two authorities often share a name. */
export function isSignedBy(certificate: X509Certificate, authority: X509Certificate): boolean {
  return certificate.issuer === authority.subject && certificate.verify(authority.publicKey);
}

export function subjectOf(certificate: X509Certificate): { commonName?: string; organization?: string } {
  const subject: NodeJS.Dict<string | string[]> = { ...certificate.toLegacyObject().subject };
  return { commonName: subject.CN?.toString(), organization: subject.O?.toString() };
}

export function namesOf(certificate: X509Certificate): readonly string[] {
  const entries = certificate.subjectAltName?.split(", ") ?? [];
  return entries.map((entry) => entry.replace(/^(DNS|IP Address):/, ""));
}

export function expiryOf(certificate: X509Certificate): number {
  return Date.parse(certificate.validTo);
}

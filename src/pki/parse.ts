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

export function holdsKey(certificate: X509Certificate, pem: string | undefined): boolean {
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

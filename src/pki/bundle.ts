import type { X509Certificate } from "node:crypto";
import { expiryOf, isSignedBy, parseCertificate } from "./parse.ts";

/** Each certificate in the text, as a PEM block that ends its line. */
export function splitBundle(text = ""): readonly string[] {
  return [...text.matchAll(/-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----/gs)].map(([block]) => `${block}\n`);
}

export function parseBundle(text: string | undefined): readonly X509Certificate[] {
  return splitBundle(text).flatMap((block) => parseCertificate(block) ?? []);
}

/** Whether `other` has the name and key of the self-signed `authority`: it is a copy, a renewal or a cross-signature. */
export function standsFor(other: string | undefined, authority: string | undefined): boolean {
  const [one, root] = [other, authority].map((text) => parseCertificate(text));
  return one !== undefined && root !== undefined && isSignedBy(root, one);
}

/** Of the first certificate in the text. */
export function hasExpired(text: string | undefined, now: number): boolean {
  const certificate = parseCertificate(text);
  return certificate !== undefined && expiryOf(certificate) <= now;
}

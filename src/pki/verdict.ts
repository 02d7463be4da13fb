import type { X509Certificate } from "node:crypto";
import ipaddr from "ipaddr.js";
import { KubekeelError } from "../errors.ts";
import { perObject } from "../recent.ts";
import type { Authority } from "./authority.ts";
import { parseBundle } from "./bundle.ts";
import { isKnown, type KeyPair, type Material, type Profile } from "./material.ts";
import { expiryOf, holdsKey, isSignedBy, namesOf, parseCertificate, parseKey, subjectOf } from "./parse.ts";

export const dayMs = 86_400_000;
const renewalWindowMs = 30 * dayMs;
const usageIds = { server: "1.3.6.1.5.5.7.3.1", client: "1.3.6.1.5.5.7.3.2" } as const;

export interface LeafRequest {
  readonly host: string;
  readonly path: string;
  readonly profile: Profile;
  readonly authority: Authority;
  readonly found: Partial<KeyPair<string>>;
  /** Issue it even if the one found is sound. */
  readonly renew?: boolean;
}

export interface Leaf extends KeyPair {
  /** Why it is issued; absent when the one found is kept. */
  readonly fault?: string;
}

/** The pair that the host should hold: the one it has if that is valid, else a recipe for a new certificate. */
export function settleLeaf(request: LeafRequest, now: number): Leaf {
  const { host, path, profile, authority, found } = request;
  const fault = findFault(request, now) ?? (request.renew ? "its renewal was asked for" : undefined);
  const { certificate, key: signingKey } = authority.signer ?? authority;
  // With the CA's key lost, one that still works must do until the CA's successor signs.
  const canWait = !signingKey && !whyUnusable(found, authority, now);
  const waits = canWait && !request.renew && (authority.isRetiring || authority.rotation);
  if ((!fault || waits) && found.certificate && found.key) return { certificate: found.certificate, key: found.key };

  if (!signingKey) {
    throw new KubekeelError({
      code: "secret-lost",
      host,
      cause: `${path} must be issued (${fault}), but no host has the key of ${authority.label}`,
      fix: `put the key back on one host, from a backup${canWait ? ", or replace the CA with `kubekeel certs rotate-ca`" : ""}`,
    });
  }
  // A sound key is kept, so that one rename switches the pair and no handshake meets half of it.
  // But what leaked with a CA may well have leaked with its leaves' keys.
  const id = `${host}:${path}`;
  const kept = parseKey(found.key) && !whyOutgoing(found.certificate, authority) ? found.key : undefined;
  const key: Material = kept ?? { make: "key", id, algorithm: "ec" };
  const signer = { certificate, key: signingKey };
  return { certificate: { make: "certificate", id, key, signer, profile }, key, fault };
}

function findFault(request: LeafRequest, now: number): string | undefined {
  const { profile, found } = request;
  const certificate = parseCertificate(found.certificate);
  if (!certificate) return found.certificate === undefined ? "missing" : "not a certificate";

  const unusable =
    findDefect(certificate, found.key, request.authority, now) ?? whyOutgoing(found.certificate, request.authority);
  if (unusable) return unusable;

  const subject = subjectOf(certificate);
  if ((subject.commonName ?? "") !== profile.commonName)
    return `issued to ${subject.commonName}, not ${profile.commonName}`;
  if (profile.organization && subject.organization !== profile.organization) {
    return `lacks the group ${profile.organization}`;
  }
  const lacking = profile.usages.find((usage) => !allows(certificate, usage));
  if (lacking) return `not valid for a ${lacking}`;
  if (isDueForRenewal(certificate, now)) return `expires on ${dayOf(expiryOf(certificate))}`;
  return profile.names && compareNames(profile.names, namesOf(certificate));
}

/** Why no handshake could succeed with this pair, whatever it is meant for. */
export function whyUnusable(found: Partial<KeyPair<string>>, authority: Authority, now: number): string | undefined {
  const certificate = parseCertificate(found.certificate);
  return certificate ? findDefect(certificate, found.key, authority, now) : "missing";
}

/** One that names no usage is good for all. */
export function allows(certificate: X509Certificate | undefined, usage: Profile["usages"][number]): boolean {
  return certificate !== undefined && (certificate.keyUsage?.includes(usageIds[usage]) ?? true);
}

/** Whether a certificate is yet to be replaced by one of the authority's successor, once that signs. */
export function whyOutgoing(pem: string | undefined, { label, signer }: Authority): string | undefined {
  const [leaf, next] = signer ? [parseCertificate(pem), parseCertificate(signer.certificate)] : [];
  return leaf && next && !isSignedBy(leaf, next) ? `${label} is being replaced` : undefined;
}

/** Every leaf is checked against one of a few authorities, and parsing is most of the cost. */
const trustedBy = perObject(({ certificate, found }: Authority): readonly X509Certificate[] =>
  parseBundle(isKnown(certificate) ? certificate : found),
);

function findDefect(
  certificate: X509Certificate,
  key: string | undefined,
  authority: Authority,
  now: number,
): string | undefined {
  if (!trustedBy(authority).some((one) => isSignedBy(certificate, one))) return `not signed by ${authority.label}`;
  if (!holdsKey(certificate, key)) return key === undefined ? "its key is missing" : "does not fit its key";
  if (expiryOf(certificate) <= now) return `expired on ${dayOf(expiryOf(certificate))}`;
  if (Date.parse(certificate.validFrom) > now) return "not valid yet";
  return undefined;
}

/** The window shrinks for a short-lived certificate, or it would be due from the moment it is issued. */
export function isDueForRenewal(certificate: X509Certificate, now: number): boolean {
  const lifetime = expiryOf(certificate) - Date.parse(certificate.validFrom);
  return expiryOf(certificate) - now < Math.min(renewalWindowMs, lifetime / 3);
}

function compareNames(wantedNames: readonly string[], foundNames: readonly string[]): string | undefined {
  const wanted = wantedNames.map(canonicalName);
  const found = foundNames.map(canonicalName);
  const missing = wanted.filter((name) => !found.includes(name));
  if (missing.length > 0) return `lacks the name ${missing.join(", ")}`;
  const surplus = found.filter((name) => !wanted.includes(name));
  return surplus.length > 0 ? `still names ${surplus.join(", ")}` : undefined;
}

export function canonicalName(name: string): string {
  return name.includes(":") && ipaddr.isValid(name) ? ipaddr.process(name).toString() : name.toLowerCase();
}

function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

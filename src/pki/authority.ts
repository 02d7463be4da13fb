import { splitBundle, standsFor } from "./bundle.ts";
import { electSecret, lostSecret, tally, type Vote } from "./election.ts";
import { joined, type KeyPair, type Material } from "./material.ts";
import { expiryOf, holdsKey, isSignedBy, parseCertificate } from "./parse.ts";
import type { Phase } from "./rotation.ts";
import { isDueForRenewal } from "./verdict.ts";

export interface Authority {
  /** For messages: "the etcd CA". */
  readonly label: string;
  /** What hosts trust: during a rotation, the old certificate and then the next. */
  readonly certificate: Material;
  /** Of the first certificate. Absent when no host has it: the cluster runs on, but that one can issue nothing. */
  readonly key?: Material;
  /** What `certificate` is on the hosts, when it is about to be renewed. */
  readonly found?: string;
  /** Who signs, if not the first certificate. */
  readonly signer?: KeyPair<string>;
  /** The old certificate alone, while both are trusted. */
  readonly former?: Material;
  /** Its rotation is asked for, and may not have begun. */
  readonly isRetiring?: boolean;
  readonly rotation?: { readonly phase: Phase; readonly next: KeyPair };
}

export interface AuthorityRequest {
  readonly label: string;
  readonly commonName: string;
  readonly days: number;
  /** What each host has under the authority's file names. */
  readonly copies: readonly (Partial<KeyPair<string>> & { readonly host: string })[];
  /** The certificates that the cluster's servers present. */
  readonly leaves: readonly Vote[];
  /** Whether a service has ever started with this authority. From then on it is never made anew. */
  readonly inUse: boolean;
  readonly now: number;
}

/** The real authority is the one that signed what the servers present, wherever its files are. */
export function settleAuthority(request: AuthorityRequest): Authority {
  const { label, commonName, days, inUse } = request;
  const candidates = candidatesOf(request);
  const chosen = inUse ? electByLeaves(request, candidates) : candidates.find(({ key }) => key !== undefined);
  if (chosen) return { label, ...chosen, ...renewal(chosen, request) };
  if (inUse) throw lostSecret(`${label}'s certificate`);
  return { label, ...newAuthority(label, commonName, days) };
}

export function newAuthority(id: string, commonName: string, days: number): KeyPair {
  const key: Material = { make: "key", id, algorithm: "ec" };
  return { key, certificate: { make: "authority", key, commonName, days } };
}

/** With the same key and name, so that all it has signed stays valid. One that another CA signed is that one's to renew. */
function renewal({ certificate, key }: Candidate, { label, days, now }: AuthorityRequest): Partial<Authority> {
  const parsed = parseCertificate(certificate);
  if (!key || !parsed || !isDueForRenewal(parsed, now) || !isSignedBy(parsed, parsed)) return {};
  const renewed: Material = { make: "recertified", id: label, of: certificate, signer: { certificate, key }, days };
  return { certificate: joined(renewed, ...splitBundle(certificate).slice(1)), found: certificate };
}

interface Candidate {
  readonly certificate: string;
  readonly key?: string;
}

/** The distinct certificates, most copies first, each with its key if any host has that. A renewal outdates the rest. */
function candidatesOf({ copies }: AuthorityRequest): readonly Candidate[] {
  const distinct = (part: "certificate" | "key"): readonly string[] =>
    tally(copies.map((copy) => ({ host: copy.host, value: copy[part] ?? "" }))).map(({ value }) => value);
  const keys = distinct("key");
  const certificates = distinct("certificate");
  return certificates.flatMap((certificate) => {
    if (certificates.some((other) => outlasts(other, certificate))) return [];
    const parsed = parseCertificate(certificate);
    return parsed?.ca ? [{ certificate, key: keys.find((key) => holdsKey(parsed, key)) }] : [];
  });
}

function outlasts(other: string, certificate: string): boolean {
  if (other === certificate) return false;
  const [later, earlier] = [other, certificate].map((text) => parseCertificate(text));
  return !!later && !!earlier && expiryOf(later) > expiryOf(earlier) && standsFor(other, certificate);
}

function electByLeaves(
  { label, leaves, copies }: AuthorityRequest,
  candidates: readonly Candidate[],
): Candidate | undefined {
  const presented = leaves.flatMap(({ host, value }) => {
    const leaf = parseCertificate(value);
    return leaf ? [{ host, leaf }] : [];
  });
  const votes = presented.flatMap(({ host, leaf }) => {
    const signer = candidates.find(({ certificate }) => {
      const authority = parseCertificate(certificate);
      return authority && isSignedBy(leaf, authority);
    });
    return signer ? [{ host, value: signer.certificate }] : [];
  });
  // With every leaf deleted, the copies of the authority are all the evidence that is left.
  const held = copies.flatMap(({ host, certificate }) =>
    certificate && candidates.some((candidate) => candidate.certificate === certificate)
      ? [{ host, value: certificate }]
      : [],
  );
  const winner = electSecret(label, presented.length > 0 ? votes : held, true);
  return candidates.find(({ certificate }) => certificate === winner);
}

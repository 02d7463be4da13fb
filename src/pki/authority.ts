import { electSecret, lostSecret, tally, type Vote } from "./election.ts";
import type { KeyPair, Material } from "./material.ts";
import { holdsKey, isSignedBy, parseCertificate } from "./parse.ts";

export interface Authority {
  /** For messages: "the etcd CA". */
  readonly label: string;
  readonly certificate: Material;
  /** Absent when no host has it. The cluster runs on, but nothing can be issued. */
  readonly key?: Material;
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
}

/** The real authority is the one that signed what the servers present, wherever its files are. */
export function settleAuthority(request: AuthorityRequest): Authority {
  const { label, commonName, days, inUse } = request;
  const candidates = candidatesOf(request);
  const chosen = inUse ? electByLeaves(request, candidates) : candidates.find(({ key }) => key !== undefined);
  if (chosen) return { label, ...chosen };
  if (inUse) throw lostSecret(`${label}'s certificate`);

  const key: Material = { make: "key", id: label, algorithm: "ec" };
  return { label, key, certificate: { make: "authority", key, commonName, days } };
}

interface Candidate {
  readonly certificate: string;
  readonly key?: string;
}

/** The distinct certificates, most copies first, each with its key if any host has that. */
function candidatesOf({ copies }: AuthorityRequest): readonly Candidate[] {
  const distinct = (part: "certificate" | "key"): readonly string[] =>
    tally(copies.map((copy) => ({ host: copy.host, value: copy[part] ?? "" }))).map(({ value }) => value);
  const keys = distinct("key");
  return distinct("certificate").flatMap((certificate) => {
    const parsed = parseCertificate(certificate);
    return parsed?.ca ? [{ certificate, key: keys.find((key) => holdsKey(parsed, key)) }] : [];
  });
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

import { type Authority, type AuthorityRequest, newAuthority, settleAuthority } from "./authority.ts";
import { splitBundle, standsFor } from "./bundle.ts";
import { lostSecret, tally } from "./election.ts";
import { isKnown, joined, type KeyPair } from "./material.ts";
import { holdsKey, isSignedBy, parseCertificate } from "./parse.ts";
import type { Phase } from "./rotation.ts";

export interface Succession {
  readonly phase: Phase | undefined;
  readonly isRetiring?: boolean;
  /** What each host has under the next authority's file names. */
  readonly copies: AuthorityRequest["copies"];
}

/** The authority as it is in that phase of its rotation, if it is in one. */
export function settleRotating(request: AuthorityRequest, { phase, isRetiring, copies }: Succession): Authority {
  if (!phase) return { ...settleAuthority(request), isRetiring };
  const { label, commonName, days, now } = request;
  const next = findNext(copies);
  if (phase === "prepare") {
    // Some clients look a CA up by its name alone.
    const name = `${commonName}-${new Date(now).toISOString().replace(/\D/g, "").slice(0, 14)}`;
    const made = next ?? newAuthority(`the successor of ${label}`, name, days);
    return { ...settleAuthority(request), rotation: { phase, next: made } };
  }
  if (!next) throw lostSecret(`the successor of ${label}`);
  if (phase === "drop") return { label, ...next, rotation: { phase, next } };

  const former = settleAuthority(without(next.certificate, request));
  const found = former.found ?? (isKnown(former.certificate) ? former.certificate : "");
  const gap = found.endsWith("\n") ? "" : "\n";
  return {
    ...former,
    certificate: joined(former.certificate, gap, next.certificate),
    found: former.found && found + gap + next.certificate,
    former: former.certificate,
    signer: phase === "reissue" ? next : undefined,
    rotation: { phase, next },
  };
}

function findNext(copies: Succession["copies"]): KeyPair<string> | undefined {
  const certificates = tally(
    copies.flatMap(({ host, certificate }) => (certificate ? [{ host, value: certificate }] : [])),
  );
  for (const { value: certificate } of certificates) {
    const parsed = parseCertificate(certificate);
    const key = parsed?.ca && copies.find((copy) => holdsKey(parsed, copy.key))?.key;
    if (key) return { certificate, key };
  }
  return undefined;
}

/** What the next authority has signed says nothing of which one came before it. */
function without(next: string, request: AuthorityRequest): AuthorityRequest {
  const authority = parseCertificate(next);
  const strip = (bundle: string): string =>
    splitBundle(bundle)
      .filter((block) => standsFor(block, next))
      .reduce((rest, block) => rest.replace(block, ""), bundle);
  return {
    ...request,
    copies: request.copies.map((copy) => ({ ...copy, certificate: copy.certificate && strip(copy.certificate) })),
    leaves: request.leaves.filter(({ value }) => {
      const leaf = parseCertificate(value);
      return !(leaf && authority && isSignedBy(leaf, authority));
    }),
  };
}

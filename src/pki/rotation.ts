import { KubekeelError } from "../errors.ts";

export type Subject = "etcd-ca" | "ca" | "front-proxy-ca" | "service-account-key" | "encryption-key";

/**
 * How a secret is replaced while the cluster serves. Each phase is whole on every host before the next begins.
 * - `prepare`: the key holders have the next secret, and nothing uses it.
 * - `trust`: both are accepted, and the old one is used.
 * - `reissue`: both are accepted, and the next one is used.
 * - `drop`: only the next one is accepted.
 * - `clean`: the rotation's own files go. No host ever records this phase.
 */
export const phases = ["prepare", "trust", "reissue", "drop", "clean"] as const;
export type Phase = (typeof phases)[number];

export function hasReached(phase: Phase | undefined, other: Phase): boolean {
  return phase !== undefined && phases.indexOf(phase) >= phases.indexOf(other);
}

export function phaseAfter(phase: Phase | undefined): Phase {
  return phases.find((other) => !hasReached(phase, other)) ?? "clean";
}

/** Where a holder keeps the key in use, its successor, and the phase. */
export interface RotationPaths {
  readonly live: string;
  readonly next: string;
  readonly stage: string;
}

/** What a host has at those paths. */
export type Holding = Partial<RotationPaths> & { readonly host: string };

export function holdingOf(
  { name, files }: { readonly name: string; readonly files: ReadonlyMap<string, string> },
  { live, next, stage }: RotationPaths,
): Holding {
  return { host: name, live: files.get(live), next: files.get(next)?.trim(), stage: files.get(stage)?.trim() };
}

/**
 * The phase to converge to, from each holder's stage file and what the command asks for. It is the furthest that any
 * holder has, since a run that was killed may have acted on it. Undefined when there is no rotation, or no longer one.
 */
export function settlePhase(holdings: readonly Holding[], asked?: Phase): Phase | undefined {
  if (asked) return asked === "clean" ? undefined : asked;
  const written = holdings.flatMap((one) => (one.stage !== undefined && isCurrent(one, holdings) ? one.stage : []));
  const furthest = phases.findLast((phase) => phase !== "clean" && written.includes(phase));
  if (furthest || written.length === 0) return furthest;
  throw new KubekeelError({
    code: "record-unreadable",
    cause: "a rotation is under way, and none of its .stage files names a phase",
    fix: "write the phase that it had reached into one of them: prepare, trust, reissue or drop",
  });
}

/** A host that left during a rotation may return after it. Going by its stage would bring the old key back. */
function isCurrent({ host, stage, next }: Holding, holdings: readonly Holding[]): boolean {
  const settled = holdings.filter((one) => one.stage === undefined && one.live);
  // A run that is killed while it cleans up leaves some holders at `drop`.
  if (next && settled.some(({ live }) => live?.includes(next))) return stage === "drop";
  if (stage === "prepare") return true;

  // Every holder had this successor before any went past `prepare`.
  const staged = holdings.filter((one) => one.stage !== undefined);
  const others = staged.filter((one) => next && one.next && one.next !== next);
  const rivals = [...settled, ...others].map((one) => one.host).sort();
  const lead = staged.length - others.length - rivals.length;
  if (lead !== 0) return lead > 0;
  throw new KubekeelError({
    code: "secret-conflict",
    host,
    cause: `a .stage file here tells of a rotation that is unknown on ${rivals.join(", ")}, and neither has a majority`,
    fix: "on the hosts that have been away, move the folder of the certificates aside; the next apply fills it again",
  });
}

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

/**
 * The phase to converge to, from each holder's stage file and what the command asks for. It is the furthest that any
 * holder has, since a run that was killed may have acted on it. Undefined when there is no rotation, or no longer one.
 */
export function settlePhase(stages: readonly (string | undefined)[], asked?: Phase): Phase | undefined {
  if (asked) return asked === "clean" ? undefined : asked;
  const written = stages.flatMap((text) => text?.trim() ?? []);
  const furthest = phases.findLast((phase) => phase !== "clean" && written.includes(phase));
  if (furthest || written.length === 0) return furthest;
  throw new KubekeelError({
    code: "record-unreadable",
    cause: "a rotation is under way, and none of its .stage files names a phase",
    fix: "write the phase that it had reached into one of them: prepare, trust, reissue or drop",
  });
}

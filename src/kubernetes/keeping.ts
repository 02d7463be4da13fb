import type { Intent } from "../engine/intent.ts";
import { electSecret, lostSecret, type Vote } from "../pki/election.ts";
import { holdingOf, type Phase, type RotationPaths, type Subject, settlePhase } from "../pki/rotation.ts";
import type { KubernetesSpec } from "../spec/cluster.ts";
import type { Node } from "./node.ts";

/** What the keys and tokens that all control-plane hosts share are settled from. */
export interface Keeping {
  readonly kubernetes: KubernetesSpec;
  readonly nodes: readonly Node[];
  /** Those of the control plane. */
  readonly holders: readonly Node[];
  readonly inUse: boolean;
  readonly intent: Intent;
}

export interface RotatedKey {
  readonly name: Subject;
  readonly label: string;
  readonly paths: (certDir: string) => RotationPaths;
}

export function copiesOf(path: string, holders: readonly Node[]): readonly Vote[] {
  return holders.flatMap(({ host, observed }) => {
    const value = observed.files.get(path);
    return value ? [{ host, value }] : [];
  });
}

/** The key's phase, and its successor, which only in `prepare` may be yet to make. */
export function settleRotation(
  { kubernetes, holders, intent }: Keeping,
  { name, label, paths }: RotatedKey,
  isSound: (text: string) => boolean,
): { readonly phase?: Phase; readonly next?: string } {
  const path = paths(kubernetes.certDir).next;
  const holdings = holders.map(({ observed }) => holdingOf(observed, paths(kubernetes.certDir)));
  const phase = settlePhase(holdings, intent.phases?.get(name));
  if (!phase) return {};
  const isUsed = phase !== "prepare";
  const copies = copiesOf(path, holders).filter(({ value }) => isSound(value));
  const next = electSecret(`the successor of ${label}`, copies, isUsed);
  if (!next && isUsed) throw lostSecret(`the successor of ${label}, ${path}`);
  return { phase, next };
}

import type { BatchSize } from "../spec/cluster.ts";
import { inWaves, type Step } from "./step.ts";

const largestDefaultBatch = 20;

/** Each host's steps, in the order in which they run. */
export interface Turns<A> {
  readonly controlPlane: readonly (readonly Step<A>[])[];
  readonly workers: readonly (readonly Step<A>[])[];
}

/** Control-plane hosts go one at a time, then the workers in batches. A host with no steps takes no place. */
export function inTurns<A>({ controlPlane, workers }: Turns<A>, size: BatchSize | undefined): readonly Step<A>[] {
  const busy = workers.filter((chain) => chain.length > 0);
  return inWaves([...controlPlane.map((chain) => [chain]), ...inBatches(busy, size)]);
}

/** Without a size: one, to try the change, and the others a fifth at a time. */
export function inBatches<T>(items: readonly T[], size: BatchSize | undefined): readonly (readonly T[])[] {
  if (size) return chunks(items, "hosts" in size ? size.hosts : Math.floor((items.length * size.percent) / 100));
  const others = items.slice(1);
  return [
    ...chunks(items.slice(0, 1), 1),
    ...chunks(others, Math.min(Math.ceil(others.length / 5), largestDefaultBatch)),
  ];
}

function chunks<T>(items: readonly T[], wanted: number): readonly (readonly T[])[] {
  const size = Math.max(wanted, 1);
  return Array.from({ length: Math.ceil(items.length / size) }, (_, n) => items.slice(n * size, (n + 1) * size));
}

import { expect } from "vitest";
import type { Variables } from "../../src/inventory/types.ts";
import { applied, converged, inventoryOf, type Options, onEach } from "./cluster.ts";
import type { TestLab } from "./lab.ts";
import { startWriter } from "./writer.ts";

export const nodes = (...numbers: readonly number[]) => numbers.map((number) => `node${number}`);

export async function withMembers(lab: TestLab, etcd: readonly string[], variables?: Variables): Promise<Options> {
  return { ...(await inventoryOf(lab, { etcd }, variables)), prune: true };
}

/**
 * Runs the change under a writing client. Afterwards exactly `members` vote, in the same cluster and with every
 * acknowledged write, the plan is empty, and no flag of a first start is left.
 */
export async function underLoad<T>(
  lab: TestLab,
  { from, members, moreAddresses }: { from: string; members: readonly string[]; moreAddresses?: readonly string[] },
  options: Options,
  change: () => Promise<T> = () => applied(options),
): Promise<T> {
  const writer = await startWriter(lab, [...new Set([from, ...lab.hosts.map(({ name }) => name)])], { moreAddresses });
  try {
    const outcome = await change();
    const report = await converged(options);
    for (const cluster of report.etcd) {
      expect(cluster.members).toMatchObject(
        members.toSorted().map((host) => ({ host, learner: false, healthy: true })),
      );
    }
    await writer.finish(members);
    const flags = await onEach(lab, members, "find /run -maxdepth 2 -name '*-bootstrap.env'");
    expect(flags.join("")).toBe("");
    return outcome;
  } finally {
    await writer.stop();
  }
}

/** The steps that changed the membership, in the order in which they began, none before the last had ended. */
export function membershipChanges({ events }: Awaited<ReturnType<typeof applied>>, unit = "etcd"): string[] {
  const own = events.filter(({ id, type }) => new RegExp(`^(expel|join)-${unit}:`).test(id) && type !== "step-waiting");
  const begun = own.filter(({ type }) => type === "step-started").map(({ id }) => id);
  expect(own.map(({ id }) => id)).toEqual(begun.flatMap((id) => [id, id]));
  return begun;
}

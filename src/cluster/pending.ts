import { KubekeelError, listHosts } from "../errors.ts";
import type { Observation } from "./observe.ts";
import { type ClusterStep, planCluster } from "./plan.ts";

/** What `apply` would do with no `--limit`, for a command that needs a cluster to be there. */
export function pendingSteps(observation: Observation): readonly ClusterStep[] {
  const { hosts } = observation;
  if (!hosts.some(({ facts }) => facts.record)) {
    const cause = "no host has a record of a cluster";
    throw new KubekeelError({ code: "no-cluster", cause, fix: "build one with `kubekeel apply`" });
  }
  return planCluster({ ...observation, chosen: new Set(hosts.map(({ name }) => name)) }).steps;
}

export function isWait({ actions }: ClusterStep): boolean {
  return actions.every(({ type }) => type.startsWith("await-"));
}

/** A service would come back with the files of an unfinished `apply`, past the checks and the way back that it has. */
export function refuseIfChanging(pending: readonly ClusterStep[]): void {
  const first = pending.find(({ impact }) => impact !== "none") ?? pending[0];
  if (!first) return;
  const hosts = listHosts([...new Set(pending.map(({ host }) => host))].sort());
  throw new KubekeelError({
    code: "apply-pending",
    cause: `\`apply\` has work to do on ${hosts}, such as "${first.summary}" (${first.reason})`,
    fix: "see `kubekeel plan`, and apply it first",
  });
}

import { KubekeelError, listHosts } from "../../errors.ts";
import type { Observation } from "../observe.ts";
import { type ClusterStep, planCluster } from "../plan.ts";
import { k3sSituationOf } from "../plan-k3s.ts";
import { etcdPart } from "./etcd.ts";
import { k3sPart } from "./k3s.ts";
import { kubernetesPart } from "./kubernetes.ts";
import type { RestartPart, RestartStep } from "./parts.ts";
import { planTurns } from "./turns.ts";

export interface RestartPlan {
  readonly steps: readonly RestartStep[];
  readonly notes: readonly string[];
}

/** From what was observed to each chosen host's turn. Pure. */
export function planRestart(observation: Observation, reboot: boolean): RestartPlan {
  const { spec, clusterId, hosts, chosen, etcd, kubernetes } = observation;
  if (!hosts.some(({ facts }) => facts.record)) {
    const cause = "no host has a record of a cluster";
    throw new KubekeelError({ code: "no-cluster", cause, fix: "build one with `kubekeel apply`" });
  }
  const pending = planCluster({ ...observation, chosen: new Set(hosts.map(({ name }) => name)) }).steps;
  refuseIfChanging(pending.filter((step) => !isWait(step) && !isUncordon(step)));

  const k3s = k3sSituationOf(observation);
  const parts: readonly RestartPart[] = [
    // The nodes that a killed run left cordoned take pods again before any other is drained.
    {
      services: [],
      preludes: pending.filter(isUncordon).map((step) => ({ ...step, id: `owed-${step.id}`, after: [] })),
    },
    etcdPart(etcd.rosters, clusterId, chosen),
    ...(kubernetes ? [kubernetesPart(kubernetes, chosen)] : []),
    ...(k3s ? [k3sPart(k3s)] : []),
  ];
  const steps = planTurns(parts, { chosen, reboot, rollout: spec.rollout });
  return {
    steps,
    notes: steps.length > 0 ? [] : ["No host that answers, within --limit, runs a service of the cluster."],
  };
}

const isWait = ({ actions }: ClusterStep): boolean => actions.every(({ type }) => type.startsWith("await-"));
const isUncordon = ({ actions }: ClusterStep): boolean => actions.some(({ type }) => type === "uncordon");

/** A service would come back with the files of an unfinished `apply`, past the checks and the way back that it has. */
function refuseIfChanging(pending: readonly ClusterStep[]): void {
  const first = pending.find(({ impact }) => impact !== "none") ?? pending[0];
  if (!first) return;
  const hosts = listHosts([...new Set(pending.map(({ host }) => host))].sort());
  throw new KubekeelError({
    code: "apply-pending",
    cause: `\`apply\` has work to do on ${hosts}, such as "${first.summary}" (${first.reason})`,
    fix: "see `kubekeel plan`, and apply it first",
  });
}

import type { Observation } from "../observe.ts";
import { isWait, pendingSteps, refuseIfChanging } from "../pending.ts";
import type { ClusterStep } from "../plan.ts";
import { k3sSituationOf } from "../plan-k3s.ts";
import { withHandovers } from "../virtual-ip/plan.ts";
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
  const { spec, clusterId, chosen, etcd, kubernetes } = observation;
  const pending = pendingSteps(observation);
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
  const steps = withHandovers(observation.hosts, planTurns(parts, { chosen, reboot, rollout: spec.rollout }));
  return {
    steps,
    notes: steps.length > 0 ? [] : ["No host that answers, within --limit, runs a service of the cluster."],
  };
}

const isUncordon = ({ actions }: ClusterStep): boolean => actions.some(({ type }) => type === "uncordon");

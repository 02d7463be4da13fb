import { recordStepId } from "../engine/formed.ts";
import { limitSteps, orderSteps } from "../engine/graph.ts";
import type { HostAction } from "../engine/host-actions.ts";
import { witnessesOf } from "../engine/observed-host.ts";
import { idsOf, placeAfter, type Step } from "../engine/step.ts";
import { planSystem } from "../engine/system-review.ts";
import { listHosts, type Problem } from "../errors.ts";
import type { EtcdAction } from "../etcd/actions.ts";
import { unitNames } from "../etcd/layout.ts";
import { planEtcd, planSnapshot } from "../etcd/plan.ts";
import { healthyStepIds } from "../etcd/step-ids.ts";
import type { KubernetesAction } from "../kubernetes/actions/handlers.ts";
import { kubernetesPart } from "../kubernetes/layout.ts";
import { planKubernetes } from "../kubernetes/plan/plan.ts";
import type { Observation } from "./observe.ts";
import { planRecords } from "./plan-records.ts";

export type ClusterAction = HostAction | EtcdAction | KubernetesAction;
export type ClusterStep = Step<ClusterAction>;

export interface ClusterPlan {
  readonly steps: readonly ClusterStep[];
  readonly notes: readonly string[];
  readonly warnings: readonly Problem[];
}

/** From what was observed to what must be done. Pure. */
export function planCluster(observation: Observation): ClusterPlan {
  const { spec, hosts, chosen, etcd, kubernetes } = observation;
  const etcdSteps = planEtcd({ ...observation, ...etcd });
  const etcdRestarts = idsOf(etcdSteps.filter(isDisruptive));
  const ofEtcd = {
    certificates: etcd.review.certificates.reviews,
    healthy: etcd.review.clusters.flatMap(healthyStepIds),
  };
  const kubernetesSteps = kubernetes
    ? planKubernetes({ ...kubernetes, versions: spec.versions, rollout: spec.rollout, chosen, etcd: ofEtcd })
    : [];

  const work: readonly ClusterStep[] = [
    ...hosts.flatMap(planSystem),
    ...etcdSteps,
    ...kubernetesSteps.map((step) => (isDisruptive(step) ? placeAfter(step, etcdRestarts) : step)),
  ];
  // A host learns whose it is before anything else on it changes, so that `reset` can always undo a run.
  const recorded = withSnapshots(observation, work).map((step) => placeAfter(step, [recordStepId(step.host)]));
  const steps = limitSteps(orderSteps([...planRecords(observation), ...recorded]), (host) => chosen.has(host));

  const isNew = witnessesOf(kubernetes ? kubernetesPart : unitNames.main, hosts).length === 0;
  const notes = isNew && spec.lacks.length > 0 ? [`The new cluster will lack ${spec.lacks.join("; ")}.`] : [];
  return { steps, notes, warnings: warnOfStrayNodes(observation) };
}

function isDisruptive({ impact }: ClusterStep): boolean {
  return impact !== "none";
}

/** The main cluster is saved before any disruptive step, and the one for events before its own restarts. */
function withSnapshots(observation: Observation, steps: readonly ClusterStep[]): readonly ClusterStep[] {
  const { etcd, chosen } = observation;
  const disruptive = steps.filter((step) => isDisruptive(step) && (step.clusterWide || chosen.has(step.host)));
  const snapshots = etcd.review.clusters
    .filter(({ name, unit }) => disruptive.some(({ service }) => name === "main" || service === unit))
    .flatMap((cluster) => planSnapshot(cluster, { ...observation, ...etcd }));
  return [...snapshots, ...steps.map((step) => (isDisruptive(step) ? placeAfter(step, idsOf(snapshots)) : step))];
}

function warnOfStrayNodes({ kubernetes }: Observation): readonly Problem[] {
  const listed = new Set(kubernetes?.review.nodes.map(({ name }) => name));
  const strays = [...(kubernetes?.health.objects?.nodes.keys() ?? [])].filter((name) => !listed.has(name));
  if (strays.length === 0) return [];
  const cause = `the cluster has nodes that the inventory lacks, which kubekeel leaves alone: ${listHosts(strays)}`;
  return [{ code: "left-inventory", cause, fix: "add them to the inventory, or drain and delete them with kubectl" }];
}

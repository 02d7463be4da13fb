import type { Intent } from "../engine/intent.ts";
import { refuseIfAny } from "../errors.ts";
import type { Roster } from "../etcd/membership/roster.ts";
import { probeEtcd } from "../etcd/observe.ts";
import { type EtcdReview, reviewEtcd } from "../etcd/review.ts";
import { type K3sHealth, probeK3s } from "../k3s/observe.ts";
import { type K3sReview, reviewK3s } from "../k3s/review.ts";
import { type KubernetesHealth, probeKubernetes } from "../kubernetes/observe.ts";
import { tracesInNodes } from "../kubernetes/plan/strays.ts";
import { type KubernetesReview, reviewKubernetes } from "../kubernetes/review.ts";
import type { ClusterSpec } from "../spec/cluster.ts";
import { type Departed, tracesInEtcd, tracesInK3s, visitDeparted } from "./departed.ts";
import { type Examination, type ExamineOptions, examineCluster } from "./examine.ts";
import type { Fleet } from "./fleet.ts";
import { findLeavers, type Leaver } from "./leavers.ts";
import { checkHalted } from "./revival/marks.ts";

/** All that the planners are given. */
export interface Observation extends Examination {
  readonly intent: Intent;
  readonly prune: boolean;
  /** With `prune`: the hosts that the cluster knows and the inventory does not. */
  readonly departed: readonly Departed[];
  readonly leavers: readonly Leaver[];
  readonly etcd: { readonly review: EtcdReview; readonly rosters: readonly Roster[] };
  readonly kubernetes?: { readonly review: KubernetesReview; readonly health: KubernetesHealth };
  readonly k3s?: { readonly review: K3sReview; readonly health: K3sHealth };
}

/** Looks at every host, and refuses with all that it finds wrong in one report. It changes nothing. */
export async function observeCluster(
  fleet: Fleet,
  lockHolder?: string,
  asked: Intent | ((spec: ClusterSpec) => Intent) = {},
  { doesWithoutAny, adoption }: Pick<ExamineOptions, "doesWithoutAny" | "adoption"> = {},
): Promise<Observation> {
  const { prune } = fleet;
  const options = { lockHolder, doesWithoutAny, adoption };
  const { etcd, kubernetes, k3s, ...examined } = await examineCluster(fleet, options, (found) => {
    const { spec, hosts } = found;
    refuseIfAny(checkHalted(hosts));
    const intent = typeof asked === "function" ? asked(spec) : asked;
    const now = Date.now();
    return {
      ...found,
      intent,
      etcd: reviewEtcd(spec, hosts, now, intent),
      kubernetes: spec.kubernetes && reviewKubernetes(spec, spec.kubernetes, hosts, now, prune, intent),
      k3s: spec.k3s && reviewK3s(spec.k3s, hosts, now, intent),
    };
  });
  const { spec, hosts, clusterId } = examined;
  const [rosters, kubernetesHealth, k3sHealth] = await Promise.all([
    probeEtcd(etcd, fleet.channels),
    kubernetes && probeKubernetes(kubernetes, fleet.channels),
    k3s && probeK3s(k3s, fleet.channels),
  ]);
  const census = {
    found: kubernetesHealth?.objects?.nodes ?? k3sHealth?.nodes,
    listed: (spec.kubernetes ?? spec.k3s)?.nodes ?? [],
    leavers: [],
  };
  const answered = new Set(hosts.map(({ name }) => name));
  const silent = spec.hosts.filter(({ name }) => !answered.has(name));
  const traces = [...tracesInEtcd(rosters), ...tracesInNodes(census), ...tracesInK3s(k3sHealth)].filter(
    (trace) => !silent.some(({ name }) => name === trace.name),
  );
  const departed = prune ? await visitDeparted(fleet, hosts, traces, { clusterId, lockHolder }) : [];
  return {
    ...examined,
    prune,
    departed,
    leavers: findLeavers(hosts, departed),
    etcd: { review: etcd, rosters },
    kubernetes: kubernetes && kubernetesHealth && { review: kubernetes, health: kubernetesHealth },
    k3s: k3s && k3sHealth && { review: k3s, health: k3sHealth },
  };
}

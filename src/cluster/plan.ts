import type { TimerAction } from "../backup/timer/actions.ts";
import { planBackupTimers } from "../backup/timer/plan.ts";
import { recordStepId } from "../engine/formed.ts";
import { limitSteps, orderSteps } from "../engine/graph.ts";
import type { HostAction } from "../engine/host-actions.ts";
import { witnessesOf } from "../engine/observed-host.ts";
import { idsOf, inSequence, needing, placeAfter, type Step } from "../engine/step.ts";
import { planSystem } from "../engine/system-review.ts";
import type { Problem } from "../errors.ts";
import type { EtcdAction } from "../etcd/actions.ts";
import { unitNames } from "../etcd/layout.ts";
import { warnOfStrays } from "../etcd/membership/checks.ts";
import { joinStepIds } from "../etcd/membership/plan.ts";
import { planEtcd, planSnapshot } from "../etcd/plan.ts";
import { healthyStepIds } from "../etcd/step-ids.ts";
import type { K3sAction } from "../k3s/actions/handlers.ts";
import { k3sPart } from "../k3s/layout.ts";
import { planK3s, warnOfK3s } from "../k3s/plan/plan.ts";
import { planK3sSnapshot } from "../k3s/plan/snapshot.ts";
import { planBackupResumption } from "../k3s/rotation/backups.ts";
import type { KubernetesAction } from "../kubernetes/actions/handlers.ts";
import { kubernetesPart } from "../kubernetes/layout.ts";
import { planKubernetes } from "../kubernetes/plan/plan.ts";
import { retirementId, straysOf } from "../kubernetes/plan/removal.ts";
import type { NodeLeaver } from "../kubernetes/plan/situation.ts";
import { warnOfStrayNodes } from "../kubernetes/plan/strays.ts";
import { warnOfHeldAddons } from "../kubernetes/plan/upgrade.ts";
import { markApiOutages } from "./api-outages.ts";
import { noteCompanions } from "./companions.ts";
import { planContainerd } from "./containerd.ts";
import type { Observation } from "./observe.ts";
import { k3sSituationOf } from "./plan-k3s.ts";
import { releaseStepId, warnOfLeavers, withLeavers } from "./plan-leavers.ts";
import { planRecords } from "./plan-records.ts";
import { withStackedDepartures } from "./plan-stacked.ts";
import type { ResetAction } from "./reset/plan.ts";
import { planRevived } from "./revival/marks.ts";
import { noteRenewal, noteUnfinished } from "./rotation/notes.ts";
import type { VipAction } from "./virtual-ip/actions.ts";
import { withVirtualIp } from "./virtual-ip/plan.ts";

export type ClusterAction =
  | HostAction
  | EtcdAction
  | KubernetesAction
  | K3sAction
  | TimerAction
  | VipAction
  | Extract<ResetAction, { type: "remove-files" }>;
export type ClusterStep = Step<ClusterAction>;

export interface ClusterPlan {
  readonly steps: readonly ClusterStep[];
  readonly notes: readonly string[];
  readonly warnings: readonly Problem[];
}

/** From what was observed to what must be done. Pure. */
export function planCluster(observation: Observation): ClusterPlan {
  const { spec, hosts, chosen, etcd, kubernetes, prune } = observation;
  const leavers = nodeLeavers(observation);
  const { steps: etcdSteps, departures } = planEtcd({ ...observation, ...etcd });
  const etcdRestarts = idsOf(etcdSteps.filter(isDisruptive));
  const ofEtcd = {
    certificates: etcd.review.certificates.reviews,
    healthy: etcd.review.clusters.flatMap(healthyStepIds),
  };
  const kubernetesSteps = kubernetes
    ? planKubernetes({
        ...kubernetes,
        versions: spec.versions,
        rollout: spec.rollout,
        chosen,
        etcd: ofEtcd,
        prune,
        leavers,
      })
    : [];

  const k3s = k3sSituationOf(observation);

  // A former node's containerd is set up for etcd alone only once its pods are gone.
  const hasPods = ({ host }: ClusterStep): boolean => leavers.some((leaver) => leaver.host.name === host);
  const containerd = planContainerd(hosts, spec.versions)
    .filter((step) => prune || !isDisruptive(step) || !hasPods(step))
    .map((step) => (isDisruptive(step) ? placeAfter(step, [retirementId(step.host)]) : step));
  const onEtcd = [...kubernetesSteps, ...(k3s ? planK3s(k3s) : [])].map((step) =>
    isDisruptive(step) ? placeAfter(step, [...etcdRestarts, ...ofEtcd.healthy]) : step,
  );
  // An API server is told of no member that is not there, and loses none before it has been told of the others.
  const joins = etcd.rosters.flatMap(joinStepIds);
  const isClient = ({ service }: ClusterStep): boolean =>
    service === "control-plane" || service === k3s?.review.servers[0]?.unit;
  const work = withLeavers(observation, [
    ...hosts.flatMap(planSystem),
    ...markApiOutages(observation, etcdSteps),
    ...containerd.filter((step) => !isDisruptive(step)),
    ...inSequence(containerd.filter(isDisruptive)).map((step) =>
      placeAfter(step, [...etcdRestarts, ...ofEtcd.healthy]),
    ),
    ...onEtcd.map((step) => (isClient(step) ? needing(step, joins) : step)),
    ...departures.map((step) =>
      placeAfter(needing(step, idsOf(onEtcd.filter(isClient))), [
        ...idsOf(etcdSteps),
        ...idsOf(onEtcd.filter(precedesDepartures)),
      ]),
    ),
  ]);
  // A host learns whose it is before anything else on it changes, so that `reset` can always undo a run.
  const recorded = withSnapshots(observation, withStackedDepartures(observation, work)).map((step) =>
    placeAfter(step, [recordStepId(step.host)]),
  );
  // A restore, or the loss of all servers, ends a rotation too.
  const resumptions = k3s && !k3s.review.rotation ? planBackupResumption(hosts) : [];
  const all = [
    ...planRecords(observation),
    ...withVirtualIp(observation, recorded),
    ...planRevived(hosts, idsOf(work)),
    ...resumptions,
  ];
  const steps = limitSteps(orderSteps([...all, ...planBackupTimers(observation, all)]), (host) => chosen.has(host));

  const isNew = witnessesOf(kubernetes ? kubernetesPart : k3s ? k3sPart : unitNames.main, hosts).length === 0;
  const notes = isNew && spec.lacks.length > 0 ? [`The new cluster will lack ${spec.lacks.join("; ")}.`] : [];
  const isUnsaved = spec.k3s?.datastore.kind === "outside" && steps.some(isDisruptive);
  const unsaved = isUnsaved ? ["The outside datastore gets no snapshot from kubekeel: back it up first."] : [];
  const warnings = [
    ...etcd.rosters.flatMap((roster) => warnOfStrays(roster, prune)),
    ...(kubernetes ? warnOfStrayNodes(straysOf({ ...kubernetes, leavers }), prune) : []),
    ...(k3s ? warnOfK3s(k3s) : []),
    ...warnOfLeavers(observation),
    ...(kubernetes ? warnOfHeldAddons({ ...kubernetes, chosen }) : []),
  ];
  return {
    steps,
    notes: [
      ...notes,
      ...noteCompanions(observation),
      ...noteRenewal(observation),
      ...noteUnfinished(observation),
      ...unsaved,
    ],
    warnings,
  };
}

/** Not what waits for a leaver's host to be cleaned, which in turn waits for its member to leave. */
function precedesDepartures(step: ClusterStep): boolean {
  return step.impact === "restart" || step.id.startsWith("addon-") || step.id.startsWith("retire-");
}

function isDisruptive({ impact }: ClusterStep): boolean {
  return impact !== "none";
}

/** The main cluster is saved before any disruptive step, and the one for events before its own restarts. */
function withSnapshots(observation: Observation, steps: readonly ClusterStep[]): readonly ClusterStep[] {
  const { etcd, chosen } = observation;
  const k3s = k3sSituationOf(observation);
  const embedded = k3s?.health.roster ? [k3s.health.roster] : [];
  // A join disturbs nobody, but it changes what the quorum is.
  const joins = [...etcd.rosters, ...embedded].flatMap(joinStepIds);
  // With etcd apart from them, API servers whose certificates have expired are no bar to a snapshot.
  const clients = ["control-plane", k3s?.ownEtcd && k3s.review.servers[0]?.unit];
  const isRisky = (step: ClusterStep): boolean =>
    isDisruptive(step) || joins.includes(step.id) || (clients.includes(step.service) && step.outage === true);
  const risky = steps.filter((step) => isRisky(step) && (step.clusterWide || chosen.has(step.host)));
  const ofEtcd = etcd.rosters
    .filter(({ cluster: { name, unit } }) => risky.some(({ service }) => name === "main" || service === unit))
    .flatMap((roster) => planSnapshot(roster, observation.clusterId));
  const snapshots = [...ofEtcd, ...(k3s && risky.length > 0 ? planK3sSnapshot(k3s) : [])];
  return [...snapshots, ...steps.map((step) => (isRisky(step) ? placeAfter(step, idsOf(snapshots)) : step))];
}

function nodeLeavers({ leavers, hosts }: Observation): readonly NodeLeaver[] {
  return leavers.flatMap(({ host, facts, node }) => {
    const spec = hosts.find(({ name }) => name === host)?.spec;
    return node ? [{ host: { name: host, facts, spec }, node, lastStep: releaseStepId(host) }] : [];
  });
}

import type { HostAction } from "../engine/host-actions.ts";
import type { ObservedHost } from "../engine/observed-host.ts";
import { architectureOf, installStepId, planInstall } from "../engine/program-review.ts";
import { idsOf, type Step, stepId } from "../engine/step.ts";
import { describeChanges } from "../engine/wanted-files.ts";
import { refuseIfAny } from "../errors.ts";
import { isKnown } from "../pki/material.ts";
import type { ClusterSpec } from "../spec/cluster.ts";
import type { EtcdAction } from "./actions.ts";
import { isLeader } from "./health.ts";
import { snapshotDir } from "./layout.ts";
import { planMembers } from "./plan-members.ts";
import type { EtcdCluster, EtcdHealth, EtcdReview, Member } from "./review.ts";
import { checkMembership } from "./safety.ts";
import { certificatesStepId, healthyStepIds } from "./step-ids.ts";

export type EtcdStep = Step<HostAction | EtcdAction>;

export interface EtcdSituation {
  readonly spec: ClusterSpec;
  readonly clusterId: string;
  readonly hosts: readonly ObservedHost[];
  /** The hosts within `--limit`. */
  readonly chosen: ReadonlySet<string>;
  readonly review: EtcdReview;
  readonly health: EtcdHealth;
}

export function planEtcd(situation: EtcdSituation): readonly EtcdStep[] {
  const { spec, hosts, review, health } = situation;
  refuseIfAny(review.clusters.flatMap((cluster) => checkMembership(cluster, health)));
  const memberHosts = hosts.filter(({ layout }) => layout.members.length > 0);
  return [
    ...planCertificates(review, memberHosts),
    ...memberHosts.flatMap((host) => {
      const archiveFolder = `etcd-v${spec.versions.etcd}-linux-${architectureOf(host)}`;
      return planInstall(host, "etcd", [{ program: "etcd", folder: host.layout.binDir, archiveFolder }], spec.versions);
    }),
    ...review.clusters.flatMap((cluster) => planMembers(cluster, situation)),
  ];
}

function planCertificates({ certificates }: EtcdReview, memberHosts: readonly ObservedHost[]): readonly EtcdStep[] {
  const steps = [...certificates.reviews]
    .filter(([, { changes }]) => changes.length > 0)
    .map(
      ([host, { changes, actions }]): EtcdStep => ({
        id: certificatesStepId(host),
        host,
        service: "etcd",
        summary: "write etcd's certificates",
        reason: describeChanges(changes),
        impact: "none",
        changes,
        actions,
      }),
    );
  if (isKnown(certificates.authority.certificate)) return steps;

  // A new CA's key must be safe on the members before any client holds a certificate from it.
  const keyHolders = idsOf(steps.filter(({ host }) => memberHosts.some(({ name }) => name === host)));
  return steps.map((step) => (keyHolders.includes(step.id) ? step : { ...step, needs: keyHolders }));
}

/** From a follower if one is healthy, to spare the leader's disk. */
export function planSnapshot(cluster: EtcdCluster, { clusterId, health }: EtcdSituation): readonly EtcdStep[] {
  const rank = (member: Member): number => {
    const seen = health.get(member) ?? {};
    return seen.fault ? 2 : Number(isLeader(seen));
  };
  const [source] = cluster.members.toSorted((a, b) => rank(a) - rank(b));
  if (!source || cluster.witnesses.length === 0) return [];
  const { host, layout } = source;
  return [
    {
      id: stepId(`snapshot-${cluster.unit}`, host.name),
      host: host.name,
      service: cluster.unit,
      summary: `save a verified snapshot of ${cluster.unit} in ${snapshotDir}`,
      reason: "restarts follow",
      impact: "none",
      clusterWide: true,
      after: [certificatesStepId(host.name), installStepId("etcd", host.name), ...healthyStepIds(cluster)],
      actions: [{ type: "snapshot", request: { member: layout, binDir: host.layout.binDir, clusterId } }],
    },
  ];
}

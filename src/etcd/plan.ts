import type { HostAction } from "../engine/host-actions.ts";
import type { ObservedHost } from "../engine/observed-host.ts";
import { installStepId } from "../engine/program-review.ts";
import { idsOf, type Step, stepId } from "../engine/step.ts";
import { describeChanges } from "../engine/wanted-files.ts";
import { refuseIfAny } from "../errors.ts";
import { isKnown } from "../pki/material.ts";
import type { ClusterSpec } from "../spec/cluster.ts";
import type { EtcdAction } from "./actions.ts";
import { isLeader, type MemberHealth } from "./health.ts";
import { programDirOf, snapshotDir } from "./layout.ts";
import { checkRoster } from "./membership/checks.ts";
import { planMembership } from "./membership/plan.ts";
import type { Roster } from "./membership/roster.ts";
import { planMembers } from "./plan-members.ts";
import { planPrograms } from "./plan-programs.ts";
import { planSpaceAlarm } from "./plan-space.ts";
import type { EtcdReview } from "./review.ts";
import { certificatesStepId } from "./step-ids.ts";
import { asStored, checkMoves } from "./store.ts";
import { checkEtcdPath, versionsOf } from "./upgrade-path.ts";

export type EtcdStep = Step<HostAction | EtcdAction>;

export interface EtcdSituation {
  readonly spec: ClusterSpec;
  readonly clusterId: string;
  readonly hosts: readonly ObservedHost[];
  /** The hosts within `--limit`. */
  readonly chosen: ReadonlySet<string>;
  readonly review: EtcdReview;
  readonly rosters: readonly Roster[];
  readonly prune: boolean;
}

export interface EtcdPlan {
  readonly steps: readonly EtcdStep[];
  /** The removals of healthy members. They are to follow all that tells etcd's clients of the members that stay. */
  readonly departures: readonly EtcdStep[];
}

export function planEtcd(situation: EtcdSituation): EtcdPlan {
  const { spec, hosts, review, rosters, prune } = situation;
  refuseIfAny(rosters.flatMap((roster) => checkRoster(roster, { prune, servesApi: spec.distribution !== "etcd" })));
  refuseIfAny([
    ...rosters.flatMap((roster) => checkEtcdPath(spec.versions.etcd, versionsOf(roster))),
    ...hosts.flatMap((host) => checkMoves(host, host.layout.members)),
  ]);
  const changes = rosters.map((roster) => planMembership(roster, situation));
  const memberHosts = hosts.filter(({ layout }) => layout.members.length > 0);
  const ofMembers = [
    ...rosters.flatMap((roster) => planMembers(roster, situation)),
    ...changes.flatMap((change) => change.steps),
  ];
  const steps = [
    ...planCertificates(
      review,
      memberHosts,
      rosters.some(({ hasQuorum }) => !hasQuorum),
    ),
    ...memberHosts.flatMap((host) => planPrograms(host, spec.versions, ofMembers)),
    ...ofMembers,
    ...planOldNames(review),
    ...rosters.flatMap((roster) => planSpaceAlarm(roster, situation.chosen)),
  ];
  return { steps, departures: changes.flatMap(({ departures }) => departures) };
}

export function planCertificates(
  { certificates }: EtcdReview,
  memberHosts: readonly ObservedHost[],
  isDown = false,
): readonly EtcdStep[] {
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
        outage: isDown && certificates.expired.includes(host),
        changes,
        actions,
      }),
    );
  if (isKnown(certificates.authority.certificate)) return steps;

  // A new CA's key must be safe on the members before any client holds a certificate from it.
  const keyHolders = idsOf(steps.filter(({ host }) => memberHosts.some(({ name }) => name === host)));
  return steps.map((step) => (keyHolders.includes(step.id) ? step : { ...step, needs: keyHolders }));
}

/** Restarts of both clusters come first: their members share the certificate. */
function planOldNames({ certificates, clusters }: EtcdReview): readonly EtcdStep[] {
  return [...certificates.afterRestarts].map(([host, { changes, actions }]) => ({
    id: stepId("etcd-old-names", host),
    host,
    service: "etcd",
    summary: "drop the names that the member no longer uses from its certificate",
    reason: "it needs them until it has restarted",
    impact: "none",
    needs: [
      certificatesStepId(host),
      ...clusters.flatMap(({ unit }) =>
        ["await", "restart", "mend", "join"].map((verb) => stepId(`${verb}-${unit}`, host)),
      ),
    ],
    changes,
    actions,
  }));
}

/** From a follower if one is healthy, to spare the leader's disk. It waits for no other member: one may be dead. */
export function planSnapshot(roster: Roster, clusterId: string): readonly EtcdStep[] {
  const { cluster, isFounding, seated, strays } = roster;
  const holders = [
    ...seated.filter(({ member, entry }) => member.hasData && !entry?.isLearner),
    ...strays.flatMap(({ former, health }) => (former?.hasData ? [{ member: former, health }] : [])),
  ];
  const rank = (health: MemberHealth): number => (health.fault ? 2 : Number(isLeader(health)));
  const [source] = holders.toSorted((a, b) => rank(a.health) - rank(b.health));
  if (!source || isFounding) return [];
  const { host, layout } = source.member;
  const own = [`start-${cluster.unit}`, `await-${cluster.unit}`].map((subject) => stepId(subject, host.name));
  return [
    {
      id: stepId(`snapshot-${cluster.unit}`, host.name),
      host: host.name,
      service: cluster.unit,
      summary: `save a verified snapshot of ${cluster.unit} in ${snapshotDir}`,
      reason: "disruptive steps follow",
      impact: "none",
      clusterWide: true,
      after: [certificatesStepId(host.name), installStepId("etcd", host.name), ...own],
      actions: [
        { type: "snapshot", request: { member: asStored(host, layout), binDir: programDirOf(host.layout), clusterId } },
      ],
    },
  ];
}

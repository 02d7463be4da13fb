import { reviewService } from "../engine/legacy.ts";
import { isOwed } from "../engine/observed-host.ts";
import { reviewUnit, type UnitReview } from "../engine/unit-review.ts";
import { reviewFiles, type WantedFile } from "../engine/wanted-files.ts";
import { KubekeelError } from "../errors.ts";
import { markPath } from "../host/files.ts";
import { marks } from "../host/record.ts";
import type { MemberHealth } from "./health.ts";
import { bootstrapFile, lapsedTrust } from "./layout.ts";
import { bootstrapFlags, configuredUrls, initialCluster, joinFlags } from "./member-files.ts";
import { memberSetup } from "./member-setup.ts";
import { leaversOf, type Roster, type Seat } from "./membership/roster.ts";
import { addressIn, type Peers } from "./peers.ts";
import type { EtcdSituation } from "./plan.ts";
import type { Member } from "./review.ts";
import { planTurn, type Turn } from "./turn.ts";

/** A member that keeps its place: how it is, and what it needs. */
export interface Case extends Member {
  readonly seat: Seat;
  readonly peers: Peers;
  readonly health: MemberHealth;
  readonly unit?: UnitReview;
  readonly turn: Turn;
  readonly needs: readonly string[];
  /** Its own certificate is being mended, which may be all that ails it. */
  readonly getsCertificate: boolean;
  /** It runs with a CA that has expired. */
  readonly hasLapsed: boolean;
  /** Its cluster has never served, so there is no availability to guard. */
  readonly isFounding: boolean;
}

export function examine(seat: Seat, roster: Roster, situation: EtcdSituation): Case {
  const { member, health } = seat;
  const { host, layout } = member;
  const certificates = situation.review.certificates.reviews.get(host.name);
  const { files: own, unwanted, needs } = memberSetup(member, situation);
  const files = member.hasData
    ? reviewService(host, { service: layout.unit, wanted: own }, unwanted)
    : reviewFiles(host, [...firstStartFiles(member, roster, situation), ...own], unwanted);
  const unit = reviewUnit(host, layout.unit, files, certificates && [certificates]);
  const debt = lapsedTrust(layout.unit);
  const version = situation.spec.versions.etcd;
  return {
    ...member,
    seat,
    peers: roster.peers,
    health,
    needs,
    unit,
    turn: planTurn(member, { version, unit, isHealthy: !health.fault, peers: roster.peers.all }),
    getsCertificate: certificates?.changes.some(({ path }) => Object.values(layout.server).includes(path)) ?? false,
    hasLapsed: isOwed(host, debt) || (certificates?.owes.includes(debt) ?? false),
    isFounding: roster.isFounding,
  };
}

/** A founder that is late finds the cluster there, and asks its peers as a joiner does. */
function firstStartFiles({ layout }: Member, roster: Roster, { clusterId }: EtcdSituation): readonly WantedFile[] {
  const { cluster, listed } = roster;
  const file = { path: bootstrapFile(layout), kind: "secret", note: "removed once the cluster has formed" } as const;
  if (listed) return [{ ...file, content: joinFlags(layout, listed) }];
  const founders = cluster.members.map((one) => one.layout);
  return [
    { path: markPath(marks.founders(cluster.unit)), kind: "public", content: initialCluster(founders) },
    { ...file, content: bootstrapFlags(founders, `${cluster.unit}-${clusterId}`) },
  ];
}

/**
 * A member that runs may well vote, even if it has no leader or gives its clients no answer. Silence counts as down
 * only where an unfinished run can explain it, and a fault only where the member listens at an address that is gone.
 */
export function isDown(one: Case): boolean {
  const { host, layout, unit, health, getsCertificate, isFounding } = one;
  if (unit?.need !== "restart") return unit?.need === "start";
  if (isStranded(one) || (one.hasLapsed && health.fault)) return true;
  return !health.status && !getsCertificate && (isFounding || isOwed(host, layout.unit));
}

/** Its new certificate lets it dial its peers, and that has not helped: the leader's address is gone too. */
export function isStranded(one: Case): boolean {
  if (one.layout.inherited?.origin) return false;
  const address = addressIn(configuredUrls(one).listenUrls);
  const isGone = address !== "" && !one.host.facts.addresses.some((own) => own.address === address);
  return isGone && one.health.status?.leader === "0" && !one.getsCertificate;
}

/** The only member to restart need not be healthy first, if the fault is its own: its restart may be the cure. */
export function isCurable(one: Case, stale: readonly Case[], { hasQuorum, peers }: Roster): boolean {
  const isOwnFault = one.health.fault !== undefined && !isLearning(one) && (hasQuorum || peers.all.length < 3);
  return isOwnFault && stale.length === 1 && stale[0] === one && !one.getsCertificate;
}

export function isLearning({ seat }: Case): boolean {
  return seat.entry?.isLearner ?? false;
}

export function hasBootstrapFlags({ host, layout }: Case): boolean {
  return host.files.has(bootstrapFile(layout));
}

export function refuseIfDegraded(roster: Roster, cases: readonly Case[], stale: readonly Case[], prune: boolean): void {
  const { unit } = roster.cluster;
  const leavers = leaversOf(roster, prune);
  const dead = roster.strays.find(
    (stray) => stray.health.fault && !stray.entry?.isLearner && !stray.former?.hasData && !leavers.includes(stray),
  );
  if (dead && roster.hasQuorum && stale.length > 0) {
    throw new KubekeelError({
      code: "etcd-degraded",
      cause: `${dead.name} has left the inventory and is down, but still counts as a member of ${unit}, so restarting another would risk quorum`,
      fix: "apply with --prune, which removes it first",
    });
  }

  // Without a quorum every member looks ill, and those that are started may be all that is missing.
  const isRevived = !roster.hasQuorum && (cases.some(isDown) || roster.strays.some(({ former }) => former?.hasData));
  if (isRevived || cases.some((one) => one.getsCertificate && one.health.fault)) return;
  const blocksRestart = (one: Case): boolean => stale.some((other) => other !== one);
  const ailing = cases
    .filter((one) => one.health.fault && !isLearning(one) && !isDown(one))
    .find((one) => blocksRestart(one) || (roster.joiners.length > 0 && !isCurable(one, stale, roster)));
  if (!ailing) return;
  const change = blocksRestart(ailing) ? "restarting" : "adding";
  throw new KubekeelError({
    code: "etcd-degraded",
    host: ailing.host.name,
    cause: `this member of ${unit} is unhealthy (${ailing.health.fault}), so ${change} another would risk quorum`,
    fix: `mend it first (\`journalctl -u ${unit}\` there may say how), then apply again`,
  });
}

import { planFormed } from "../engine/formed.ts";
import { isOwed } from "../engine/observed-host.ts";
import { idsOf, inSequence, placeAfter, stepId } from "../engine/step.ts";
import { reviewUnit, settling, type UnitReview } from "../engine/unit-review.ts";
import { reviewFiles, type WantedFile } from "../engine/wanted-files.ts";
import { KubekeelError } from "../errors.ts";
import { markPath } from "../host/files.ts";
import { marks } from "../host/record.ts";
import { isLeader, type MemberHealth } from "./health.ts";
import { bootstrapFile, peerUrl } from "./layout.ts";
import { bootstrapFlags, configuredUrls, initialCluster, joinFlags } from "./member-files.ts";
import { memberSetup } from "./member-setup.ts";
import { expulsionStepIds } from "./membership/plan.ts";
import { isMoving, leaversOf, type Roster, type Seat } from "./membership/roster.ts";
import { addressIn, type Peer, type Peers, votersOf } from "./peers.ts";
import type { EtcdSituation, EtcdStep } from "./plan.ts";
import type { Member } from "./review.ts";
import {
  awaitStepId,
  awaitStepIds,
  certificatesStepId,
  cureStepId,
  healthyStepIds,
  supplyStepIds,
} from "./step-ids.ts";
import { planTurn, type Turn } from "./turn.ts";

interface Case extends Member {
  readonly seat: Seat;
  readonly peers: Peers;
  readonly health: MemberHealth;
  readonly unit?: UnitReview;
  readonly turn: Turn;
  readonly needs: readonly string[];
  /** Its own certificate is being mended, which may be all that ails it. */
  readonly getsCertificate: boolean;
  /** Its cluster has never served, so there is no availability to guard. */
  readonly isFounding: boolean;
}

/**
 * For the members that keep their place. First those that are down start together, then all must be healthy, the
 * joiners too, and only then do the others restart.
 */
export function planMembers(roster: Roster, situation: EtcdSituation): readonly EtcdStep[] {
  const { cluster, joiners } = roster;
  const cases = roster.seated.map((seat) => examine(seat, roster, situation));
  const down = cases.filter(isDown);
  const stale = cases.filter((one) => one.unit?.need === "restart" && !isDown(one));
  refuseIfDegraded(roster, cases, stale, situation.prune);

  const starts = down.map(planStart);
  const repairs = [...idsOf(starts), ...cases.map(({ host }) => certificatesStepId(host.name))];
  const isNew = cluster.witnesses.length === 0;
  // A joiner asks its peers at their listed addresses, so a lone member that moves goes first too.
  const cure = stale.find(
    (one) => isCurable(one, stale, roster) || (votersOf(roster.listed ?? []).length === 1 && isMoving(one.seat)),
  );
  const owesAddress = (one: Case): boolean => isMoving(one.seat) && !stale.includes(one);
  const waits = cases
    .filter((one) => isNew || hasBootstrapFlags(one) || owesAddress(one) || (one.health.fault && one !== cure))
    .map((one) => planWait(one, roster, repairs, owesAddress(one)));
  const [first] = cases;
  const inOrder = stale.toSorted((a, b) => Number(isLeader(a.health)) - Number(isLeader(b.health)));
  const joining = joiners.filter(({ member }) => situation.chosen.has(member.host.name));
  const voters = cases.length + joining.length + roster.strays.filter(({ health }) => !health.fault).length;
  const expulsions = expulsionStepIds(roster, situation.prune);
  // Nothing stops until every host has what it needs.
  const supplies = cluster.members.flatMap(({ host }) => supplyStepIds(host.name));
  const restarts = inOrder.map((one) => {
    const step = placeAfter({ ...planRestart(one, inOrder), outage: voters < 3 }, [...expulsions, ...supplies]);
    if (one !== cure || joiners.length === 0) return placeAfter(step, healthyStepIds(cluster));
    const early = { id: cureStepId(cluster.unit, one.host.name), outage: voters - joining.length < 3 };
    return placeAfter({ ...step, ...early }, awaitStepIds(cluster));
  });
  return [
    ...cases.filter((one) => one.unit?.need === "update").map(planUpdate),
    ...starts,
    ...waits,
    ...(isNew && first ? [planFormed(cluster.unit, first.host.name, [...situation.chosen], idsOf(waits))] : []),
    ...inSequence(restarts),
  ];
}

function examine(seat: Seat, roster: Roster, situation: EtcdSituation): Case {
  const { member, health } = seat;
  const { host, layout } = member;
  const certificates = situation.review.certificates.reviews.get(host.name);
  const { files: own, unwanted, needs } = memberSetup(member, situation);
  const files = reviewFiles(
    host,
    [...(member.hasData ? [] : firstStartFiles(member, roster, situation)), ...own],
    unwanted,
  );
  const unit = reviewUnit(host, layout.unit, files, certificates && [certificates]);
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
function isDown(one: Case): boolean {
  const { host, layout, unit, health, getsCertificate, isFounding } = one;
  if (unit?.need !== "restart") return unit?.need === "start";
  if (isStranded(one)) return true;
  return !health.status && !getsCertificate && (isFounding || isOwed(host, layout.unit));
}

/** Its new certificate lets it dial its peers, and that has not helped: the leader's address is gone too. */
function isStranded(one: Case): boolean {
  const address = addressIn(configuredUrls(one).listenUrls);
  const isGone = address !== "" && !one.host.facts.addresses.some((own) => own.address === address);
  return isGone && one.health.status?.leader === "0" && !one.getsCertificate;
}

/** The only member to restart need not be healthy first, if the fault is its own: its restart may be the cure. */
function isCurable(one: Case, stale: readonly Case[], { hasQuorum, peers }: Roster): boolean {
  const isOwnFault = one.health.fault !== undefined && !isLearning(one) && (hasQuorum || peers.all.length < 3);
  return isOwnFault && stale.length === 1 && stale[0] === one && !one.getsCertificate;
}

function isLearning({ seat }: Case): boolean {
  return seat.entry?.isLearner ?? false;
}

function hasBootstrapFlags({ host, layout }: Case): boolean {
  return host.files.has(bootstrapFile(layout));
}

function refuseIfDegraded(roster: Roster, cases: readonly Case[], stale: readonly Case[], prune: boolean): void {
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

function about({ host, layout, unit, turn, needs }: Case, verb: string): Omit<EtcdStep, "actions"> {
  return {
    id: stepId(`${verb}-${layout.unit}`, host.name),
    host: host.name,
    service: layout.unit,
    summary: `${verb} ${layout.unit}`,
    reason: turn.news ?? unit?.reason ?? "",
    impact: "none",
    changes: unit?.changes,
    needs,
  };
}

function planUpdate(one: Case): EtcdStep {
  return { ...about(one, "update"), actions: [...(one.unit?.prepare ?? []), ...(one.unit?.act ?? [])] };
}

function planStart(one: Case): EtcdStep {
  const { seat, peers, hasData, unit, isFounding } = one;
  // It may have come up by itself since it was observed, and then a restart would disturb a voter.
  const restarts = hasData && unit?.act.some(({ type }) => type === "restart-unit");
  const unlessDown = isFounding || unit?.need === "start" || isStranded(one);
  const guard = { type: "check-quorum", peers, member: seat.peer, unlessDown } as const;
  return {
    ...about(one, "start"),
    actions: [...(restarts ? [guard] : []), ...one.turn.change],
  };
}

/** Once it runs at its new address, and before it is waited for: one that is behind gets its snapshot only there. */
function readdressing({ seat, peers, layout }: Case): EtcdStep["actions"][number] {
  return { type: "readdress-member", peers, member: seat.peer, peerUrl: peerUrl(layout) };
}

function planWait(one: Case, roster: Roster, repairs: readonly string[], owesAddress: boolean): EtcdStep {
  const { host, layout, endpoint, health, hasData, seat, peers } = one;
  // While the cluster is down, nothing tells a learner from a voter, or at which address a member is listed.
  const isUnknown = !roster.listed && !roster.isFounding;
  const mayBeLearner = isLearning(one) || isUnknown;
  const checks: EtcdStep["actions"] = [
    ...(mayBeLearner ? [{ type: "promote-learner", peers, member: seat.peer } as const] : []),
    { type: "await-member", unit: layout.unit, member: endpoint },
  ];
  // An earlier run was cut short in its turn, which now ends as it would have. The rest may need it for a quorum.
  const { guard, recovery } = one.turn;
  const resumes = isDown(one) && guard.length > 0;
  const dropsFlags = !hasData || hasBootstrapFlags(one);
  const usual = owesAddress ? "its peers have its old address" : "its cluster is new";
  return {
    id: awaitStepId(layout.unit, host.name),
    host: host.name,
    service: layout.unit,
    summary: isLearning(one) ? `promote the learner of ${layout.unit}` : `wait until ${layout.unit} is healthy`,
    reason: dropsFlags && !isLearning(one) ? usual : (health.fault ?? usual),
    impact: "none",
    // A new cluster cannot form without all its members; an old one may do without a host that --limit leaves out.
    ...(dropsFlags ? { needs: repairs } : { after: repairs }),
    actions: [
      ...(resumes ? [...guard, ...recovery] : []),
      ...(owesAddress || (isUnknown && !isMoving(seat)) ? [readdressing(one)] : []),
      ...(isDown(one) && !resumes ? settling(layout.unit, ...checks) : checks),
      ...(dropsFlags ? [{ type: "write-files", files: [], remove: [bootstrapFile(layout)] } as const] : []),
    ],
  };
}

function planRestart(one: Case, order: readonly Case[]): EtcdStep {
  const { turn, seat } = one;
  // The lead goes to a member that has had its turn, or needs none, so that it moves only once.
  const turnOf = (peer: Peer): number => order.findIndex((other) => other.seat.peer === peer);
  const peers = { ...one.peers, all: one.peers.all.toSorted((a, b) => turnOf(a) - turnOf(b)) };
  const among = { peers, member: seat.peer };
  return {
    ...about(one, "restart"),
    impact: "restart",
    actions: [
      { type: "check-quorum", ...among },
      { type: "hand-over", ...among },
      ...turn.guard,
      ...turn.change,
      ...(isMoving(seat) ? [readdressing(one)] : []),
      ...turn.recovery,
    ],
  };
}

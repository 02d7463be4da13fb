import { planFormed } from "../engine/formed.ts";
import { idsOf, inSequence, placeAfter, stepId } from "../engine/step.ts";
import { settling } from "../engine/unit-review.ts";
import { isLeader } from "./health.ts";
import { bootstrapFile, lapsedTrust, peerUrl, unitNames } from "./layout.ts";
import {
  type Case,
  examine,
  hasBootstrapFlags,
  isCurable,
  isDown,
  isLearning,
  isStranded,
  refuseIfDegraded,
} from "./member-case.ts";
import { expulsionStepIds } from "./membership/plan.ts";
import { isMoving, type Roster } from "./membership/roster.ts";
import { type Peer, votersOf } from "./peers.ts";
import type { EtcdSituation, EtcdStep } from "./plan.ts";
import {
  awaitStepId,
  awaitStepIds,
  certificatesStepId,
  cureStepId,
  healthyStepIds,
  supplyStepIds,
} from "./step-ids.ts";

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

function about({ host, layout, unit, turn, needs }: Case, verb: string): Omit<EtcdStep, "actions"> {
  return {
    id: stepId(`${verb}-${unitNames[layout.cluster]}`, host.name),
    host: host.name,
    service: unitNames[layout.cluster],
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
  const unlessDown = isFounding || unit?.need === "start" || isStranded(one) || one.hasLapsed;
  const guard = { type: "check-quorum", peers, member: seat.peer, unlessDown } as const;
  return {
    ...about(one, "start"),
    actions: [...(restarts ? [guard] : []), ...one.turn.change, ...trusting(one)],
  };
}

function trusting({ hasLapsed, layout }: Case): EtcdStep["actions"] {
  return hasLapsed ? [{ type: "settle", services: [lapsedTrust(layout.unit)] }] : [];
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
    id: awaitStepId(roster.cluster.unit, host.name),
    host: host.name,
    service: roster.cluster.unit,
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
      ...trusting(one),
      ...(isMoving(seat) ? [readdressing(one)] : []),
      ...turn.recovery,
    ],
  };
}

import { isLegacyEtcd } from "../../artifacts/versions.ts";
import { idsOf, inSequence, placeAfter, stepId } from "../../engine/step.ts";
import { reviewFiles } from "../../engine/wanted-files.ts";
import { foundSetup } from "../found-setup.ts";
import { isLeader } from "../health.ts";
import { bootstrapFile } from "../layout.ts";
import { memberSetup } from "../member-setup.ts";
import { addressIn } from "../peers.ts";
import type { EtcdSituation, EtcdStep } from "../plan.ts";
import { awaitStepIds, cureStepId, expelStepId, joinStepId } from "../step-ids.ts";
import { isDown, leaversOf, type Roster, type Seat, type Stray } from "./roster.ts";

export interface MembershipPlan {
  /** The dead go out, and then the new come in, one at a time. */
  readonly steps: readonly EtcdStep[];
  /** The living leave last, and only once their clients know the others. The caller sees to that. */
  readonly departures: readonly EtcdStep[];
}

export function planMembership(roster: Roster, situation: EtcdSituation): MembershipPlan {
  const { cluster, joiners, seated } = roster;
  const leavers = leaversOf(roster, situation.prune);
  const expulsions = planExpulsions(roster, situation.prune);
  const ready = [
    ...idsOf(expulsions),
    ...awaitStepIds(cluster),
    ...seated.map(({ member }) => cureStepId(cluster.unit, member.host.name)),
  ];
  return {
    steps: [
      ...roster.strays.flatMap((stray) =>
        leavers.includes(stray) && isDead(roster, stray) ? [] : planRevival(roster, stray),
      ),
      ...expulsions,
      ...inSequence(joiners.map((seat) => placeAfter(planJoin(roster, seat, situation), ready))),
    ],
    departures: planLeaving(roster, situation.prune).living,
  };
}

/** The removal of the members that the inventory lacks. */
export function planLeaving(roster: Roster, prune: boolean): Record<"dead" | "living", readonly EtcdStep[]> {
  const leavers = leaversOf(roster, prune);
  const dead = leavers
    .filter((stray) => goesFirst(roster, stray))
    .map((stray) => planDeparture(roster, stray, isDead(roster, stray)));
  const living = leavers
    .filter((stray) => !goesFirst(roster, stray))
    .toSorted((a, b) => Number(isLeader(a.health)) - Number(isLeader(b.health)))
    .map((stray) => ({ ...planDeparture(roster, stray, false), needs: joinStepIds(roster) }));
  return { dead, living: inSequence(living) };
}

/** Without a quorum all look ill, and a former member that has its data is about to be started. */
function isDead({ hasQuorum }: Roster, stray: Stray): boolean {
  return hasQuorum ? isDown(stray) : !stray.health.status && !stray.former?.hasData;
}

function goesFirst(roster: Roster, stray: Stray): boolean {
  return isDead(roster, stray) || stray.entry?.isLearner === true;
}

function planExpulsions(roster: Roster, prune: boolean): readonly EtcdStep[] {
  return inSequence([
    ...planLeaving(roster, prune).dead,
    ...roster.joiners.filter(({ entry }) => entry ?? !roster.listed).map((seat) => planExpulsion(roster, seat)),
  ]);
}

export function expulsionStepIds(roster: Roster, prune: boolean): readonly string[] {
  return idsOf(planExpulsions(roster, prune));
}

export function joinStepIds({ cluster, joiners }: Roster): readonly string[] {
  return joiners.map(({ member }) => joinStepId(cluster.unit, member.host.name));
}

/** A member that the inventory has dropped still counts towards the quorum. */
function planRevival({ cluster: { unit } }: Roster, { former }: Stray): readonly EtcdStep[] {
  if (!former?.hasData || former.host.units.get(former.layout.unit)?.activity !== "stopped") return [];
  const host = former.host.name;
  const about = { id: stepId(`start-${unit}`, host), host, service: unit, summary: `start ${unit}` };
  const actions = (["start-unit", "await-unit"] as const).map((type) => ({ type, unit: former.layout.unit }));
  return [{ ...about, reason: "it is still a member", impact: "none", actions }];
}

function planExpulsion({ cluster: { unit }, peers }: Roster, { member, peer, entry, health }: Seat): EtcdStep {
  const host = member.host.name;
  const whyListed = entry?.isLearner ? "it is a learner that is stuck" : "it was added and never started";
  const whyStarted = member.hasData ? "its data is that of another member" : "its data is gone";
  const reason = entry && (entry.isLearner || entry.name === "" ? whyListed : whyStarted);
  return {
    id: expelStepId(unit, host),
    host,
    service: unit,
    summary: `remove the old member from ${unit}`,
    reason: reason ?? "only if there is one: no member answers yet",
    impact: "destructive",
    actions: [{ type: "expel-member", peers, peerUrls: peer.peerUrls, isBroken: health.fault !== undefined }],
  };
}

function planDeparture({ cluster, peers }: Roster, stray: Stray, isBroken: boolean): EtcdStep {
  const { name, peerUrls, former, entry } = stray;
  const [through] = [...cluster.members, ...cluster.formers];
  const state = entry?.name === "" ? "it never started" : isBroken ? "it is down" : undefined;
  return {
    id: expelStepId(cluster.unit, former?.host.name ?? addressIn(peerUrls)),
    host: (former ?? through)?.host.name ?? name,
    service: cluster.unit,
    summary: `remove ${name} from ${cluster.unit}`,
    reason: state ? `the inventory lacks it, and ${state}` : "the inventory lacks it",
    impact: "destructive",
    clusterWide: !former,
    actions: [{ type: "expel-member", peers, peerUrls, isBroken }],
  };
}

/** One step, so that no other member's turn falls between the learner's start and its promotion. */
function planJoin(
  { cluster: { unit }, peers, seated, strays }: Roster,
  seat: Seat,
  situation: EtcdSituation,
): EtcdStep {
  const { member, peer, entry } = seat;
  const { host, layout, hasData } = member;
  const { files, unwanted, needs } = memberSetup(member, situation);
  const { changes, actions: prepare } = reviewFiles(host, files, unwanted);
  const aside = { path: `${layout.dataDir}/member`, kind: "update", note: "moved aside, and kept" } as const;
  const hasLearners = ![...seated, ...strays].some(({ member, health }: Partial<Seat>) =>
    isLegacyEtcd(health?.status?.version ?? (member && foundSetup(member.host, member.layout).version) ?? ""),
  );
  return {
    id: joinStepId(unit, host.name),
    host: host.name,
    service: unit,
    summary: hasLearners
      ? `join ${unit} as a learner, and vote once caught up`
      : `join ${unit} as a voter, since it is too old for learners`,
    ...(!hasLearners && seated.length < 2 && { outage: true }),
    reason: entry ? "it takes the old member's place" : hasData ? "it was removed from the cluster" : "it is new",
    impact: "none",
    needs: [...needs, expelStepId(unit, host.name)],
    changes: [...(hasData ? [aside] : []), ...changes],
    actions: [
      { type: "set-data-aside", layout },
      ...prepare,
      { type: hasLearners ? "add-learner" : "add-voter", peers, layout },
      { type: "restart-unit", unit: layout.unit },
      { type: "watch-member", unit: layout.unit, member: peer, isJoining: true },
      { type: "settle", services: [layout.unit] },
      { type: "write-files", files: [], remove: [bootstrapFile(layout)] },
      { type: "promote-learner", peers, member: peer },
      { type: "await-member", unit: layout.unit, member: peer },
    ],
  };
}

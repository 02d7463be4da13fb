import type { ListedMember } from "../client.ts";
import type { MemberHealth } from "../health.ts";
import { peerUrl } from "../layout.ts";
import { configuredUrls } from "../member-files.ts";
import { isListedAs, nameOf, type Peer, type Peers } from "../peers.ts";
import type { EtcdCluster, Member } from "../review.ts";

/** A member of the inventory's, beside the entry that the cluster has for it. */
export interface Seat {
  readonly member: Member;
  readonly peer: Peer;
  readonly health: MemberHealth;
  readonly entry?: ListedMember;
}

/** A member of the cluster's that the inventory lacks. */
export interface Stray {
  readonly name: string;
  readonly peerUrls: readonly string[];
  readonly health: MemberHealth;
  /** Absent while no member gives a list. */
  readonly entry?: ListedMember;
  readonly peer?: Peer;
  /** Set if its host is still in the inventory, in another role. */
  readonly former?: Member;
}

/** What the members say, laid over what the inventory wants. */
export interface Roster {
  readonly cluster: EtcdCluster;
  /** It has never served, so there is no availability to guard. */
  readonly isFounding: boolean;
  readonly hasQuorum: boolean;
  /** Current if there is a quorum; otherwise one member's last view, if any answers. */
  readonly listed?: readonly ListedMember[];
  /** They keep the place that they have. */
  readonly seated: readonly Seat[];
  /** They join as learners. An `entry` of theirs is that of a member which is no more, and goes first. */
  readonly joiners: readonly Seat[];
  readonly strays: readonly Stray[];
  readonly peers: Peers;
}

export type HealthOf = ReadonlyMap<Member, MemberHealth>;

export interface Stranger {
  readonly peer: Peer;
  readonly health: MemberHealth;
}

/** `strangers` are the members on no host of the inventory's, by ID. */
export function drawRoster(
  cluster: EtcdCluster,
  healthOf: HealthOf,
  strangers: ReadonlyMap<string, Stranger> = new Map(),
): Roster {
  const known = [...cluster.members, ...cluster.formers];
  const answers = [
    ...known.map((member) => healthOf.get(member) ?? {}),
    ...[...strangers.values()].map(({ health }) => health),
  ];
  const current = answers.find(({ members, fault }) => members && !fault)?.members;
  const listed = current ?? answers.find(({ members }) => members)?.members;
  // A member answers its clients only once it has been part of a quorum.
  const isFounding = cluster.witnesses.length === 0 && !answers.some(({ status }) => status);
  const state = { cluster, isFounding, hasQuorum: current !== undefined, listed };

  const entries = matchEntries(known, healthOf, listed ?? []);
  const seatOf = (member: Member): Seat => {
    const entry = entries.get(member);
    const before = entry?.peerUrls ?? (!listed && member.hasData ? configuredUrls(member).peerUrls : []);
    const peer = { ...member.endpoint, peerUrls: [...new Set([peerUrl(member.layout), ...before])] };
    return { member, peer, entry, health: healthOf.get(member) ?? { fault: "it was not asked" } };
  };
  const seats = cluster.members.map(seatOf);
  const seated = seats.filter((seat) => keepsPlace(seat, state));
  const joiners = seats
    .filter((seat) => !seated.includes(seat))
    .map((seat) => ({ ...seat, peer: { ...seat.peer, isNew: true } }));

  const matched = new Set(entries.values());
  const strays: readonly Stray[] = [
    ...cluster.formers
      .map(seatOf)
      .filter(({ entry, member }) => entry ?? (!listed && member.hasData))
      .map(({ member, ...seat }) => ({
        ...seat,
        name: member.layout.name,
        peerUrls: seat.peer.peerUrls,
        former: member,
      })),
    ...(listed ?? [])
      .filter((entry) => !matched.has(entry))
      .map((entry) => {
        const { peer, health = { fault: "it is silent" } } = strangers.get(entry.id) ?? {};
        return { name: nameOf(entry), peerUrls: entry.peerUrls, entry, peer, health };
      }),
  ];
  const all = [...seated, ...joiners, ...strays].flatMap(({ peer }) => peer ?? []);
  return { ...state, seated, joiners, strays, peers: { unit: cluster.unit, all } };
}

/** The surest sign first. A name or an address may change, and a host with no data has only its address to go by. */
function matchEntries(
  members: readonly Member[],
  healthOf: HealthOf,
  listed: readonly ListedMember[],
): ReadonlyMap<Member, ListedMember> {
  const idOf = (member: Member): string | undefined => healthOf.get(member)?.status?.header.memberId;
  const signs: readonly ((member: Member, entry: ListedMember) => boolean)[] = [
    (member, { id }) => idOf(member) === id,
    (member, entry) => !idOf(member) && isListedAs(entry, configuredUrls(member)),
    (member, { name }) => !idOf(member) && member.hasData && name === member.layout.name,
    (member, entry) => isListedAs(entry, { peerUrls: [peerUrl(member.layout)] }),
  ];
  const entries = new Map<Member, ListedMember>();
  for (const fits of signs) {
    for (const member of members.filter((one) => !entries.has(one))) {
      const free = listed.filter((entry) => ![...entries.values()].includes(entry));
      const entry = free.find((one) => fits(member, one));
      if (entry) entries.set(member, entry);
    }
  }
  return entries;
}

function keepsPlace(
  { member, entry, health: { status } }: Seat,
  { cluster, isFounding, hasQuorum }: Pick<Roster, "cluster" | "isFounding" | "hasQuorum">,
): boolean {
  if (isFounding) return true;
  // A voter that never started has promised nothing. A young cluster still expects it, and one without quorum needs it.
  const isAwaited = entry?.name === "" && !entry.isLearner && (cluster.witnesses.length === 0 || !hasQuorum);
  if (isAwaited) return true;
  // A member that lost its log must never speak under its old ID: it would go back on its votes.
  if (!member.hasData) return false;
  if (!hasQuorum) return true;
  if (!entry || (status && status.header.memberId !== entry.id)) return false;
  if (!entry.isLearner) return entry.name !== "" || status !== undefined;
  return status !== undefined && status.leader !== "0" && !isMoving({ member, entry });
}

/** The cluster lists it at another address than the inventory does, or may do so. */
export function isMoving({ member, entry }: Pick<Seat, "member" | "entry">): boolean {
  const { peerUrls } = entry ?? configuredUrls(member);
  return member.hasData && peerUrls.length > 0 && peerUrls.join() !== peerUrl(member.layout);
}

export function isDown({ health, entry }: Pick<Stray, "health" | "entry">): boolean {
  return entry?.isLearner ? !health.status : health.fault !== undefined;
}

/** The strays that this run removes. A dead one needs no `--prune` if it never voted, or has a successor of its name. */
export function leaversOf({ strays, joiners }: Roster, prune: boolean): readonly Stray[] {
  const isLeftOver = ({ entry }: Stray): boolean =>
    entry !== undefined &&
    (entry.isLearner || entry.name === "" || joiners.some(({ member }) => member.layout.name === entry.name));
  return strays.filter((stray) => prune || (isDown(stray) && isLeftOver(stray)));
}

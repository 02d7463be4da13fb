import type { Channels, Endpoint } from "../engine/channels.ts";
import type { ListedMember } from "./client.ts";
import { type MemberHealth, probeMember } from "./health.ts";

/** Where to ask a member that is, or during the run will be, in the cluster. */
export interface Peer extends Endpoint {
  /** What the cluster lists it under, before or after a change of address. */
  readonly peerUrls: readonly string[];
  /** It has yet to join. */
  readonly isNew?: boolean;
}

/** A step carries these, and learns who the voters are only as it runs: the list changes during a run. */
export interface Peers {
  readonly unit: string;
  /** The best successor to a leader first. */
  readonly all: readonly Peer[];
}

export interface Asked {
  readonly peer?: Peer;
  readonly health: MemberHealth;
}

export interface Answering extends Asked {
  readonly peer: Peer;
}

/** The cluster at one moment. */
export interface Roll {
  readonly members: readonly ListedMember[];
  /** The healthy voter that gave the list. Without one the list may be stale. */
  readonly source?: Peer;
  /** One by one, so that nobody waits for the silence of a member that does not matter. */
  ask(member: ListedMember): Promise<Asked>;
  entryOf(peer: Peer): Promise<ListedMember | undefined>;
}

/** Time for one lost packet to be sent again. */
export const dialSeconds = 1.5;

export function isListedAs(member: ListedMember, { peerUrls }: Pick<Peer, "peerUrls">): boolean {
  return member.peerUrls.some((url) => peerUrls.includes(url));
}

/** Asks all peers at once, and resolves with the first healthy one's list. Undefined if none gives a list. */
export async function callRoll(channels: Channels, { all }: Peers): Promise<Roll | undefined> {
  const probes = all.map((peer) => ({ peer, health: probeMember(channels, peer) }));
  const answers = probes.map(async ({ peer, health }): Promise<Answering> => ({ peer, health: await health }));
  const first = await firstWhere(answers, ({ health }) => !health.fault);
  const members = (first ?? (await Promise.all(answers)).find(({ health }) => health.members))?.health.members;
  if (!members) return undefined;

  const ask = async (member: ListedMember): Promise<Asked> => {
    const isIt = ({ health }: Answering): boolean => health.status?.header.memberId === member.id;
    const own = answers.filter((_, index) => all[index] && isListedAs(member, all[index]));
    // A plan that was made while the cluster was down knows neither all its members nor where each is listed.
    const tried = own.length > 0 ? own : [...dial(channels, member, first?.peer), ...answers];
    const found = await firstWhere(tried, isIt);
    if (found) return found;
    const { peer, health } = (await own[0]) ?? {};
    return {
      peer,
      health: { fault: health?.status ? "another member has its address" : (health?.fault ?? "it is silent") },
    };
  };
  const entryOf = async (peer: Peer): Promise<ListedMember | undefined> => {
    const listed = members.find((member) => isListedAs(member, peer));
    const { status } = listed ? {} : await probeMember(channels, peer);
    return listed ?? members.find(({ id }) => id === status?.header.memberId);
  };
  return { members, source: first?.peer, ask, entryOf };
}

/** Asks a member at the address that it has published, from another member's host. */
function dial(channels: Channels, member: ListedMember, through?: Peer): readonly Promise<Answering>[] {
  const peer = through && peerFor(member, through);
  return peer ? [probeMember(channels, peer).then((health) => ({ peer, health }))] : [];
}

export function peerFor({ peerUrls, clientUrls: [url = ""] }: ListedMember, through: Endpoint): Peer | undefined {
  if (!URL.canParse(url)) return undefined;
  const { host, authority, identity, plaintext } = through;
  const { hostname: address, port } = new URL(url);
  return { host, authority, identity, plaintext, address, port: Number(port), dialSeconds, peerUrls };
}

function firstWhere<T>(promises: readonly Promise<T>[], holds: (value: T) => boolean): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const checks = promises.map(async (promise) => {
      const value = await promise;
      if (holds(value)) resolve(value);
    });
    Promise.all(checks).then(() => resolve(undefined), reject);
  });
}

export function votersOf(members: readonly ListedMember[]): readonly ListedMember[] {
  return members.filter(({ isLearner }) => !isLearner);
}

export function quorumOf(voters: number): number {
  return Math.floor(voters / 2) + 1;
}

export function addressIn([url = ""]: readonly string[]): string {
  return url.replace(/^\w+:\/\/|:\d+$/g, "");
}

export function nameOf({ name, peerUrls }: ListedMember): string {
  return name || `the unstarted member at ${peerUrls.join(", ")}`;
}

/** A line for each of these members that is not a healthy, caught-up voter. */
export async function ailmentsOf(roll: Roll, members: readonly ListedMember[]): Promise<readonly string[]> {
  const lines = members.map(async (member) => {
    const { fault } = (await roll.ask(member)).health;
    return fault ? [`${nameOf(member)} (${fault})`] : [];
  });
  return (await Promise.all(lines)).flat();
}

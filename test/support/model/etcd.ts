import { createHash } from "node:crypto";
import type { Host } from "./host.ts";
import { memo } from "./memo.ts";
import { type EtcdProcess, isTrusted } from "./services.ts";
import type { World } from "./world.ts";

// Raft as an operator meets it, from etcd's own sources. Nothing here asks the planners.

/** An entry of the member list. Its name is empty until it has started. */
export interface Listed {
  readonly id: string;
  readonly name: string;
  readonly peerUrls: readonly string[];
  readonly clientUrls: readonly string[];
  readonly isLearner: boolean;
}

/** What a member has on its disk. It is replaced, never changed. */
export interface EtcdData {
  readonly clusterId: string;
  readonly memberId: string;
  /** The list as this member last heard it. */
  readonly members: readonly Listed[];
  /** How much of the log it has. */
  readonly index: number;
  /** It has been told of its removal, and stops whenever it is started. */
  readonly isRemoved?: boolean;
}

/** What one cluster has committed. */
export interface Raft {
  readonly id: string;
  readonly unit: string;
  members: readonly Listed[];
  /** Each entry up to here was acknowledged to a client. */
  index: number;
  /** How much of the log each member has ever confirmed. */
  confirmed: Record<string, number>;
  leader?: string;
  /** The 5 of 3.5. It rises once all members run a newer one, and never falls. */
  minor: number;
}

/** A process that has opened its data. */
export interface Peer {
  readonly host: Host;
  readonly unit: string;
  readonly process: EtcdProcess;
  readonly id: string;
}

const catchUpMs = 700;

export const idOf = memo((text: string) => createHash("sha1").update(text).digest().readBigUInt64BE().toString());
export const quorumOf = (voters: number) => Math.floor(voters / 2) + 1;
export const votersOf = (members: readonly Listed[]) => members.filter(({ isLearner }) => !isLearner);
export const storeOf = ({ host, process }: Peer) => host.etcdData.get(process.logDir) as EtcdData;

export function dataOf(host: Host, unit: string): EtcdData | undefined {
  return host.etcdData.get(host.service(unit).process?.logDir);
}

export function raftOf(world: World, host: Host, unit: string): Raft | undefined {
  return world.rafts.get(dataOf(host, unit)?.clusterId);
}

/** The processes of a cluster, whether or not they serve yet. */
export function peersIn(world: World, raft: Raft): Peer[] {
  const { unit } = raft;
  const peers = [];
  for (const host of world.hosts.values()) {
    const { phase, broken, process } = host.service(unit);
    const data = (phase === "up" || phase === "starting") && !broken && host.etcdData.get(process?.logDir);
    if (data && data.clusterId === raft.id) peers.push({ host, unit, process, id: data.memberId });
  }
  return peers;
}

function listensAt({ host, process }: Peer, urls: readonly string[] = []): boolean {
  return urls.includes(process.peerListener) && host.holds(process.peerAddress);
}

/** Connections come from a host's first address, and are lost with it. */
const isAccepted = ({ host, process }: Peer) => process.acceptedFrom === host.address;

/** Messages flow both ways over a connection that either side has made, so one right URL is enough. */
export function areLinked(world: World, one: Peer, other: Peer): boolean {
  if (one.host === other.host) return true;
  if (!world.canTalk(one.host, other.host) || !isAccepted(one) || !isAccepted(other)) return false;
  const dials = (from: Peer, to: Peer) => listensAt(to, storeOf(from).members.find(({ id }) => id === to.id)?.peerUrls);
  return dials(one, other) || dials(other, one);
}

/** The leader first, then the members that hear it. None without a quorum. */
export function following(world: World, raft: Raft): Peer[] {
  const peers = peersIn(world, raft).filter(({ id }) => raft.members.some((member) => member.id === id));
  const voters = votersOf(raft.members);
  const votes = ({ id }: Peer) => voters.some((voter) => voter.id === id);
  const around = (peer: Peer) => peers.filter((other) => other !== peer && areLinked(world, peer, other));
  const lead = (candidate: Peer) => {
    const heard = [candidate, ...around(candidate)];
    return heard.filter(votes).length >= quorumOf(voters.length) ? heard : undefined;
  };

  const incumbent = peers.find(({ id }) => id === raft.leader);
  const kept = incumbent && lead(incumbent);
  if (kept) return kept;
  const candidates = peers.filter(votes).sort((a, b) => storeOf(b).index - storeOf(a).index);
  const elected = candidates.map(lead).find(Boolean) ?? [];
  raft.leader = elected[0]?.id;
  if (elected[0] && storeOf(elected[0]).index < raft.index) {
    world.breaches.push(`${raft.unit} lost acknowledged writes when ${elected[0].host.name} took the lead`);
  }
  return elected;
}

/** The voters that serve clients. */
export function working(world: World, raft: Raft): Peer[] {
  const voters = votersOf(raft.members);
  return following(world, raft).filter(({ host, unit, id }) => host.isUp(unit) && voters.some((one) => one.id === id));
}

export function hasQuorum(world: World, host: Host, unit: string): boolean {
  const raft = raftOf(world, host, unit);
  return raft !== undefined && following(world, raft).some((peer) => peer.host === host);
}

export function leaderOf(world: World, host: Host, unit: string): Host | undefined {
  return hasQuorum(world, host, unit) ? following(world, raftOf(world, host, unit))[0].host : undefined;
}

/** Those that `heard` the leader get its log, but for a learner that is still receiving the snapshot. */
export function replicate(world: World, raft: Raft, heard: readonly Peer[]): void {
  const { members, index } = raft;
  for (const peer of heard) {
    const data = storeOf(peer);
    if (data.index === index && data.members === members) continue;
    const listed = members.find(({ id }) => id === peer.id);
    if (listed?.isLearner && data.index === 0 && world.now < peer.process.since + catchUpMs) continue;
    peer.host.etcdData.set(peer.process.logDir, { ...data, members, index });
    raft.confirmed[peer.id] = index;
  }
}

/** A client writes a key to each cluster that can take it, and the members learn what there is to learn. */
export function advance(world: World): void {
  for (const raft of world.rafts.values()) {
    const peers = peersIn(world, raft);
    for (const peer of peers) checkCertificate(peer);
    const heard = following(world, raft);
    if (heard.length > 0) raft.index++;
    replicate(world, raft, heard);
    if (heard.length === raft.members.length) {
      raft.minor = Math.max(raft.minor, Math.min(...heard.map(({ process }) => process.minor)));
    }
    for (const peer of peers) {
      if (raft.members.some(({ id }) => id === peer.id)) continue;
      const knows = (other: Peer) => !storeOf(other).members.some(({ id }) => id === peer.id);
      if (peers.some((other) => knows(other) && areLinked(world, peer, other))) expel(peer);
    }
  }
}

/** Peers look at a certificate when they connect, and a connection that stands outlives it. */
function checkCertificate(peer: Peer): void {
  const { host, unit, process } = peer;
  const certificate = host.read(process.environment.ETCD_PEER_CERT_FILE);
  if (isAccepted(peer) || !isTrusted(certificate, process.authority, host.address)) return;
  host.update(unit, { process: { ...process, acceptedFrom: host.address } });
}

/** It exits, and systemd starts it again and again. */
export function expel(peer: Peer): void {
  peer.host.etcdData.set(peer.process.logDir, { ...storeOf(peer), isRemoved: true });
  peer.host.update(peer.unit, { phase: "launched" });
}

/** A member is ready once the cluster has taken its name, which needs a quorum. */
export function publish(world: World, host: Host, unit: string): boolean {
  const raft = raftOf(world, host, unit);
  for (const peer of peersIn(world, raft)) checkCertificate(peer);
  const heard = following(world, raft);
  const own = heard.find((peer) => peer.host === host);
  if (!own) return false;
  const { ETCD_NAME: name, ETCD_ADVERTISE_CLIENT_URLS: clients } = own.process.environment;
  raft.members = raft.members.map((one) => (one.id === own.id ? { ...one, name, clientUrls: [clients] } : one));
  raft.index++;
  replicate(world, raft, heard);
  return true;
}

/** Whether the process gets as far as raft. */
export function openData(world: World, host: Host, unit: string, process: EtcdProcess): boolean {
  const data = host.etcdData.get(process.logDir) ?? firstData(world, host, unit, process);
  if (!data || data.isRemoved) return false;
  const raft = world.rafts.get(data.clusterId);
  if (raft.index > 0 && (process.minor < raft.minor || process.minor > raft.minor + 1)) return false;
  const isListed = raft.members.some(({ id }) => id === data.memberId);
  if (isListed && data.index < (raft.confirmed[data.memberId] ?? 0)) {
    world.breaches.push(`${unit} on ${host.name} started under its old ID without the log that it had confirmed`);
    raft.confirmed[data.memberId] = data.index;
  }
  host.etcdData.set(process.logDir, data);
  return true;
}

/** Without a log, the `initial-cluster` flags count. */
function firstData(world: World, host: Host, unit: string, { environment, minor }: EtcdProcess): EtcdData | undefined {
  const { ETCD_NAME: name, ETCD_INITIAL_ADVERTISE_PEER_URLS: url, ETCD_INITIAL_CLUSTER_TOKEN: token } = environment;
  const initial = (environment.ETCD_INITIAL_CLUSTER ?? `${name}=${url}`).split(",").map((one) => one.split("="));
  const own = initial.filter(([one]) => one === name);
  // Entries of one name are one member with several URLs.
  if (own.length !== 1 || own[0][1] !== url || new Set(initial.map(([one]) => one)).size < initial.length) return;
  const urls = initial.map(([, one]) => one);
  const informant = [...world.rafts.values()]
    .flatMap((raft) => peersIn(world, raft))
    .filter((peer) => peer.host !== host && listensAt(peer, urls) && world.canTalk(host, peer.host))
    .sort((a, b) => a.process.peerListener.localeCompare(b.process.peerListener))
    .map(storeOf)[0];

  if (environment.ETCD_INITIAL_CLUSTER_STATE === "existing") {
    const listed = informant?.members.flatMap(({ peerUrls }) => peerUrls);
    if (listed?.toSorted().join() !== urls.toSorted().join()) return undefined;
    const memberId = informant.members.find(({ peerUrls }) => peerUrls.includes(url)).id;
    return { clusterId: informant.clusterId, memberId, members: informant.members, index: 0 };
  }

  const memberId = idOf(url + token);
  if (informant?.members.some((one) => one.id === memberId && one.name)) return undefined;
  const members = urls.map((one) => ({
    id: idOf(one + token),
    name: "",
    peerUrls: [one],
    clientUrls: [],
    isLearner: false,
  }));
  const id = idOf(
    members
      .map((member) => member.id)
      .sort()
      .join(),
  );
  if (!world.rafts.has(id)) world.rafts.set(id, { id, unit, members, index: 0, confirmed: {}, minor });
  return { clusterId: id, memberId, members, index: 0 };
}

/** The process that listens on that port of the host, once it serves clients. */
export function listenerOn(host: Host, address: string, port: number): Peer | undefined {
  const url = `https://${address}:${port}`;
  const unit = [...host.services.keys()].find(
    (one) => host.isUp(one) && host.service(one).process?.clientListeners.includes(url),
  );
  const data = unit && dataOf(host, unit);
  return data ? { host, unit, process: host.service(unit).process, id: data.memberId } : undefined;
}

export function answersClients({ host, process: { environment, authority, peerAddress } }: Peer): boolean {
  const hasPair =
    host.read(environment.ETCD_KEY_FILE) && isTrusted(host.read(environment.ETCD_CERT_FILE), authority, peerAddress);
  return Boolean(hasPair) && host.holds(peerAddress);
}

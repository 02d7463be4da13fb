import { isAtLeast } from "../../../src/artifacts/versions.ts";
import type { Endpoint } from "../../../src/engine/channels.ts";
import { KubekeelError } from "../../../src/errors.ts";
import {
  areLinked,
  expel,
  following,
  idOf,
  type Listed,
  listenerOn,
  type Peer,
  peersIn,
  quorumOf,
  type Raft,
  replicate,
  storeOf,
  votersOf,
} from "./etcd.ts";
import type { Host } from "./host.ts";
import { memo } from "./memo.ts";
import { fromParts } from "./parts.ts";
import { isTrusted } from "./services.ts";
import { stage } from "./stage.ts";
import type { World } from "./world.ts";

/** The member that took a request. */
export interface Answering {
  readonly world: World;
  readonly raft: Raft;
  readonly peer: Peer;
  /** The leader and all that hear it, if this member is among them. */
  readonly heard: readonly Peer[];
}

/** What etcd, or the way to it, says instead of an answer. */
export class Refusal {
  readonly message: string;

  constructor(message: string) {
    this.message = message;
  }
}

export function refuse(message: string): never {
  throw new Refusal(`etcdserver: ${message}`);
}

const settledLinkMs = 5_000;
const servedByLearners = ["Maintenance/Status"];

export function answerEtcd(world: World, from: Host, endpoint: Endpoint, method: string, request: object): object {
  stage.run?.throwIfKilled();
  try {
    const peer = shakeHands(world, from, endpoint);
    const { clusterId, memberId, members } = storeOf(peer);
    const raft = world.rafts.get(clusterId);
    const all = following(world, raft);
    const heard = all.some(({ host }) => host === peer.host) ? all : [];
    if (isLearner(members, memberId) && !servedByLearners.includes(method)) refuse("rpc not supported for learner");
    const call = fromParts("etcdCalls").find((own) => own[method])?.[method] ?? calls[method];
    if (!call) throw new Error(`the model does not know etcd's ${method}`);
    const header = { clusterId, memberId, revision: String(raft.index) };
    return { header, ...call({ world, raft, peer, heard }, request) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw failure(endpoint.host, error.message);
  }
}

const failure = memo((host, cause) => new KubekeelError({ code: "etcd-request-failed", host, cause, fix: "" }));

/** etcd reads its certificate for each handshake, so a bad one silences a member that goes on voting. */
function shakeHands(world: World, from: Host, { address, port, authority }: Endpoint): Peer {
  const host = world.dial(from, address);
  const peer = host && listenerOn(host, address, port);
  if (!peer) throw new Refusal("it does not answer");
  const { ETCD_CERT_FILE, ETCD_KEY_FILE } = peer.process.environment;
  const trusts = (one) => typeof one !== "string" || isTrusted(host.read(ETCD_CERT_FILE), one, address);
  if (host.read(ETCD_KEY_FILE) && trusts(authority) && trusts(peer.process.authority)) return peer;
  throw new Refusal("the handshake failed");
}

const isLearner = (members: readonly Listed[], id: string) => members.some((one) => one.id === id && one.isLearner);
const started = (members: readonly Listed[]) => members.filter(({ name }) => name !== "").length;

/** The status method, for parts that add to its answer. */
export function statusOf({ raft, peer, heard }: Answering) {
  const { index, members } = storeOf(peer);
  return {
    version: peer.process.version,
    leader: heard[0]?.id ?? "0",
    dbSize: "20480",
    dbSizeInUse: "20480",
    dbSizeQuota: "0",
    raftTerm: "2",
    raftIndex: String(index),
    raftAppliedIndex: String(index),
    storageVersion: peer.process.minor >= 6 ? `3.${raft.minor}.0` : "",
    errors: heard.length > 0 ? [] : ["etcdserver: no leader"],
    isLearner: isLearner(members, peer.id),
  };
}

export function needQuorum({ heard }: Answering): void {
  if (heard.length === 0) refuse("request timed out");
}

const calls: Record<string, (answering: Answering, request) => object> = {
  "Maintenance/Status": statusOf,

  "KV/Range"(answering, { serializable }) {
    if (!serializable) needQuorum(answering);
    return {};
  },

  "Cluster/MemberList"(answering, { linearizable }) {
    if (linearizable && answering.peer.process.minor >= 5) needQuorum(answering);
    return { members: storeOf(answering.peer).members };
  },

  "Maintenance/MoveLeader"({ raft, peer, heard }, { targetId }) {
    if (heard[0]?.id !== peer.id) refuse("not leader");
    if (!votersOf(raft.members).some(({ id }) => id === targetId)) refuse("bad leader transferee");
    const successor = heard.find(({ id }) => id === targetId) ?? refuse("request timed out");
    raft.leader = targetId;
    stage.run?.note(`handed ${raft.unit}'s lead to`, successor.host.name);
    return acknowledge({});
  },

  "Cluster/MemberAdd"(answering, { peerUrls, isLearner = false }) {
    const { world, raft, peer } = answering;
    const voters = votersOf(storeOf(peer).members);
    if (!isLearner && voters.length > 1 && started(voters) < quorumOf(voters.length + 1)) refuse(notEnoughStarted);
    const enough = hasFix(peer.process, { 5: "3.5.30", 6: "3.6.11" }) ? quorumOf(voters.length + 1) : voters.length;
    if (voters.length > 1 && connected(answering, voters) < enough) refuse("unhealthy cluster");
    needQuorum(answering);
    refuseIfTaken(raft, peerUrls);
    if (isLearner && raft.members.some((one) => one.isLearner)) refuse("too many learner members in cluster");
    const member = { id: idOf(`${peerUrls} ${raft.index}`), name: "", peerUrls, clientUrls: [], isLearner };
    const change = `added ${isLearner ? "a learner" : "a voter"} to ${raft.unit} for`;
    return { member, ...commit(answering, change, world.nameAt(peerUrls[0]), [...raft.members, member]) };
  },

  "Cluster/MemberPromote"(answering, { id }) {
    const { raft, heard } = answering;
    needQuorum(answering);
    const member = find(raft, id);
    if (!member.isLearner) refuse("can only promote a learner member");
    const voters = votersOf(raft.members);
    if (started(voters) < quorumOf(voters.length + 1) - 1) refuse(notEnoughStarted);
    // The leader goes by what the learner last confirmed, even if it has died since.
    if ((raft.confirmed[id] ?? 0) < storeOf(heard[0]).index * 0.9) {
      refuse("can only promote a learner member which is in sync with leader");
    }
    return update(answering, `promoted in ${raft.unit}`, { ...member, isLearner: false });
  },

  "Cluster/MemberUpdate"(answering, { id, peerUrls }) {
    const { raft, peer } = answering;
    needQuorum(answering);
    const member = find(raft, id);
    refuseIfTaken(raft, peerUrls, id);
    const isLearner = member.isLearner && hasFix(peer.process, { 5: "3.5.31", 6: "3.6.12" });
    return update(answering, `readdressed in ${raft.unit}`, { ...member, peerUrls, isLearner });
  },

  "Cluster/MemberRemove"(answering, { id }) {
    const { world, raft, peer } = answering;
    const { members } = storeOf(peer);
    if (!isLearner(members, id)) {
      const voters = votersOf(members);
      const rest = voters.filter((one) => one.id !== id);
      if (started(rest) < quorumOf(rest.length)) refuse(notEnoughStarted);
      const isUp = peersIn(world, raft).some((one) => one.id === id && areLinked(world, peer, one));
      if (isUp && connected(answering, voters) - 1 < quorumOf(voters.length - 1)) refuse("unhealthy cluster");
    }
    needQuorum(answering);
    const name = nameOf(answering, find(raft, id));
    const rest = raft.members.filter((one) => one.id !== id);
    return commit(answering, `removed from ${raft.unit}`, name, rest);
  },
};

const notEnoughStarted = "re-configuration failed due to not enough started members";

function hasFix({ version, minor }, since: Record<number, string>): boolean {
  return minor >= 7 || (minor in since && isAtLeast(version, since[minor]));
}

/** How many of these the member has had a link to for five seconds. It counts itself. */
function connected({ world, raft, peer }: Answering, members: readonly Listed[]): number {
  const isSettled = ({ host, process }: Peer) => world.now - Math.max(process.since, host.onlineSince) >= settledLinkMs;
  return peersIn(world, raft).filter(
    (other) =>
      members.some(({ id }) => id === other.id) &&
      (other.id === peer.id || (areLinked(world, peer, other) && isSettled(peer) && isSettled(other))),
  ).length;
}

function find(raft: Raft, id: string): Listed {
  return raft.members.find((one) => one.id === id) ?? refuse("member not found");
}

function refuseIfTaken(raft: Raft, urls: readonly string[], except?: string): void {
  const isTaken = raft.members.some(({ id, peerUrls }) => id !== except && peerUrls.some((url) => urls.includes(url)));
  if (isTaken) refuse("Peer URLs already exists");
}

function nameOf({ world }: Answering, { name, peerUrls }: Listed): string {
  return name.replace(/-events$/, "") || world.nameAt(peerUrls[0]);
}

function update(answering: Answering, change: string, member: Listed): object {
  const members = answering.raft.members.map((one) => (one.id === member.id ? member : one));
  return commit(answering, change, nameOf(answering, member), members);
}

function commit({ world, raft, heard }: Answering, change: string, subject: string, members: readonly Listed[]) {
  stage.run?.rules.checkReconfiguration(raft, members, subject);
  stage.run?.note(change, subject);
  raft.members = members;
  raft.index++;
  replicate(world, raft, heard);
  for (const peer of heard) if (!members.some(({ id }) => id === peer.id)) expel(peer);
  return acknowledge({ members });
}

/** The change has been made, whatever becomes of the answer. */
function acknowledge(answer: object): object {
  stage.run?.afterChange();
  return stage.run?.losesAnswer() ? refuse("request timed out") : answer;
}

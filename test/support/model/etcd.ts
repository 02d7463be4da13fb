import { createHash } from "node:crypto";
import type { MemberHealth } from "../../../src/etcd/health.ts";
import type { EtcdData, Host } from "./host.ts";
import { etcdEnvironment, isTrusted } from "./services.ts";
import type { World } from "./world.ts";

const idOf = (text: string) => createHash("sha256").update(text).digest().readBigUInt64BE().toString();
const logDirOf = (host: Host, unit: string) => `${etcdEnvironment(host, unit).ETCD_DATA_DIR}/member/wal`;
const peerUrlOf = (host: Host, unit: string) => etcdEnvironment(host, unit).ETCD_INITIAL_ADVERTISE_PEER_URLS;

export function dataOf(host: Host, unit: string): EtcdData | undefined {
  return host.etcdData.get(logDirOf(host, unit));
}

/** A member without data starts only if it is told to found a cluster. */
export function openData(host: Host, unit: string): boolean {
  const environment = etcdEnvironment(host, unit);
  if (!dataOf(host, unit) && environment.ETCD_INITIAL_CLUSTER_STATE === "new") {
    const peerUrls = environment.ETCD_INITIAL_CLUSTER.split(",").map((member) => member.replace(/.*=/, ""));
    const clusterId = idOf(`${environment.ETCD_INITIAL_CLUSTER_TOKEN} ${peerUrls.toSorted()}`);
    host.etcdData.set(logDirOf(host, unit), { clusterId, peerUrls });
  }
  return dataOf(host, unit) !== undefined;
}

/** The hosts that hold the same cluster as this one, itself among them. */
export function peersOf(world: World, host: Host, unit: string): Host[] {
  const own = dataOf(host, unit);
  return own ? world.all().filter((peer) => dataOf(peer, unit)?.clusterId === own.clusterId) : [];
}

export function hasQuorum(world: World, host: Host, unit: string, votes = (peer: Host) => peer.isUp(unit)): boolean {
  return peersOf(world, host, unit).filter(votes).length * 2 > (dataOf(host, unit)?.peerUrls.length ?? 0);
}

export function leaderOf(world: World, host: Host, unit: string): Host | undefined {
  if (!hasQuorum(world, host, unit)) return undefined;
  const voters = peersOf(world, host, unit).filter((peer) => peer.isUp(unit));
  return voters.find(({ name }) => name === world.leaders.get(unit)) ?? voters[0];
}

/** etcd reads its certificate for each handshake, so a bad one silences a member that goes on voting. */
export function memberHealth(world: World, host: Host, unit: string): MemberHealth {
  if (!host.isUp(unit)) return { fault: "it does not answer" };
  const { ETCD_CERT_FILE, ETCD_KEY_FILE, ETCD_TRUSTED_CA_FILE } = etcdEnvironment(host, unit);
  const authority = host.service(unit).loaded?.get(ETCD_TRUSTED_CA_FILE);
  const data = dataOf(host, unit);
  if (!data || !host.read(ETCD_KEY_FILE) || !isTrusted(host.read(ETCD_CERT_FILE), authority, host.address)) {
    return { fault: "the handshake failed" };
  }
  const leader = leaderOf(world, host, unit);
  return {
    status: {
      header: { clusterId: data.clusterId, memberId: idOf(peerUrlOf(host, unit)) },
      leader: leader ? idOf(peerUrlOf(leader, unit)) : "0",
      version: "3.6.0",
      dbSize: "0",
      raftIndex: "1",
      raftAppliedIndex: "1",
      errors: [],
      isLearner: false,
    },
    members: data.peerUrls.map((url) => ({ id: idOf(url), name: url, peerUrls: [url], isLearner: false })),
    fault: leader ? undefined : "it has no leader",
  };
}

import { KubekeelError } from "../../../../src/errors.ts";
import { dataOf, following, hasQuorum, idOf, listenerOn, openData, raftOf, replicate } from "../etcd.ts";
import { answerEtcd } from "../etcd-api.ts";
import type { Host } from "../host.ts";
import { addressIn, type EtcdProcess, isTrusted } from "../services.ts";
import { stage } from "../stage.ts";
import type { World } from "../world.ts";
import { passwordIn, tlsOf, wholeToken, whyRejected } from "./secrets.ts";
import { type K3sProcess, k3sOn, type Started } from "./unit.ts";

/** What a datastore holds beside the API's objects: the CAs, which its number stands for, under this password. */
export interface Cluster {
  readonly password: string;
  readonly raftId?: string;
  readonly endpoint?: string;
  readonly hasServed?: boolean;
}

/** k3s exits with this. */
export class Fatal {
  readonly message: string;

  constructor(message: string) {
    this.message = message;
  }
}

function exit(message: string): never {
  throw new Fatal(message);
}

export const clustersOf = (world: World) => (world.notes.get("k3s clusters") ?? []) as readonly Cluster[];

export function amendCluster(world: World, cluster: number, change: Partial<Cluster>): void {
  const clusters = [...clustersOf(world)];
  clusters[cluster] = { ...clusters[cluster], ...change };
  world.notes.set("k3s clusters", clusters);
}

export function pathsIn(dataDir: string) {
  const [server, etcd] = [`${dataDir}/server`, `${dataDir}/server/db/etcd`];
  const ofEtcd = { etcd, log: `${etcd}/member/wal`, name: `${etcd}/name`, tombstone: `${etcd}/tombstone` };
  return { server, tls: `${server}/tls`, sqlite: `${server}/db/state.db`, ...ofEtcd };
}

type Opened = Pick<K3sProcess, "cluster" | "store"> & { readonly process?: EtcdProcess };

/** The first of these that fits decides. Nothing, while k3s waits for an outside datastore. */
export function openDatastore(world: World, host: Host, started: Started): Opened | undefined {
  const paths = pathsIn(started.dataDir);
  const { options, token } = started;
  if (host.files.has(paths.tombstone)) moveAside(host, paths.etcd);

  if (host.etcdData.has(paths.log)) return resume(world, host, started);
  if (options["datastore-endpoint"]) return useOutside(world, host, started);
  if (options.server && token) return joinCluster(world, host, started);
  const saved = host.read(paths.sqlite)?.split(" ").at(-1);
  const cluster = saved === undefined ? found(world, host, started) : unlock(world, host, started, Number(saved));
  if (options["cluster-init"]) return startEtcd(world, host, started, cluster);
  host.put(paths.sqlite, `SQLite format 3 ${cluster}`);
  return { cluster, store: "sqlite" };
}

/** Renames a file or a folder. */
export function moveAside(host: Host, path: string): void {
  const aside = `${path}.aside-${host.files.size}-${host.etcdData.size}`;
  const isInside = (other: string) => other === path || other.startsWith(`${path}/`);
  for (const entries of [host.files, host.etcdData] as Map<string, unknown>[]) {
    for (const [other, entry] of [...entries].filter(([one]) => isInside(one))) {
      entries.delete(other);
      entries.set(aside + other.slice(path.length).replace("member/wal", "old/wal"), entry);
    }
  }
}

/** The datastore's folder is emptied. A k3s that runs dies, and is started again. */
export function loseData(host: Host): void {
  const usual = pathsIn("/var/lib/rancher/k3s");
  host.etcdData.delete(usual.log);
  for (const path of host.files.keys()) if (path.startsWith(`${usual.server}/db/`)) host.files.delete(path);
  if (host.service("k3s").phase !== "stopped") host.update("k3s", { phase: "launched" });
}

function found(world: World, host: Host, started: Started): number {
  const cluster = clustersOf(world).length;
  if (started.token?.startsWith("K10")) exit("token CA hash does not match the Cluster CA certificate hash");
  if (clustersOf(world).some(({ hasServed }) => hasServed))
    world.breaches.push(`k3s on ${host.name} founded a second cluster`);
  const endpoint = started.options["datastore-endpoint"] as string | undefined;
  amendCluster(world, cluster, { password: started.token ?? `random-${cluster}`, endpoint });
  stage.run?.note("founded k3s on", host.name);
  return unlock(world, host, started, cluster);
}

/** Decrypts the CAs in the datastore, and writes the server's files from them. */
function unlock(world: World, host: Host, { token, agentToken, dataDir }: Started, cluster: number): number {
  const { password } = clustersOf(world)[cluster];
  const { server, tls } = pathsIn(dataDir);
  if (token && passwordIn(token) !== password) exit("bootstrap data already found and encrypted with different token");
  const own = host.read(`${tls}/server-ca.crt`);
  if (own && own !== tlsOf(cluster)["server-ca.crt"]) exit("newer than datastore and could cause a cluster outage");

  for (const [name, content] of Object.entries(tlsOf(cluster))) host.put(`${tls}/${name}`, content);
  host.put(`${server}/token`, wholeToken(cluster, "server", password));
  if (agentToken) host.put(`${server}/agent-token`, wholeToken(cluster, "node", passwordIn(agentToken)));
  else host.files.set(`${server}/agent-token`, { linkTo: "token" });
  return cluster;
}

function useOutside(world: World, host: Host, started: Started): Opened | undefined {
  if (!reachesOutside(world, host, started, true)) return undefined;
  const known = clustersOf(world).findIndex(({ endpoint }) => endpoint !== undefined);
  return { cluster: known < 0 ? found(world, host, started) : unlock(world, host, started, known), store: "external" };
}

/** An etcd is one of the model's. Any other datastore is always there. A connection outlives its certificate. */
function reachesOutside(world: World, host: Host, { options }: Started, isNew = false): boolean {
  const urls = String(options["datastore-endpoint"]).split(",");
  if (!urls[0].startsWith("https:")) return true;
  return urls.some((url) => {
    const server = world.dial(host, addressIn(url));
    const member = server && listenerOn(server, addressIn(url), Number(new URL(url).port));
    const [certificate, key] = ["certfile", "keyfile"].map((kind) => host.read(String(options[`datastore-${kind}`])));
    const isLetIn = member && (!isNew || (key && isTrusted(certificate, member.process.authority)));
    return isLetIn && hasQuorum(world, server, member.unit);
  });
}

export function reachesStore(world: World, host: Host, k3s: K3sProcess): boolean {
  if (k3s.store === "external") return reachesOutside(world, host, k3s);
  return k3s.store === "sqlite" || hasQuorum(world, host, "k3s");
}

function memberName(host: Host, { name, dataDir }: Started, world: World): string {
  const path = pathsIn(dataDir).name;
  const suffix = BigInt(idOf(`${host.name} ${world.now} ${host.files.size}`))
    .toString(16)
    .slice(0, 8);
  if (!host.files.has(path)) host.put(path, `${name}-${suffix}`);
  return host.read(path);
}

function embedded(world: World, host: Host, started: Started, cluster: number): Opened {
  const { address, dataDir } = started;
  const { tls, log } = pathsIn(dataDir);
  const [certificate, key] = ["crt", "key"].map((kind) => `${tls}/etcd/server-client.${kind}`);
  const environment = {
    ETCD_NAME: memberName(host, started, world),
    ETCD_ADVERTISE_CLIENT_URLS: `https://${address}:2379`,
    ETCD_INITIAL_ADVERTISE_PEER_URLS: `https://${address}:2380`,
    ETCD_CERT_FILE: certificate,
    ETCD_PEER_CERT_FILE: certificate,
    ETCD_KEY_FILE: key,
  };
  const process = {
    environment,
    version: "3.5.21",
    minor: 5,
    logDir: log,
    authority: tlsOf(cluster)["etcd/server-ca.crt"],
    clientListeners: [environment.ETCD_ADVERTISE_CLIENT_URLS],
    peerListener: environment.ETCD_INITIAL_ADVERTISE_PEER_URLS,
    peerAddress: address,
    since: world.now,
    acceptedFrom: address,
  };
  if (!host.holds(address) || !openData(world, host, "k3s", process)) exit("etcd cannot start");
  return { cluster, store: "etcd", process };
}

function resume(world: World, host: Host, started: Started): Opened {
  const { log, tombstone } = pathsIn(started.dataDir);
  const { clusterId, memberId, members, isRemoved } = host.etcdData.get(log);
  if (isRemoved) {
    host.put(tombstone, "");
    exit("This node has been removed from the cluster");
  }
  const isAtHome = members.some(({ id, peerUrls }) => id === memberId && addressIn(peerUrls[0]) === started.address);
  if (!isAtHome) exit("this server is a not a member of the etcd cluster");
  const cluster = clustersOf(world).findIndex(({ raftId }) => raftId === clusterId);
  return embedded(world, host, started, unlock(world, host, started, cluster));
}

/** A new etcd, into which SQLite's keys are copied if there are any. */
function startEtcd(world: World, host: Host, started: Started, cluster: number): Opened {
  const { log, sqlite } = pathsIn(started.dataDir);
  const [id, memberId] = ["cluster", "member"].map((what) => idOf(`k3s ${what} ${world.rafts.size}`));
  const members = [
    { id: memberId, name: "", peerUrls: [`https://${started.address}:2380`], clientUrls: [], isLearner: false },
  ];
  world.rafts.set(id, { id, unit: "k3s", members, index: 0, confirmed: {}, minor: 5 });
  host.etcdData.set(log, { clusterId: id, memberId, members, index: 0 });
  amendCluster(world, cluster, { raftId: id });
  if (host.files.has(sqlite)) {
    host.put(`${sqlite}.migrated`, host.read(sqlite));
    host.files.delete(sqlite);
    stage.run?.note("moved SQLite into etcd on", host.name);
  }
  return embedded(world, host, started, cluster);
}

/** The server that answers at that URL. */
export function serverAt(world: World, from: Host, url: string): Host | undefined {
  const { hostname, port } = new URL(url);
  const host = world.dial(from, hostname);
  const k3s = host && k3sOn(host);
  const listens = k3s?.role === "server" && k3s.isUp && Number(port) === (k3s.options["https-listen-port"] ?? 6443);
  // Its certificate names its own address, and those that it was given.
  return listens && [k3s.address, k3s.options["tls-san"]].flat().includes(hostname) ? host : undefined;
}

export function agentPasswordOf(world: World, { agentToken, cluster }: K3sProcess): string {
  return agentToken ? passwordIn(agentToken) : clustersOf(world)[cluster].password;
}

const critical =
  /^(cluster-(cidr|dns|domain)|service-cidr|disable-(cloud|helm|network)|secrets-encryption|flannel-(backend|ipv6|external)|egress-selector|embedded-registry|supervisor-metrics)/;

function criticalOf({ options }: Started): string {
  const given = Object.entries(options).filter(([key, value]) => critical.test(key) && value !== false);
  return JSON.stringify([given.sort(), [options.disable].flat().includes("servicelb")]);
}

/** As the releases that exit when etcd refuses a learner. */
function joinCluster(world: World, host: Host, started: Started): Opened {
  const via = serverAt(world, host, String(started.options.server)) ?? exit("failed to get CA certs");
  const theirs = k3sOn(via);
  const { cluster } = theirs;
  const rejection = whyRejected(started.token, cluster, [clustersOf(world)[cluster].password]);
  if (rejection) exit(rejection);
  if (agentPasswordOf(world, { ...started, cluster }) !== agentPasswordOf(world, theirs)) exit("not authorized");
  if (theirs.store !== "etcd") exit("etcd disabled");
  if (criticalOf(theirs) !== criticalOf(started)) exit("critical configuration value mismatch");
  unlock(world, host, started, cluster);

  const paths = pathsIn(started.dataDir);
  const [name, url] = [memberName(host, started, world), `https://${started.address}:2380`];
  const listed = () => dataOf(via, "k3s").members;
  if (listed().some((one) => one.name !== name && one.name.replace(/-\w+$/, "") === started.name)) {
    host.files.delete(paths.name);
    exit("duplicate node name found");
  }
  const own = () => listed().find((one) => one.peerUrls.includes(url) && ["", name].includes(one.name));
  if (!own()) {
    const refusal = askEtcd(world, host, via, "Cluster/MemberAdd", { peerUrls: [url], isLearner: true });
    if (refusal) exit(`ETCD join failed: ${refusal}`);
  }
  host.etcdData.set(paths.log, {
    clusterId: dataOf(via, "k3s").clusterId,
    memberId: own().id,
    members: listed(),
    index: 0,
  });
  return embedded(world, host, started, cluster);
}

/** A request of k3s's own, which no kill of the run cuts short. Gives etcd's refusal, if there is one. */
export function askEtcd(world: World, from: Host, via: Host, method: string, request: object): string | undefined {
  const { run } = stage;
  stage.run = undefined;
  try {
    answerEtcd(world, from, { host: via.name, address: k3sOn(via).address, port: 2379 }, method, request);
    return undefined;
  } catch (error) {
    if (error instanceof KubekeelError) return error.problems[0].cause;
    throw error;
  } finally {
    stage.run = run;
  }
}

const promotionTickMs = 5_000;

/** The leader's k3s promotes a learner that has caught up. It looks only now and then, which a hurried plan would miss. */
export function promoteLearner(world: World, leader: Host): void {
  const raft = raftOf(world, leader, "k3s");
  const heard = following(world, raft);
  const learner = heard.find(({ id }) => raft.members.some((one) => one.id === id && one.isLearner));
  if (heard[0]?.host !== leader || !learner || world.now < learner.process.since + promotionTickMs) return;
  replicate(world, raft, heard);
  if (!askEtcd(world, leader, leader, "Cluster/MemberPromote", { id: learner.id })) {
    stage.run?.note("promoted in k3s", learner.host.name);
  }
}

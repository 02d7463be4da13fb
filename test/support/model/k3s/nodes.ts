import { isDeepStrictEqual } from "node:util";
import type { ApiHealth } from "../../../../src/kubernetes/client.ts";
import { dataOf, publish, raftOf } from "../etcd.ts";
import type { Host } from "../host.ts";
import { addressIn, documentsOf } from "../services.ts";
import { stage } from "../stage.ts";
import type { World } from "../world.ts";
import {
  agentPasswordOf,
  amendCluster,
  askEtcd,
  clustersOf,
  Fatal,
  openDatastore,
  promoteLearner,
  reachesStore,
  serverAt,
} from "./datastore.ts";
import { passwordIn, tlsOf, whyRejected } from "./secrets.ts";
import { amend, type K3sProcess, k3sOn, readUnit } from "./unit.ts";

export const passwordFile = "/etc/rancher/node/password";
export const nodePath = (name: string) => `/api/v1/nodes/${name}`;
export const secretPath = (name: string) => `/api/v1/namespaces/kube-system/secrets/${name}.node-password.k3s`;
const balancerFile = ({ dataDir }: K3sProcess) => `${dataDir}/agent/etc/k3s-agent-load-balancer.json`;
const memberAnnotations = { name: "etcd.k3s.cattle.io/node-name", address: "etcd.k3s.cattle.io/node-address" };
const leaseMs = 15_000;

/** One try. A k3s that exits stays `launched`, and is tried again at the next chance. */
export function launch(world: World, host: Host, unit: string): void {
  const { started, loaded } = readUnit(host, unit) ?? {};
  if (!started) return;
  try {
    const { process, ...opened } =
      (started.role === "server" ? openDatastore(world, host, started) : { role: "agent" }) ?? {};
    if (Object.keys(opened).length === 0) return;
    if (!host.files.has(passwordFile)) host.put(passwordFile, `${host.name} ${host.boots} ${world.now}`);
    host.update(unit, { phase: "starting", loaded, process, k3s: { ...started, ...opened } });
  } catch (error) {
    if (!(error instanceof Fatal)) throw error;
    complain(host, `k3s exited with "${error.message}" on`);
  }
}

/** Noted once, and only of a k3s that this run has started. */
function complain(host: Host, effect: string): void {
  const noted = [...(stage.run?.effects ?? [])].flatMap(([one, hosts]) => (hosts.includes(host.name) ? [one] : []));
  if (noted.some((one) => /^(re)?started k3s/.test(one)) && !noted.includes(effect)) stage.run.note(effect, host.name);
}

/** systemd hears of a server once its member votes and its API is up, and of an agent once a server has let it in. */
export function comeUp(world: World, host: Host, unit: string): boolean {
  const k3s = host.service(unit).k3s;
  if (k3s.role === "agent") return getIn(world, host, k3s);
  if (k3s.store === "etcd") {
    const own = () => raftOf(world, host, unit).members.find(({ id }) => id === dataOf(host, unit).memberId);
    if (!own()?.name && !publish(world, host, unit)) return false;
    if (!own() || own().isLearner) return false;
  }
  if (!reachesStore(world, host, k3s)) return false;
  amendCluster(world, k3s.cluster, { hasServed: true });
  for (const path of k3s.removedWhenReady) host.files.delete(path);
  return true;
}

export function apiHealth(world: World, host: Host): ApiHealth | undefined {
  const k3s = host.services.has("k3s") && k3sOn(host);
  if (!k3s) return undefined;
  if (k3s.role !== "server" || !k3s.isUp) return { answers: false, fault: "it does not answer" };
  return { answers: true, fault: reachesStore(world, host, k3s) ? undefined : "it fails the check etcd" };
}

const isReady = (world: World, host?: Host) =>
  host !== undefined && apiHealth(world, host)?.answers && !apiHealth(world, host).fault;

/** An agent keeps a list of all servers, for as long as its `server` stays the same. */
function serverOf(world: World, host: Host, k3s: K3sProcess): Host | undefined {
  if (k3s.role === "server") return isReady(world, host) ? host : undefined;
  const saved = JSON.parse(host.read(balancerFile(k3s)) ?? "{}");
  const urls = [k3s.options.server, ...(saved.server === k3s.options.server ? saved.others : [])];
  return urls.map((url) => url && serverAt(world, host, url)).find((server) => isReady(world, server));
}

function getIn(world: World, host: Host, k3s: K3sProcess): boolean {
  const server = serverOf(world, host, k3s);
  if (!server) return false;
  const theirs = k3sOn(server);
  const passwords = [agentPasswordOf(world, theirs), clustersOf(world)[theirs.cluster].password];
  const rejection = whyRejected(k3s.token, theirs.cluster, passwords);
  if (rejection) complain(host, `k3s logged "${rejection}" on`);
  return !rejection && provesName(world, host, k3s, theirs.cluster);
}

/** The first password that comes with a name is the only one that gets a kubelet's certificate. */
function provesName(world: World, host: Host, { name, dataDir }: K3sProcess, cluster: number): boolean {
  const password = host.read(passwordFile);
  if (!world.objects.has(secretPath(name))) world.objects.set(secretPath(name), { password });
  if (world.objects.get(secretPath(name)).password !== password) {
    complain(host, 'k3s logged "Node password rejected" on');
    return false;
  }
  host.put(`${dataDir}/agent/client-kubelet.crt`, tlsOf(cluster)["client-admin.crt"]);
  return true;
}

export function isReporting(world: World, host: Host): boolean | undefined {
  const k3s = k3sOn(host);
  if (!k3s) return undefined;
  return Boolean(k3s.isUp && k3s.hasRegistered && world.objects.has(nodePath(k3s.name)) && serverOf(world, host, k3s));
}

/** What k3s's kubelets and controllers do by themselves. */
export function reconcile(world: World): void {
  if (clustersOf(world).length === 0) return;
  const running = world.all().filter((host) => k3sOn(host)?.isUp);
  for (const host of running) {
    overlookJoiningKeys(host, k3sOn(host));
    overlookTokenForms(host, k3sOn(host));
    if (k3sOn(host).store === "etcd") promoteLearner(world, host);
    if (k3sOn(host).role === "server") keepLease(world, host, k3sOn(host));
  }
  const ready = running.filter((host) => isReady(world, host));
  if (ready.length === 0) return;

  for (const host of running.filter((one) => k3sOn(one))) runKubelet(world, host, k3sOn(host), ready);
  const reporting = running.filter((host) => isReporting(world, host)).map((host) => k3sOn(host).name);
  const hasNetwork = k3sOn(ready[0]).options["flannel-backend"] !== "none";
  for (const [path, node] of world.objects) {
    if (!path.startsWith(nodePath(""))) continue;
    if (node.metadata.deletionTimestamp && k3sOn(ready[0])) finalize(world, node, ready[0]);
    const reports = reporting.includes(node.metadata.name);
    const status = !reports ? "Unknown" : hasNetwork ? "True" : "False";
    if (!world.objects.has(path) || !node.status?.nodeInfo || node.status.conditions?.[0].status === status) continue;
    world.patch(path, { status: { conditions: [{ type: "Ready", status }] } });
  }
}

/** A server that cannot renew its controllers' leases exits. */
function keepLease(world: World, host: Host, k3s: K3sProcess & { unit: string }): void {
  const lostStoreAt = reachesStore(world, host, k3s) ? undefined : (k3s.lostStoreAt ?? world.now);
  if (lostStoreAt !== k3s.lostStoreAt) amend(host, k3s.unit, { lostStoreAt });
  if (world.now - lostStoreAt > leaseMs) host.update(k3s.unit, { phase: "launched" });
}

/** A node that is in makes no use of these, so it is not stale when only they have changed. */
function overlookJoiningKeys(host: Host, { unit, configFile }: K3sProcess & { unit: string }): void {
  const { loaded } = host.service(unit);
  const [before, now] = [loaded.get(configFile), host.read(configFile)];
  if (now === undefined || before === now) return;
  const lasting = (text: string) => ({ ...documentsOf(text)[0], server: 0, "node-label": 0, "node-taint": 0 });
  if (isDeepStrictEqual(lasting(before), lasting(now)))
    host.update(unit, { loaded: new Map(loaded).set(configFile, now) });
}

/** A password is the same with the CA's hash before it. */
function overlookTokenForms(host: Host, { unit, options }: K3sProcess & { unit: string }): void {
  for (const path of [options["token-file"], options["agent-token-file"]] as string[]) {
    const { loaded } = host.service(unit);
    const [before, now] = [loaded.get(path), host.read(path)];
    const isSame = now !== before && passwordIn(now).trim() === passwordIn(before).trim();
    if (isSame) host.update(unit, { loaded: new Map(loaded).set(path, now) });
  }
}

function runKubelet(world: World, host: Host, k3s: K3sProcess & { unit: string }, ready: readonly Host[]): void {
  const server = serverOf(world, host, k3s);
  if (!server) return;
  if (k3s.role === "agent") {
    const others = ready
      .map(k3sOn)
      .map(({ address, options }) => `https://${address}:${options["https-listen-port"] ?? 6443}`);
    const saved = JSON.parse(host.read(balancerFile(k3s)) ?? "{}");
    // A server that is only restarting stays on the list.
    const kept = saved.server === k3s.options.server ? saved.others : [];
    host.put(
      balancerFile(k3s),
      JSON.stringify({ server: k3s.options.server, others: [...new Set([...others, ...kept])] }),
    );
  }
  if (k3s.hasRegistered || !provesName(world, host, k3s, k3sOn(server).cluster)) return;

  const { name, address, version, options, store } = k3s;
  const minorOf = (release: string) => Number(release.split(".")[1]);
  const behind = k3s.role === "agent" && ready.find((one) => minorOf(k3sOn(one).version) < minorOf(version));
  if (behind) world.breaches.push(`the agent on ${host.name} is newer than the server on ${behind.name}`);

  const path = nodePath(name);
  if (!world.objects.has(path)) {
    const labels = Object.fromEntries([options["node-label"] ?? []].flat().map((label: string) => label.split("=")));
    world.objects.set(path, { metadata: { name, labels } });
  }
  const member =
    store === "etcd" ? { [memberAnnotations.name]: host.service(k3s.unit).process.environment.ETCD_NAME } : {};
  world.patch(path, {
    metadata: {
      labels: k3s.role === "server" ? { "node-role.kubernetes.io/control-plane": "true" } : {},
      annotations: store === "etcd" ? { ...member, [memberAnnotations.address]: address } : {},
    },
    status: { nodeInfo: { kubeletVersion: `v${version}` }, addresses: [{ type: "InternalIP", address }] },
  });
  amend(host, k3s.unit, { hasRegistered: true });
}

/** k3s removes the member that the Node's annotations name, and holds the Node until it has. */
function finalize(world: World, { metadata: { name, annotations = {}, deletionTimestamp } }, via: Host): void {
  const raft = k3sOn(via).store === "etcd" ? raftOf(world, via, "k3s") : undefined;
  const member = raft?.members.find(
    (one) =>
      one.name === annotations[memberAnnotations.name] &&
      addressIn(one.peerUrls[0]) === annotations[memberAnnotations.address],
  );
  if (member) {
    const rest = raft.members.filter((one) => one !== member);
    if (deletionTimestamp !== "by hand") stage.run?.rules.checkReconfiguration(raft, rest, `${name}, by its Node,`);
    if (askEtcd(world, via, via, "Cluster/MemberRemove", { id: member.id })) return;
  }
  world.objects.delete(nodePath(name));
  world.objects.delete(secretPath(name));
  stage.run?.note("deleted the Node", name);
}

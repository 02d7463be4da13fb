import { isApiUp } from "../api.ts";
import type { ModelCluster } from "../cluster.ts";
import { dataOf, quorumOf, votersOf } from "../etcd.ts";
import type { Host } from "../host.ts";
import type { Mishap } from "../simulation/mishap.ts";
import { listedHosts, votingHosts } from "../simulation/state.ts";
import type { World } from "../world.ts";
import { clustersOf, loseData, pathsIn } from "./datastore.ts";
import { nodePath } from "./nodes.ts";
import { k3sOn, k3sUnits } from "./unit.ts";

const settings = [
  { k3s_kubelet_args: ["max-pods=200"] },
  { k3s_tls_san: ["api.example.org"] },
  { k3s_node_labels: ["tier=gold"] },
  { k3s_no_servicelb: true },
  { k3s_disable_network_policy: true },
  { api_endpoint: "192.0.2.200" },
  { https_proxy: "http://user:hunter22@proxy.example.org:3128" },
  { k3s_registries: { configs: { "registry.example.org": { auth: { username: "user", password: "hunter23" } } } } },
];
const releases = ["1.33.4+k3s1", "1.33.4+k3s2", "1.34.3+k3s1"];
const racks = { server: ["a", "b", "c", "f", "g"], agent: ["d", "e", "h"] };
const usual = pathsIn("/var/lib/rancher/k3s");

export const embeddedRaft = (world: World) => world.rafts.get(clustersOf(world).at(-1)?.raftId);
export const isFounded = ({ world }: ModelCluster) => world.all().some((host) => host.facts().marks.has("formed.k3s"));
export const nodesOf = ({ inventory: { groups }, world }: ModelCluster) =>
  [...groups.server, ...groups.agent].map((name) => world.host(name));

/** Whether the servers of the inventory would still have the cluster, and a quorum of it, without that host's disk. */
function survives(cluster: ModelCluster, without?: Host): boolean {
  const { world, inventory } = cluster;
  const servers = inventory.groups.server.map((name) => world.host(name)).filter((host) => host !== without);
  const raft = embeddedRaft(world);
  if (!raft)
    return servers.some((host) =>
      host.files.has(clustersOf(world)[0].endpoint ? `${usual.server}/token` : usual.sqlite),
    );
  const left = votingHosts(world, raft).filter((host) => host !== without);
  const voters = votersOf(raft.members).length;
  const listed = left.filter((host) => servers.includes(host));
  // A learner may be promoted at any moment, and --prune removes no majority.
  return (
    left.length >= quorumOf(raft.members.length) &&
    listed.length >= Math.ceil(voters / 2) &&
    servers.length >= voters / 2
  );
}

export const editSetting: Mishap = (cluster, pick) => {
  const edit = pick(settings);
  cluster.set(edit);
  return [`set ${JSON.stringify(edit)}`];
};

export const revertSetting: Mishap = (cluster, pick) => {
  const name = pick(settings.flatMap(Object.keys).filter((one) => one in cluster.inventory.variables));
  if (name) cluster.unset(name);
  return name ? [`unset ${name}`] : [];
};

export const upgrade: Mishap = (cluster, pick) => {
  const release = pick(releases.slice(releases.indexOf(String(cluster.inventory.variables.k3s_version)) + 1));
  if (release) cluster.set({ k3s_version: release });
  return release ? [`set k3s_version=${release}`] : [];
};

/** Among the newcomers are former nodes, with what they have left on their disks. */
const changeGroup =
  (group: keyof typeof racks): Mishap =>
  (cluster, pick) => {
    const { inventory, world } = cluster;
    const listed = inventory.groups[group];
    const spare = racks[group].filter((name) => !listed.includes(name) && !world.host(name).isScrapped);
    const [leaver, newcomers] = [pick([pick(listed), undefined]), spare.slice(0, pick([0, 1, 1, 2]))];
    // With its Node gone, nothing in the cluster would tell of it.
    if (leaver && k3sOn(world.host(leaver)) && !world.objects.has(nodePath(leaver))) return [];
    if (!isFounded(cluster) || (!leaver && newcomers.length === 0)) return [];
    cluster.setGroup(group, [...listed.filter((name) => name !== leaver), ...newcomers].sort());
    if (survives(cluster)) return [`list the ${group}s ${cluster.inventory.groups[group]}`];
    cluster.inventory = inventory;
    return [];
  };

export const [changeServers, changeAgents] = [changeGroup("server"), changeGroup("agent")];

export const reinstall: Mishap = (cluster, pick) => {
  const host = pick(nodesOf(cluster));
  if (!isFounded(cluster) || !survives(cluster, host)) return [];
  cluster.world.reinstall(host.name);
  return [`reinstall ${host.name}`];
};

export const scrap: Mishap = (cluster, pick) => {
  const host = pick(nodesOf(cluster));
  if (!isFounded(cluster) || !survives(cluster, host)) return [];
  const group = racks.server.includes(host.name) ? "server" : "agent";
  cluster.setGroup(
    group,
    cluster.inventory.groups[group].filter((name) => name !== host.name),
  );
  host.powerOff();
  host.isScrapped = true;
  return [`scrap ${host.name}`];
};

export const loseStore: Mishap = (cluster, pick) => {
  const host = cluster.world.host(pick(cluster.inventory.groups.server));
  if (!dataOf(host, "k3s") || !isFounded(cluster) || !survives(cluster, host)) return [];
  loseData(host);
  return [`lose the data of k3s on ${host.name}`];
};

export const deleteNode: Mishap = (cluster, pick) => {
  const host = pick(nodesOf(cluster));
  if (
    !isApiUp(cluster.world) ||
    cluster.world.all().some(({ side }) => side !== 0) ||
    !cluster.world.objects.has(nodePath(host.name)) ||
    !isFounded(cluster) ||
    !survives(cluster, host)
  )
    return [];
  cluster.world.patch(nodePath(host.name), { metadata: { deletionTimestamp: "by hand" } });
  // etcd removes a member only when it has been in touch with the others for a while.
  for (const ms of [0, 6_000]) cluster.world.pass(ms);
  return [`delete the Node ${host.name}`];
};

export const deleteFile: Mishap = (cluster, pick) => {
  const host = pick(nodesOf(cluster));
  const path = pick([...host.ledger].filter((one) => host.files.has(one)));
  if (path) host.files.delete(path);
  return path ? [`delete ${host.name} ${path}`] : [];
};

/** systemd starts it again. */
export const crash: Mishap = (cluster, pick) => {
  const host = pick(nodesOf(cluster));
  const unit = k3sUnits.find((one) => host.isUp(one));
  if (unit) host.update(unit, { phase: "launched" });
  return unit ? [`crash ${unit} on ${host.name}`] : [];
};

export const stopServers: Mishap = (cluster) => {
  for (const host of listedHosts(cluster)) if (host.services.has("k3s")) host.update("k3s", { phase: "stopped" });
  return ["stop all servers"];
};

export const partition: Mishap = (cluster, pick) => {
  const host = pick(nodesOf(cluster));
  cluster.world.partition([host], 1);
  return [`partition ${host.name}`];
};

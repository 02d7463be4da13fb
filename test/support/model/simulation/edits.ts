import type { ModelCluster } from "../cluster.ts";
import type { Host } from "../host.ts";
import type { ModelInventory } from "../inventory.ts";
import type { Mishap, Pick } from "./mishap.ts";
import { isFounded, isMendable, nodesOf, versionsIn } from "./state.ts";

const etcdSettings = [{ etcd_heartbeat_interval: 200 }, { etcd_cert_alt_names: ["etcd.example.org"] }];
const kubernetesSettings = [
  { event_ttl_duration: "2h" },
  { kube_controller_node_monitor_period: "6s" },
  { kubelet_max_pods: 50 },
  { https_proxy: "http://user:hunter22@proxy.example.org:3128" },
  { kubernetes_audit: true },
  { loadbalancer_apiserver_type: "haproxy" },
  { supplementary_addresses_in_ssl_keys: ["api.example.org"] },
  { node_labels: { tier: "gold" } },
  { kube_proxy_mode: "iptables" },
];

/** The machines that may become members. */
const rack = ["a", "b", "c", "x", "y", "z"];

export const editSetting: Mishap = (cluster, pick) => {
  const edit = pick([...etcdSettings, ...(cluster.inventory.groups.kube_node ? kubernetesSettings : [])]);
  cluster.set(edit);
  return [`set ${JSON.stringify(edit)}`];
};

export const revertSetting: Mishap = (cluster, pick) => {
  const edited = [...etcdSettings, ...kubernetesSettings].flatMap(Object.keys);
  const name = pick(edited.filter((one) => one in cluster.inventory.variables));
  if (!name) return [];
  cluster.unset(name);
  return [`unset ${name}`];
};

export const addEventsCluster: Mishap = (cluster) => {
  if (cluster.inventory.variables.etcd_events_cluster_enabled) return [];
  cluster.set({ etcd_events_cluster_enabled: true });
  return ["enable the cluster for events"];
};

export const reorder: Mishap = (cluster) => {
  for (const [group, hosts] of Object.entries(cluster.inventory.groups)) cluster.setGroup(group, hosts.toReversed());
  return ["reverse the inventory"];
};

/** Among them are former members, with what they have left on their disks. */
export function spareHosts({ inventory, world }: ModelCluster): string[] {
  return rack.filter((name) => !inventory.groups.etcd.includes(name) && !world.host(name).isScrapped);
}

function some(items: readonly string[], count: number, pick: Pick): string[] {
  return [...new Set(Array.from({ length: count }, () => pick(items)))].filter(Boolean);
}

/** Does nothing if the inventory would be that of another cluster. */
export function regroup(cluster: ModelCluster, changes: ModelInventory["groups"]): string[] {
  const { inventory } = cluster;
  const changed = Object.entries(changes).filter(([group, hosts]) => hosts.join() !== inventory.groups[group].join());
  if (!isFounded(cluster) || changed.some(([group, hosts]) => hosts.length === 0 && group !== "etcd_clients"))
    return [];
  for (const [group, hosts] of changed) cluster.setGroup(group, hosts.toSorted());
  if (isMendable(cluster)) return changed.map(([group, hosts]) => `list ${group}=${hosts.toSorted()}`);
  cluster.inventory = inventory;
  return [];
}

export function changeMembers(cluster: ModelCluster, out: readonly string[], joining: readonly string[]): string[] {
  return regroup(cluster, {
    etcd: [...cluster.inventory.groups.etcd.filter((name) => !out.includes(name)), ...joining],
  });
}

/** Puts one of the hosts into the group, or takes it out. */
const toggle =
  (group: string, candidates: readonly string[]): Mishap =>
  (cluster, pick) => {
    const name = pick(candidates);
    const hosts = cluster.inventory.groups[group];
    if (cluster.world.host(name).isScrapped) return [];
    return regroup(cluster, { [group]: hosts.includes(name) ? hosts.filter((one) => one !== name) : [...hosts, name] });
  };

export const changeWorkers = toggle("kube_node", ["b", "d", "e", "f"]);
export const changeControlPlane = toggle("kube_control_plane", ["a", "b", "c", "d"]);

export const grow: Mishap = (cluster, pick) =>
  changeMembers(cluster, [], some(spareHosts(cluster), pick([1, 2]), pick));

export const shrink: Mishap = (cluster, pick) =>
  changeMembers(cluster, some(cluster.inventory.groups.etcd, pick([1, 2]), pick), []);

export const replace: Mishap = (cluster, pick) =>
  changeMembers(cluster, [pick(cluster.inventory.groups.etcd)], some(spareHosts(cluster), 1, pick));

export const moveMembers: Mishap = (cluster) => {
  const { etcd } = cluster.inventory.groups;
  return changeMembers(cluster, etcd, spareHosts(cluster).slice(0, etcd.length));
};

export const renameMember: Mishap = (cluster, pick) => {
  const host = pick(cluster.inventory.groups.etcd);
  if (!isFounded(cluster)) return [];
  cluster.setOn(host, { etcd_member_name: `${host}-renamed` });
  return [`rename the member on ${host}`];
};

const numberOf = ({ address }: Host) => Number(address.split(".")[3]);
const secondAddressOf = (host: Host) => `192.0.2.${numberOf(host) + 100}`;
const hasMoved = (host: Host) => numberOf(host) > 100 || host.aliases.length > 0;

/** One member keeps its address, by which the others and the API servers find the cluster. */
function movable({ inventory, world }: ModelCluster): string[] {
  const unmoved = inventory.groups.etcd.filter((name) => !hasMoved(world.host(name)));
  return unmoved.length > 2 || inventory.groups.etcd.length === 1 ? unmoved : [];
}

export const readdressMember: Mishap = (cluster, pick) => {
  const name = pick(movable(cluster));
  if (!name || !isFounded(cluster)) return [];
  const host = cluster.world.host(name);
  host.aliases = [secondAddressOf(host)];
  cluster.setOn(name, { etcd_address: host.aliases[0] });
  return [`move the member on ${name} to a second address`];
};

/** The old address is gone before kubekeel hears of it. */
export const readdressHost: Mishap = (cluster, pick) => {
  const { world } = cluster;
  const name = pick(movable(cluster).filter((one) => !nodesOf(cluster).includes(one)));
  // Two such members could not find each other, which takes a second run: the scenarios have that.
  const isStranded = (host) =>
    [...host.services.values()].some(({ process }) => process && !host.holds(process.peerAddress));
  if (!name || !isFounded(cluster) || world.all().some(isStranded)) return [];
  const host = world.host(name);
  host.address = secondAddressOf(host);
  return [`give ${name} another address`];
};

export const readdressNode: Mishap = (cluster, pick) => {
  const name = pick(nodesOf(cluster).filter((one) => !cluster.inventory.groups.etcd.includes(one)));
  const host = name && cluster.world.host(name);
  if (!host || hasMoved(host) || !isFounded(cluster)) return [];
  host.aliases = [secondAddressOf(host)];
  cluster.setOn(name, { ip: host.aliases[0] });
  return [`move the node ${name} to a second address`];
};

function set(cluster: ModelCluster, name: string, value: unknown): string[] {
  if (value === undefined || value === cluster.inventory.variables[name] || !isFounded(cluster)) return [];
  cluster.set({ [name]: value });
  return [`set ${name}=${JSON.stringify(value)}`];
}

export const setting =
  (name: string, value: unknown): Mishap =>
  (cluster) =>
    set(cluster, name, value);

export const listing =
  (groups: ModelInventory["groups"]): Mishap =>
  (cluster) =>
    regroup(cluster, groups);

const etcdReleases = ["3.4.37", "3.5.21", "3.5.33", "3.6.14", "3.7.1"];

/** One step on, if the last is done. Half-way it may go back instead. */
export const changeEtcdVersion: Mishap = (cluster) => {
  const versions = versionsIn(cluster.world).sort();
  const wanted = cluster.inventory.variables.etcd_version;
  if (versions.every((one) => one === wanted))
    return set(cluster, "etcd_version", etcdReleases[etcdReleases.indexOf(wanted) + 1]);
  return set(cluster, "etcd_version", versions[0]);
};

export const changeDeployment: Mishap = (cluster, pick) =>
  set(cluster, "etcd_deployment_type", pick(["host", "containerd", "podman"]));

export const moveData: Mishap = (cluster, pick) => set(cluster, "etcd_data_dir", pick(["/var/lib/etcd", "/srv/etcd"]));

export const poisonSettings: Mishap = (cluster) => set(cluster, "etcd_extra_vars", { ETCD_MAX_WALS: "many" });

const successors = { "1.30.14": "1.31.14", "1.33.4": "1.34.3", "1.7.34": "2.3.4" };

export const upgradeNodes: Mishap = (cluster, pick) => {
  const name = pick(["kube_version", "kube_version", "containerd_version"]);
  return set(cluster, name, successors[cluster.inventory.variables[name]]);
};

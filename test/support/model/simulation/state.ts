import { markPath } from "../../../../src/host/files.ts";
import { marks } from "../../../../src/host/record.ts";
import { isApiUp } from "../api.ts";
import type { ModelCluster } from "../cluster.ts";
import { type Listed, quorumOf, type Raft, votersOf } from "../etcd.ts";
import type { Host } from "../host.ts";
import { etcdProgram, manifestOf } from "../services.ts";
import type { World } from "../world.ts";

// What the operator could know of the cluster, were they told everything.

export function listedHosts({ inventory, world }: ModelCluster): Host[] {
  return [...new Set(Object.values(inventory.groups).flat())].map((name) => world.host(name));
}

export function servedRafts(world: World): Raft[] {
  return [...world.rafts.values()].filter(({ index }) => index > 0);
}

/** Whether all that was begun has served, with all its founders. */
export function isFounded({ world, inventory }: ModelCluster): boolean {
  const parts = [
    "etcd",
    ...[...world.rafts.values()].map(({ unit }) => unit),
    ...(inventory.groups.kube_node ? ["kubernetes"] : []),
  ];
  return parts.every((part) => world.all().some((host) => host.files.has(markPath(marks.formed(part)))));
}

export function nodesOf({ inventory: { groups } }: ModelCluster): string[] {
  return [...new Set([...(groups.kube_control_plane ?? []), ...(groups.kube_node ?? [])])];
}

export const lacksApi = (cluster: ModelCluster) => nodesOf(cluster).length > 0 && !isApiUp(cluster.world);

/** kubekeel installs podman on no host that is yet to become a node. */
export function lackingPodman(cluster: ModelCluster): Host[] {
  const { world, inventory } = cluster;
  if (inventory.variables.etcd_deployment_type !== "podman") return [];
  const hosts = nodesOf(cluster)
    .filter((name) => inventory.groups.etcd.includes(name))
    .map((name) => world.host(name));
  return hosts.filter(
    (host) => !host.files.has("/etc/kubernetes/kubelet.conf") && !host.facts().commands.has("podman"),
  );
}

export const isSharedSecret = (path: string) => /\/(ca|sa|front-proxy-ca|ca-key)\.|secrets_encryption/.test(path);

/** The host that has the member's data where it would start from it. */
export function homeOf(world: World, { id }: Listed): Host | undefined {
  const holds = ([folder, { memberId }]) => memberId === id && folder.endsWith("/member/wal");
  return world.all().find((host) => !host.isScrapped && [...host.etcdData].some(holds));
}

export function votingHosts(world: World, raft: Raft): Host[] {
  return votersOf(raft.members).flatMap((voter) => homeOf(world, voter) ?? []);
}

/**
 * Whether, without that host, a quorum would still have its data, and the inventory would name one of those hosts, and
 * one of the control plane that has all its secrets, and would keep half of the nodes.
 */
export function isMendable(cluster: ModelCluster, without?: Host): boolean {
  const { world, inventory } = cluster;
  const { etcd, kube_control_plane: controlPlane } = inventory.groups;
  const isWhole = (host: Host) =>
    host !== without && [...host.ledger].every((path) => !isSharedSecret(path) || host.files.has(path));
  const serves = (host: Host) => isWhole(host) && host.services.has("kube-apiserver");
  if (etcd.length === 0 || controlPlane?.some((name) => serves(world.host(name))) === false) return false;
  const nodes = nodesOf(cluster);
  const leaving = world.all().filter(({ name, services }) => services.has("kubelet") && !nodes.includes(name));
  if (leaving.length > nodes.length) return false;
  return [...world.rafts.values()].every((raft) => {
    const left = votingHosts(world, raft).filter((host) => host !== without);
    const isKnown = (host: Host) => isWhole(host) && listedHosts(cluster).includes(host);
    return left.length >= quorumOf(votersOf(raft.members).length) && left.some(isKnown);
  });
}

/** What each API server's manifest names, the newest last. */
export function apiVersionsIn(world: World): string[] {
  const hosts = world.all().filter(({ isScrapped }) => !isScrapped);
  return hosts
    .flatMap((host) => /apiserver:v([\d.]+)/.exec(host.read(manifestOf("kube-apiserver")) ?? "")?.[1] ?? [])
    .sort();
}

/** What each voter runs, or would start. */
export function versionsIn(world: World, rafts = servedRafts(world)): string[] {
  return rafts.flatMap((raft) =>
    votingHosts(world, raft).map(
      (host) => (!host.isUp(raft.unit) && etcdProgram(host, raft.unit)) || host.service(raft.unit).process.version,
    ),
  );
}

import { isApiUp } from "../api.ts";
import type { Flags, ModelCluster } from "../cluster.ts";
import { answersClients, quorumOf, type Raft, votersOf, working } from "../etcd.ts";
import { runningVersion } from "../services.ts";
import { apiVersionsIn, homeOf, lackingPodman, listedHosts, servedRafts, versionsIn, votingHosts } from "./state.ts";

/** What a check says when a service that it depends on is down and stays so. */
export const degraded = [
  "etcd-degraded",
  "etcd-request-failed",
  "snapshot-failed",
  "service-failed",
  "control-plane-degraded",
  "api-request-failed",
  "node-not-ready",
  "drain-stuck",
  "command-failed",
  "timed-out",
];

/** The codes with which `apply` may refuse or fail in this state. With none, it must succeed. */
export function excusesFor(cluster: ModelCluster, { limit, prune }: Flags): Set<string> {
  const { world } = cluster;
  const listed = listedHosts(cluster);
  const isCut = world.all().some(({ side }) => side !== 0);
  const isBroken = world.all().some(({ services }) => [...services.values()].some(({ broken }) => broken));
  return new Set([
    ...(listed.some((host) => !host.answersSsh) ? ["host-unreachable"] : []),
    ...(isCut ? ["peer-unreachable"] : []),
    ...(isCut || isBroken ? ["left-inventory", "quorum-lost", ...degraded] : []),
    ...(cluster.inventory.variables.etcd_extra_vars ? degraded : []),
    ...(!prune && hasDemoted(cluster) ? ["change-unsupported"] : []),
    ...(blocksUpgrade(cluster) ? ["upgrade-refused"] : []),
    ...(lackingPodman(cluster).length > 0 ? ["host-unsupported"] : []),
    ...(limit ? ["limit-too-narrow", ...degraded] : []),
    ...servedRafts(world).flatMap((raft) => excusesIn(cluster, raft, prune)),
  ]);
}

/** Kubernetes is upgraded only while it works, and with all its API servers. */
function blocksUpgrade({ world, inventory }: ModelCluster): boolean {
  const kubelets = world.all().flatMap((host) => (host.isScrapped ? [] : (runningVersion(host, "kubelet") ?? [])));
  if ([...apiVersionsIn(world), ...kubelets].every((version) => version === inventory.variables.kube_version))
    return false;
  const servers = world.all().filter(({ services }) => services.has("kube-apiserver"));
  const isListed = ({ name }) => inventory.groups.kube_control_plane.includes(name);
  return !isApiUp(world) || !servers.filter(({ isScrapped }) => !isScrapped).every(isListed);
}

function hasDemoted(cluster: ModelCluster): boolean {
  const isDemoted = ({ name }) => !cluster.inventory.groups.kube_control_plane?.includes(name);
  return listedHosts(cluster).some((host) => isDemoted(host) && host.facts().record?.layout.node?.controlPlane);
}

function excusesIn(cluster: ModelCluster, raft: Raft, prune = false): string[] {
  const { world, inventory } = cluster;
  const answers = working(world, raft)
    .filter(answersClients)
    .map(({ host }) => host);
  const isMember = (host) => inventory.groups.etcd.includes(host?.name);
  const canServe = (host) => answers.includes(host) || isMember(host);
  const voters = votersOf(raft.members);
  const hostOf = (member) => homeOf(world, member) ?? world.hosts.get(world.nameAt(member.peerUrls[0]));
  const strays = raft.members.filter((member) => !isMember(hostOf(member)));
  const leavers = strays.filter(({ name, isLearner }) => name !== "" && !isLearner);

  const lacksQuorum = votingHosts(world, raft).filter(canServe).length < quorumOf(voters.length);
  const needsPrune = !prune && strays.some((member) => member.name !== "" && !answers.includes(hostOf(member)));
  const wasRemoved = (name) =>
    [...world.host(name).etcdData].some(
      ([folder, data]) => folder.endsWith("/member/wal") && data.clusterId === raft.id,
    ) && !raft.members.some((member) => homeOf(world, member)?.name === name);
  const isUntraceable = (member) => !homeOf(world, member) && hostOf(member)?.aliases.length > 0;
  // A plan has no member list unless a host of the inventory answers. It brings the cluster up for the next.
  const isBlind =
    (strays.length > 0 || raft.members.some(isUntraceable) || inventory.groups.etcd.some(wasRemoved)) &&
    !answers.some((host) => listedHosts(cluster).includes(host));
  const wanted = inventory.variables.etcd_version;
  const isUpgrade = versionsIn(world).some((version) => version !== wanted);
  const isDown = !answers.some((host) => listedHosts(cluster).includes(host));
  const isDowngrade =
    Number(wanted.split(".")[1]) < raft.minor || versionsIn(world).every((version) => version > wanted);
  return [
    ...((isUpgrade && isDown) || isDowngrade ? ["upgrade-refused"] : []),
    ...(isBlind && !lacksQuorum ? ["etcd-degraded", "service-failed"] : []),
    ...(lacksQuorum ? ["quorum-lost", "etcd-data-lost", "left-inventory", ...degraded] : []),
    ...(needsPrune ? ["left-inventory", ...degraded] : []),
    ...(prune && leavers.length > inventory.groups.etcd.length ? ["removes-majority"] : []),
  ];
}

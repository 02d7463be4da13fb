import type { ModelCluster } from "../cluster.ts";
import { votersOf, working } from "../etcd.ts";
import { addByHand, relist } from "../etcdctl.ts";
import type { Host } from "../host.ts";
import { etcdUnits, pods } from "../services.ts";
import { changeMembers, regroup, spareHosts } from "./edits.ts";
import type { Mishap, Pick } from "./mishap.ts";
import { isFounded, isMendable, isSharedSecret, lackingPodman, listedHosts, servedRafts } from "./state.ts";

export const stopUnit: Mishap = (cluster, pick) => {
  const host = pick(listedHosts(cluster));
  const unit = pick([...host.services.keys()].filter((name) => !pods.includes(name)));
  if (!unit) return [];
  host.update(unit, { phase: "stopped" });
  return [`stop ${host.name} ${unit}`];
};

export const stopHost: Mishap = (cluster, pick) => {
  const host = pick(listedHosts(cluster));
  for (const name of host.services.keys()) host.update(name, { phase: "stopped" });
  return [`stop everything on ${host.name}`];
};

export const stopAllMembers: Mishap = (cluster) => {
  for (const host of listedHosts(cluster)) {
    for (const unit of etcdUnits) if (host.services.has(unit)) host.update(unit, { phase: "stopped" });
  }
  return ["stop all members"];
};

export const breakMember: Mishap = ({ world, inventory }, pick) => {
  const host = world.host(pick(inventory.groups.etcd));
  const unit = pick(etcdUnits.filter((one) => host.isUp(one)));
  if (!unit) return [];
  host.update(unit, { broken: true });
  return [`break ${host.name} ${unit}`];
};

export const powerOff: Mishap = (cluster, pick) => {
  const host = pick(listedHosts(cluster));
  host.powerOff();
  return [`power off ${host.name}`];
};

export const cutSsh: Mishap = (cluster, pick) => {
  const host = pick(listedHosts(cluster));
  host.refusesSsh = true;
  return [`cut SSH to ${host.name}`];
};

export const powerCut: Mishap = ({ world }) => {
  for (const host of world.all()) {
    host.powerOff();
    host.powerOn();
  }
  return ["cut the power of all hosts"];
};

export const partition: Mishap = ({ world, inventory: { groups } }, pick) => {
  const names = [...new Set([pick(groups.etcd), pick(groups.etcd)])].slice(0, pick([1, 1, 2]));
  world.partition(
    names.map((name) => world.host(name)),
    1,
  );
  return [`partition ${names}`];
};

export const moveLead: Mishap = ({ world }, pick) => {
  const raft = pick(servedRafts(world));
  const successor = raft && pick(working(world, raft));
  if (!successor) return [];
  raft.leader = successor.id;
  return [`${successor.host.name} leads ${raft.unit}`];
};

/** All that only the operator can put right. */
export const mend: Mishap = (cluster) => {
  const { world } = cluster;
  cluster.unset("etcd_extra_vars");
  for (const host of lackingPodman(cluster))
    host.quirks = { ...host.quirks, commands: new Set([...host.facts().commands, "podman"]) };
  world.partition(world.all(), 0);
  for (const host of world.all()) {
    host.powerOn();
    host.refusesSsh = false;
    for (const [name, { broken }] of host.services) if (broken) host.update(name, { broken: false });
  }
  return ["mend hosts, network and settings"];
};

/** Never the last copy of a shared secret: losing that is a refusal, which the scenarios cover. */
export const deleteFile: Mishap = (cluster, pick) => {
  const hosts = listedHosts(cluster);
  const host = pick(hosts);
  const path = pick([...host.ledger].filter((one) => host.files.has(one)));
  if (!path || (isSharedSecret(path) && !(isFounded(cluster) && isMendable(cluster, host)))) return [];
  host.files.delete(path);
  return [`delete ${host.name} ${path}`];
};

function expendable(cluster: ModelCluster, pick: Pick): Host | undefined {
  const host = pick(listedHosts(cluster));
  return isFounded(cluster) && isMendable(cluster, host) ? host : undefined;
}

export const loseData: Mishap = (cluster, pick) => {
  const host = cluster.world.host(pick(cluster.inventory.groups.etcd));
  const unit = pick(etcdUnits.filter((one) => host.services.get(one)?.process));
  if (!unit || !isFounded(cluster) || !isMendable(cluster, host)) return [];
  const { process, phase } = host.service(unit);
  host.etcdData.delete(process.logDir);
  // It dies, and systemd starts it again.
  if (phase !== "stopped") host.update(unit, { phase: "launched" });
  return [`lose the data of ${unit} on ${host.name}`];
};

export const reinstall: Mishap = (cluster, pick) => {
  const host = expendable(cluster, pick);
  if (host) cluster.world.reinstall(host.name);
  return host ? [`reinstall ${host.name}`] : [];
};

export const scrap: Mishap = (cluster, pick) => {
  const host = expendable(cluster, pick);
  if (!host) return [];
  const without = (hosts: readonly string[]) => hosts.filter((name) => name !== host.name);
  const groups = Object.fromEntries(
    Object.entries(cluster.inventory.groups).map(([group, hosts]) => [group, without(hosts)]),
  );
  const successors = cluster.inventory.groups.etcd.includes(host.name)
    ? spareHosts(cluster).slice(0, pick([0, 1, 1]))
    : [];
  const edit = regroup(cluster, { ...groups, etcd: [...groups.etcd, ...successors] });
  if (edit.length === 0) return [];
  host.powerOff();
  host.isScrapped = true;
  return [`scrap ${host.name}`, ...edit];
};

/** `etcdctl member add`, and nothing after it. */
export const halfAdd: Mishap = (cluster, pick) => {
  const { world } = cluster;
  const raft = pick(servedRafts(world));
  const name = pick(spareHosts(cluster));
  if (!name || !isFounded(cluster) || working(world, raft).length < raft.members.length) return [];
  const host = world.host(name);
  if (raft.members.some(({ peerUrls }) => world.nameAt(peerUrls[0]) === name)) return [];
  const isLearner = votersOf(raft.members).length < 2 || pick([true, false]);
  addByHand(world, raft, host, isLearner);
  const edit = pick([true, false]) ? changeMembers(cluster, [], [name]) : [];
  return [`add ${name} to ${raft.unit} by hand, as a ${isLearner ? "learner" : "voter"}`, ...edit];
};

/** `etcdctl member remove`, of a member that the inventory goes on listing. */
export const removeByHand: Mishap = (cluster, pick) => {
  const { world } = cluster;
  const raft = pick(servedRafts(world));
  const peers = raft && isFounded(cluster) ? working(world, raft) : [];
  const peer = pick(peers.slice(1));
  if (!peer || peers.length < raft.members.length || !isMendable(cluster, peer.host)) return [];
  relist(
    world,
    raft,
    raft.members.filter(({ id }) => id !== peer.id),
  );
  return [`remove ${peer.host.name} from ${raft.unit} by hand`];
};

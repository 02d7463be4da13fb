import { minorOf } from "../../artifacts/upgrade-paths.ts";
import { listHosts, type Problem } from "../../errors.ts";
import { hexId } from "../../etcd/client.ts";
import { foundSetup } from "../../etcd/found-setup.ts";
import { versionOfPod } from "../../etcd/inherit/source.ts";
import { quorumOf, votersOf } from "../../etcd/peers.ts";
import { asStored, headroomMb } from "../../etcd/store.ts";
import { marks } from "../../host/record.ts";
import { tally } from "../../pki/election.ts";
import { checkHalted, markOn, ofSurvivor, revivingFrom } from "./marks.ts";
import type { Remains, Survivor, Wreck } from "./survivors.ts";

/** A lone member under the mark may be one whose rebuilding was cut short. A cluster with more is never taken apart. */
export function isBroken({ roster }: Remains, { hosts }: Wreck): boolean {
  return !roster.hasQuorum || (roster.listed?.length === 1 && markOn(hosts, marks.halted) !== undefined);
}

/** An earlier run has got past the rebuilding. A survivor of k3s is stopped by then, for the ordinary plan to start. */
export function isRebuilt({ hosts, clusters, k3s }: Wreck): boolean {
  const isOnItsWay = ({ roster, survivors }: Remains): boolean =>
    roster.hasQuorum || (k3s?.store === "etcd" && survivors.length === 1 && survivors.every(isStopped));
  return revivingFrom(hosts) === ofSurvivor && clusters.every(isOnItsWay);
}

function isStopped({ member: { host, layout } }: Survivor): boolean {
  return (host.units.get(layout.unit)?.activity ?? "stopped") === "stopped";
}

export function checkRecovery(wreck: Wreck, from: string | undefined): readonly Problem[] {
  const { hosts, clusters, hasLostEvents } = wreck;
  const halted = markOn(hosts, marks.halted);
  if (halted === "restore") return checkHalted(hosts);
  if (clusters.length === 0) {
    const cause = "no host that answers has a member of etcd with any data";
    return [{ code: "no-cluster", cause, fix: "bring one back, or use `kubekeel restore`" }];
  }
  const broken = clusters.filter((remains) => isBroken(remains, wreck));
  if (broken.length === 0 && !hasLostEvents && !halted) {
    const fix = "`kubekeel apply` replaces a member that is lost; see `kubekeel plan`";
    return [{ code: "recovery-refused", cause: "etcd has its quorum, and there is nothing to recover", fix }];
  }
  return broken.flatMap((remains) => [
    ...checkUnseen(remains),
    ...checkOneHistory(remains, from),
    ...(halted ? [] : checkLost(remains, wreck)),
    ...checkChoice(remains, from),
  ]);
}

function checkUnseen({ roster, unseen }: Remains): readonly Problem[] {
  if (unseen.length === 0) return [];
  const names = listHosts(unseen.map(({ host }) => host));
  const state = unseen.some(({ health }) => !health.fault) ? "has its quorum" : "still runs";
  return [
    {
      code: "recovery-refused",
      cause: `${roster.cluster.unit} ${state} on ${names}, which only SSH does not reach, and what was written there would be lost`,
      fix: "mend the way there, and run `kubekeel apply`; to give that data up, power those hosts off first",
    },
  ];
}

function checkOneHistory({ roster, survivors }: Remains, from: string | undefined): readonly Problem[] {
  const camps = tally(
    survivors.flatMap(({ member, position }) =>
      position ? [{ host: member.host.name, value: hexId(position.clusterId) }] : [],
    ),
  );
  if (camps.length < 2 || from) return [];
  const rivals = camps.map(({ value, hosts }) => `${value} on ${listHosts(hosts)}`).join(" and ");
  const cause = `the survivors of ${roster.cluster.unit} hold the data of separate clusters: ${rivals}`;
  return [{ code: "rival-clusters", cause, fix: "name the one to keep with --from" }];
}

/** With most voters' data at hand, starting them loses nothing. */
function checkLost({ roster: { cluster, listed }, survivors }: Remains, { spec }: Wreck): readonly Problem[] {
  const inInventory = spec.etcd.clusters.find(({ name }) => name === cluster.name)?.members.length;
  const wanted = inInventory ?? spec.k3s?.nodes.filter(({ role }) => role === "server").length ?? 0;
  const voters = listed ? votersOf(listed).length : wanted;
  const voting = survivors.filter(({ health, position }) => position && !health.status?.isLearner);
  if (voting.length < quorumOf(voters)) return [];
  // Members that all run and give no list are waiting for others, which the inventory has dropped.
  if (!listed && !voting.some(isStopped)) return [];
  const names = listHosts(voting.map(({ member }) => member.host.name));
  return [
    {
      code: "recovery-refused",
      cause: `${voting.length} of the ${voters} voters of ${cluster.unit} still have their data (${names}), which is a quorum`,
      fix: "start them with `kubekeel apply`; if one's data is damaged, move it away and recover again",
    },
  ];
}

function checkChoice({ roster, survivors }: Remains, from: string | undefined): readonly Problem[] {
  const { unit, name } = roster.cluster;
  const named = survivors.find(({ member }) => member.host.name === from);
  if (from && !named && name === "main") {
    const fix = `name one of ${listHosts(survivors.map(({ member }) => member.host.name))}`;
    return [{ code: "usage", cause: `${from} is no survivor of ${unit}`, fix }];
  }
  const chosen = named ?? survivors[0];
  if (!chosen) return [];
  const { host, layout } = chosen.member;
  if (!chosen.position || chosen.health.status?.isLearner) {
    const why = chosen.position ? "it is only a learner" : "its log cannot be read";
    const fix = "bring back a voter with its data, or use `kubekeel restore`";
    return [{ code: "recovery-refused", host: host.name, cause: `${unit} cannot be rebuilt from it: ${why}`, fix }];
  }
  const known = foundSetup(host, layout).version;
  const runs = chosen.health.status?.version ?? versionOfPod(host, layout);
  if (layout.inherited && known && runs && minorOf(runs) > minorOf(known)) {
    const cause = `another tool has upgraded ${unit} from ${known} to ${runs}, and kubekeel would start ${known} on its data`;
    const fix = "start it once by hand with --force-new-cluster, and then apply with that etcd_version";
    return [{ code: "recovery-refused", host: host.name, cause, fix }];
  }
  const disk = host.disks.get(asStored(host, layout).dataDir);
  const neededMb = Math.ceil(Number(chosen.health.status?.dbSize ?? 0) / 2 ** 20) + 2 * headroomMb;
  if (!disk || disk.freeMb >= neededMb) return [];
  const cause = `${disk.mountPoint} has ${disk.freeMb} MB free, and a copy of ${unit}'s data needs ${neededMb}`;
  return [{ code: "disk-full", host: host.name, cause, fix: "free some space there" }];
}

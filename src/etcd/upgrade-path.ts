import { compareReleases, minorOf } from "../artifacts/upgrade-paths.ts";
import { etcdHazard, isAtLeast } from "../artifacts/versions.ts";
import { listHosts, type Problem } from "../errors.ts";
import { presentVersion } from "../host/programs.ts";
import { foundSetup } from "./found-setup.ts";
import type { Roster } from "./membership/roster.ts";

export interface MemberVersions {
  readonly host: string;
  /** What it runs, or would if it were started now. */
  readonly runs: string;
  /** What its host had when the last upgrade began; it changes only once all the host's members are through. */
  readonly installed?: string;
}

export interface ClusterVersions {
  readonly unit: string;
  /** Those that have data. */
  readonly members: readonly MemberVersions[];
  /** The minor release that the members have agreed on, if any of them says. It never falls. */
  readonly agreed?: string;
  readonly serves: boolean;
}

export function versionsOf({ cluster, seated, strays, hasQuorum, isFounding }: Roster): ClusterVersions {
  const holders = [
    ...seated.map(({ member, health }) => ({ name: member.host.name, member, health })),
    ...strays.map(({ name, former, health }) => ({ name, member: former, health })),
  ];
  const members = holders.flatMap(({ name: host, member, health }): readonly MemberVersions[] => {
    const setup = member?.hasData ? foundSetup(member.host, member.layout) : undefined;
    const live = health.status?.version;
    // A package manager or kubeadm may have upgraded it, which no file of kubekeel's shows.
    const isShared = setup?.isForeign || setup?.runtime === "kubeadm";
    if (isShared && live && compareReleases(live, setup.version ?? live) > 0) return [{ host, runs: live }];
    const runs = setup?.version || live;
    return runs ? [{ host, runs, installed: member && presentVersion(member.host, "etcd") }] : [];
  });
  const agreed = seated
    .flatMap(({ health }) => health.clusterVersion ?? [])
    .sort(compareReleases)
    .at(-1);
  return { unit: cluster.unit, members, agreed, serves: hasQuorum || isFounding };
}

/** For each minor release: the patch to pass through, and the oldest that can go on to the next. */
const stops: Readonly<Record<number, { readonly newest: string; readonly floor?: string }>> = {
  3: { newest: "3.3.27" },
  4: { newest: "3.4.45" },
  5: { newest: "3.5.33", floor: "3.5.32" },
  6: { newest: "3.6.14", floor: "3.6.11" },
};

/** The patch release that this one must reach before its next minor release, unless it has. */
export function unmetFloor(version: string): string | undefined {
  const { floor } = stops[minorOf(version)] ?? {};
  return floor && !isAtLeast(version, floor) ? floor : undefined;
}

/** Why the cluster cannot go to `wanted`. An upgrade that is half done may go on, or back for as long as etcd allows. */
export function checkEtcdPath(wanted: string, cluster: ClusterVersions): readonly Problem[] {
  const inOrder = cluster.members.map(({ runs }) => runs).sort(compareReleases);
  const [oldest, newest] = [inOrder[0], inOrder.at(-1)];
  if (!oldest || !newest || inOrder.every((version) => version === wanted)) return [];

  const isBack = compareReleases(newest, wanted) > 0;
  const found = isBack ? newest : oldest;
  const refusal = isBack ? whyNotBack(wanted, oldest, newest, cluster) : whyNotOn(wanted, oldest, newest, cluster);
  if (!refusal) return [];
  const hosts = listHosts(cluster.members.filter(({ runs }) => runs === found).map(({ host }) => host));
  const cause = `etcd_version is ${wanted}, but ${cluster.unit} on ${hosts} runs ${found}, and ${refusal.why}`;
  return [{ code: "upgrade-refused", cause, fix: refusal.fix }];
}

type Refusal = { readonly why: string; readonly fix: string } | undefined;

function whyNotBack(wanted: string, oldest: string, newest: string, { members, agreed }: ClusterVersions): Refusal {
  const fix = `set etcd_version to ${newest} or newer`;
  if (!members.some(({ runs, installed }) => runs === wanted || installed === wanted)) {
    return { why: "etcd is not downgraded", fix };
  }
  // With no word from the members, only one that has yet to run the new release shows that it is not too late.
  const minor = minorOf(agreed ?? oldest);
  return minor > minorOf(wanted) ? { why: `the cluster's version has risen to 3.${minor}`, fix } : undefined;
}

function whyNotOn(wanted: string, oldest: string, newest: string, { serves }: ClusterVersions): Refusal {
  const hazard = etcdHazard(wanted);
  if (hazard) return { why: `${wanted} is known to corrupt data: ${hazard}`, fix: "choose a later patch release" };

  const [from, to] = [minorOf(oldest), minorOf(wanted)];
  if (from === to) return undefined;
  const { floor = oldest } = stops[from] ?? {};
  const isTooOld = !isAtLeast(oldest, floor);
  if (isTooOld || to - from > 1) {
    const passed = Object.entries(stops).filter(
      ([minor]) => Number(minor) > from - Number(isTooOld) && Number(minor) < to,
    );
    return {
      why: to - from > 1 ? "no minor release may be skipped" : `3.${to} can only follow ${floor} or newer`,
      fix: `apply with etcd_version at ${[...passed.map(([, stop]) => stop.newest), wanted].join(", then ")}`,
    };
  }
  if (serves || minorOf(newest) === to) return undefined;
  return {
    why: "no snapshot can be taken first while the cluster is down",
    fix: `bring it up with etcd_version at ${newest}, then upgrade`,
  };
}

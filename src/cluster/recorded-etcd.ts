import type { Channels, Endpoint } from "../engine/channels.ts";
import { KubekeelError, type Problem, refuseIfAny } from "../errors.ts";
import { type MemberHealth, probeMember } from "../etcd/health.ts";
import { quotaOf } from "../etcd/space.ts";
import type { MemberLayout } from "../host/record.ts";
import type { Fleet } from "./fleet.ts";
import { etcdAccess, membersOn, noCredentials, type RecordedHost, readRecordedCluster } from "./recorded.ts";

/** A member as its host's record has it, and as it answers. */
export interface RecordedMember {
  readonly host: RecordedHost;
  readonly layout: MemberLayout;
  /** Absent when no host has a certificate to ask it with. */
  readonly endpoint?: Endpoint;
  readonly health: MemberHealth;
  readonly quotaBytes: number | null;
}

export interface RecordedEtcd {
  readonly name: MemberLayout["cluster"];
  readonly members: readonly RecordedMember[];
}

/** The clusters that have a member on any of the hosts, the main one first. */
export async function probeRecordedEtcd(
  hosts: readonly RecordedHost[],
  channels: Channels,
  now: number,
): Promise<{ readonly clusters: readonly RecordedEtcd[]; readonly problems: readonly Problem[] }> {
  const access = etcdAccess(hosts, now);
  const probes = hosts.flatMap((host) =>
    membersOn(host).map(async (layout): Promise<RecordedMember> => {
      const endpoint = access && { host: host.name, address: layout.address, port: layout.clientPort, ...access };
      const health = endpoint ? await probeMember(channels, endpoint) : { fault: "it cannot be asked" };
      return { host, layout, endpoint, health, quotaBytes: quotaOf(host.files.get(layout.environmentFile) ?? "") };
    }),
  );
  const probed = await Promise.all(probes);
  return {
    clusters: (["main", "events"] as const)
      .map((name) => ({ name, members: probed.filter(({ layout }) => layout.cluster === name) }))
      .filter(({ members }) => members.length > 0),
    problems: access || probed.length === 0 ? [] : [noCredentials("etcd")],
  };
}

/** For the commands that concern etcd alone: they reach no other host. `problems` are of hosts that did not tell. */
export async function readRecordedEtcd(
  fleet: Fleet,
  { lockHolder, within }: { readonly lockHolder?: string; readonly within?: ReadonlySet<string> } = {},
): Promise<{ readonly clusters: readonly RecordedEtcd[]; readonly problems: readonly Problem[] }> {
  const names = fleet.source.hosts.filter(({ roles }) => roles.includes("etcd")).map(({ name }) => name);
  if (names.length === 0) {
    const fix = "use the tools of the cluster's own datastore";
    throw new KubekeelError({ code: "usage", cause: "this inventory has no etcd that kubekeel runs", fix });
  }
  const only = new Set(names.filter((name) => within?.has(name) ?? true));
  const { hosts, problems } = await readRecordedCluster(fleet, { lockHolder, only });
  if (hosts.length === 0) refuseIfAny(problems);
  const probed = await probeRecordedEtcd(hosts, fleet.channels, Date.now());
  refuseIfAny(probed.problems);
  return { clusters: probed.clusters, problems };
}

import type { Channels, Endpoint } from "../engine/channels.ts";
import { type Problem, refuseIfAny } from "../errors.ts";
import { type MemberHealth, probeMember } from "../etcd/health.ts";
import { quotaOf } from "../etcd/space.ts";
import type { K3sLayout, MemberLayout } from "../host/record.ts";
import type { Role } from "../spec/cluster.ts";
import type { Fleet } from "./fleet.ts";
import { etcdAccess, membersOn, noCredentials, type RecordedHost, readRecordedCluster } from "./recorded.ts";

/** A member as its host's record has it, and as it answers. */
export interface RecordedMember {
  readonly host: RecordedHost;
  readonly layout: MemberLayout;
  /** The server that it runs inside, if it is k3s's own. */
  readonly k3s?: K3sLayout;
  /** Absent when no host has a certificate to ask it with. */
  readonly endpoint?: Endpoint;
  readonly health: MemberHealth;
  readonly quotaBytes: number | null;
}

export interface RecordedEtcd {
  readonly name: MemberLayout["cluster"];
  readonly members: readonly RecordedMember[];
}

const withoutTls = { plaintext: true, authority: "", identity: { certificate: "", key: "" } } as const;

/** The clusters that have a member on any of the hosts, the main one first. */
export async function probeRecordedEtcd(
  hosts: readonly RecordedHost[],
  channels: Channels,
  now: number,
): Promise<{ readonly clusters: readonly RecordedEtcd[]; readonly problems: readonly Problem[] }> {
  const access = etcdAccess(hosts, now);
  const probes = hosts.flatMap((host) =>
    membersOn(host).map(async (layout): Promise<RecordedMember> => {
      const own = layout.plaintext ? withoutTls : access;
      const endpoint = own && { host: host.name, address: layout.address, port: layout.clientPort, ...own };
      const health = endpoint ? await probeMember(channels, endpoint) : { fault: "it cannot be asked" };
      const k3s = host.record.layout.members.includes(layout) ? undefined : host.record.layout.k3s;
      const running = host.found?.members.find((one) => one.layout === layout)?.settings;
      const settings = running
        ? { ETCD_QUOTA_BACKEND_BYTES: running["quota-backend-bytes"] ?? "" }
        : (host.files.get(k3s?.configFile ?? layout.environmentFile) ?? "");
      return { host, layout, k3s, endpoint, health, quotaBytes: quotaOf(settings) };
    }),
  );
  const probed = await Promise.all(probes);
  return {
    clusters: (["main", "events"] as const)
      .map((name) => ({ name, members: probed.filter(({ layout }) => layout.cluster === name) }))
      .filter(({ members }) => members.length > 0),
    problems: probed.every(({ endpoint }) => endpoint) ? [] : [noCredentials("etcd")],
  };
}

/** For the commands that concern etcd alone: they reach no other host. `problems` are of hosts that did not tell. */
export async function readRecordedEtcd(
  fleet: Fleet,
  { lockHolder, within }: { readonly lockHolder?: string; readonly within?: ReadonlySet<string> } = {},
): Promise<{ readonly clusters: readonly RecordedEtcd[]; readonly problems: readonly Problem[] }> {
  const withRole = (role: Role): readonly string[] =>
    fleet.source.hosts.filter(({ roles }) => roles.includes(role)).map(({ name }) => name);
  // With no hosts of its own, etcd can only be inside k3s's servers.
  const names = withRole("etcd").length > 0 ? withRole("etcd") : withRole("control-plane");
  const only = new Set(names.filter((name) => within?.has(name) ?? true));
  const { hosts, problems } = await readRecordedCluster(fleet, { lockHolder, only });
  if (hosts.length === 0) refuseIfAny(problems);
  const probed = await probeRecordedEtcd(hosts, fleet.channels, Date.now());
  refuseIfAny(probed.problems);
  return { clusters: probed.clusters, problems };
}

import type { Channels, Endpoint } from "../engine/channels.ts";
import { type ObservedHost, witnessesOf } from "../engine/observed-host.ts";
import { refuseIfAny } from "../errors.ts";
import type { MemberLayout } from "../host/record.ts";
import type { ClusterSpec, EtcdClusterSpec, Strings } from "../spec/cluster.ts";
import { type EtcdCertificates, reviewEtcdCertificates } from "./certificates.ts";
import { type MemberHealth, probeMember } from "./health.ts";
import { logDir, unitNames } from "./layout.ts";
import { checkData } from "./safety.ts";

/** What the hosts' disks say about etcd, before any member is asked. */
export interface EtcdReview {
  readonly certificates: EtcdCertificates;
  readonly clusters: readonly EtcdCluster[];
}

export interface EtcdCluster<M = Member> {
  readonly name: EtcdClusterSpec["name"];
  readonly unit: string;
  /** The hosts which remember that it has run. With none, it is yet to be bootstrapped, or half-way there. */
  readonly witnesses: readonly string[];
  readonly members: readonly M[];
}

export interface StoredMember {
  readonly host: ObservedHost;
  readonly layout: MemberLayout;
  readonly tuning: Strings;
  readonly hasData: boolean;
}

export interface Member extends StoredMember {
  readonly endpoint: Endpoint;
}

export type EtcdHealth = ReadonlyMap<Member, MemberHealth>;

export function reviewEtcd(spec: ClusterSpec, hosts: readonly ObservedHost[], now: number): EtcdReview {
  const stored = spec.etcd.clusters.map((cluster) => storedCluster(cluster, hosts));
  // Lost data comes first: with the members wiped the CA is gone too, and that would be the lesser half of the news.
  refuseIfAny(stored.flatMap(checkData));

  const certificates = reviewEtcdCertificates(spec.etcd, hosts, now);
  const withEndpoint = (member: StoredMember): readonly Member[] => {
    const { host, layout } = member;
    const identity = certificates.admins.get(host.name);
    const place = { host: host.name, address: layout.address, port: layout.clientPort };
    return identity
      ? [{ ...member, endpoint: { ...place, authority: certificates.authority.certificate, identity } }]
      : [];
  };
  return { certificates, clusters: stored.map((one) => ({ ...one, members: one.members.flatMap(withEndpoint) })) };
}

function storedCluster({ name, members }: EtcdClusterSpec, hosts: readonly ObservedHost[]): EtcdCluster<StoredMember> {
  return {
    name,
    unit: unitNames[name],
    witnesses: witnessesOf(unitNames[name], hosts),
    members: hosts.flatMap((host) => {
      const layout = host.layout.members.find(({ cluster }) => cluster === name);
      const tuning = layout && members.find((member) => member.host === host.name)?.environment;
      return layout && tuning ? [{ host, layout, tuning, hasData: host.filledStores.has(logDir(layout)) }] : [];
    }),
  };
}

/** Asks every running member at once. */
export async function probeEtcd({ clusters }: EtcdReview, channels: Channels): Promise<EtcdHealth> {
  const probes = clusters
    .flatMap(({ members }) => members)
    .map(async (member): Promise<[Member, MemberHealth]> => {
      const runs = member.host.units.get(member.layout.unit)?.activity === "active";
      return [member, runs ? await probeMember(channels, member.endpoint) : { fault: "it is not running" }];
    });
  return new Map(await Promise.all(probes));
}

import type { Endpoint } from "../engine/channels.ts";
import type { Intent } from "../engine/intent.ts";
import { type ObservedHost, witnessesOf } from "../engine/observed-host.ts";
import { refuseIfAny } from "../errors.ts";
import type { MemberLayout } from "../host/record.ts";
import { unitPath } from "../host/unit-file.ts";
import type { ClusterSpec, EtcdClusterSpec, Strings } from "../spec/cluster.ts";
import { type EtcdCertificates, reviewEtcdCertificates } from "./certificates.ts";
import { formerMembers, unitNames } from "./layout.ts";
import { mayChangeAddress } from "./member-files.ts";
import { checkData } from "./safety.ts";
import { hasStore } from "./store.ts";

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
  /** Those on hosts that the inventory keeps in another role. */
  readonly formers: readonly M[];
}

export interface StoredMember {
  readonly host: ObservedHost;
  readonly layout: MemberLayout;
  readonly tuning: Strings;
  readonly hasData: boolean;
  /** kubekeel has written its unit. */
  readonly wasSetUp: boolean;
}

export interface Member extends StoredMember {
  readonly endpoint: Endpoint;
}

export function reviewEtcd(
  spec: ClusterSpec,
  hosts: readonly ObservedHost[],
  now: number,
  intent: Intent = {},
): EtcdReview {
  const stored = spec.etcd.clusters.map((cluster) => storedCluster(cluster, hosts));
  // Lost data comes first: with the members wiped the CA is gone too, and that would be the lesser half of the news.
  refuseIfAny(stored.flatMap(checkData));

  const certificates = reviewEtcdCertificates(spec.etcd, hosts, now, intent);
  const withEndpoint = (member: StoredMember): readonly Member[] => {
    const { host, layout } = member;
    const [anyAdmin] = certificates.admins.values();
    const identity = certificates.admins.get(host.name) ?? anyAdmin;
    // Only on loopback does a member that moves answer both before its restart and after.
    const address = member.hasData && mayChangeAddress(member) ? "127.0.0.1" : layout.address;
    const place = {
      host: host.name,
      address,
      port: layout.clientPort,
      ...(layout.plaintext && { plaintext: layout.plaintext }),
    };
    return identity
      ? [{ ...member, endpoint: { ...place, authority: certificates.authority.certificate, identity } }]
      : [];
  };
  const clusters = stored.map((one) => ({
    ...one,
    members: one.members.flatMap(withEndpoint),
    formers: one.formers.flatMap(withEndpoint),
  }));
  return { certificates, clusters };
}

function storedCluster({ name, members }: EtcdClusterSpec, hosts: readonly ObservedHost[]): EtcdCluster<StoredMember> {
  const stored = (host: ObservedHost, layout: MemberLayout, tuning: Strings): StoredMember => ({
    host,
    layout,
    tuning,
    hasData: hasStore(host, layout),
    wasSetUp: host.facts.ownFiles.has(unitPath(layout.unit)),
  });
  return {
    name,
    unit: unitNames[name],
    witnesses: witnessesOf(unitNames[name], hosts),
    members: hosts.flatMap((host) => {
      const layout = host.layout.members.find(({ cluster }) => cluster === name);
      const tuning = layout && members.find((member) => member.host === host.name)?.environment;
      return layout && tuning ? [stored(host, layout, tuning)] : [];
    }),
    formers: hosts.flatMap((host) =>
      formerMembers(host).flatMap((layout) => (layout.cluster === name ? [stored(host, layout, {})] : [])),
    ),
  };
}

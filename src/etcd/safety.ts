import { listHosts, type Problem } from "../errors.ts";
import { unitPath } from "../host/unit-file.ts";
import { tally } from "../pki/election.ts";
import { hexId } from "./client.ts";
import { peerUrl } from "./layout.ts";
import type { EtcdCluster, EtcdHealth, StoredMember } from "./review.ts";

const membershipFix = "list the members as they were: kubekeel cannot change etcd's membership yet";

/** An empty member may be started only while its cluster has never run, and a full one only if it is this cluster's. */
export function checkData({ unit, witnesses, members }: EtcdCluster<StoredMember>): readonly Problem[] {
  const isOwn = ({ host }: StoredMember): boolean => host.facts.ownFiles.has(unitPath(unit));
  const foreign = members.filter((member) => member.hasData && !isOwn(member));
  if (foreign.length > 0) {
    return foreign.map(({ host, layout }) => ({
      code: "foreign-cluster",
      host: host.name,
      cause: `${layout.dataDir} holds the data of an etcd that kubekeel did not build`,
      fix: "check that the inventory names the right hosts; if that data is dead, move it away",
    }));
  }

  const empty = members.filter(({ hasData }) => !hasData);
  if (witnesses.length === 0 || empty.length === 0) return [];
  if (empty.length === members.length) {
    return [
      {
        code: "etcd-data-lost",
        cause: `no member of ${unit} has any data, but ${listHosts(witnesses)} remember that the cluster has run`,
        fix: "mount the members' disks again or restore a snapshot; to start over with an empty cluster, run `kubekeel reset`",
      },
    ];
  }
  return empty.map((member) =>
    isOwn(member)
      ? {
          code: "etcd-data-lost",
          host: member.host.name,
          cause: `the data of this member of ${unit} is gone from ${member.layout.dataDir}`,
          fix: "mount its disk again, or replace the member with etcdctl: kubekeel cannot do that yet",
        }
      : {
          code: "change-unsupported",
          host: member.host.name,
          cause: `this host is new or was wiped, and would have to join the running ${unit}`,
          fix: membershipFix,
        },
  );
}

/** The running members must be one cluster, and the very one that the inventory lists. */
export function checkMembership({ unit, members }: EtcdCluster, health: EtcdHealth): readonly Problem[] {
  const clusterIds = tally(
    members.flatMap((member) => {
      const id = health.get(member)?.status?.header.clusterId;
      return id ? [{ host: member.host.name, value: hexId(id) }] : [];
    }),
  );
  if (clusterIds.length > 1) {
    const rivals = clusterIds.map(({ value, hosts }) => `${value} on ${listHosts(hosts)}`).join(" and ");
    const fix = "find out which holds the real data, and stop the other";
    return [{ code: "rival-clusters", cause: `${unit} runs as separate clusters: ${rivals}`, fix }];
  }

  const wanted = new Set(members.map(({ layout }) => peerUrl(layout)));
  const listed = members.flatMap((member) => health.get(member)?.members ?? []);
  const strangers = new Set(
    listed.flatMap(({ peerUrls }) => (peerUrls.some((url) => wanted.has(url)) ? [] : peerUrls)),
  );
  return [...strangers].map((url) => ({
    code: "change-unsupported",
    cause: `${unit} has a member at ${url}, which the inventory does not list`,
    fix: membershipFix,
  }));
}

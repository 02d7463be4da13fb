import type { Channels } from "../../engine/channels.ts";
import type { Problem } from "../../errors.ts";
import { hexId } from "../../etcd/client.ts";
import { isLeader, type MemberHealth, probeMember } from "../../etcd/health.ts";
import { peerUrl } from "../../etcd/layout.ts";
import type { MemberLayout } from "../../host/record.ts";
import type { EtcdStatus } from "../../operations/status-report.ts";
import { etcdAccess, noCredentials, type RecordedHost } from "../recorded.ts";

interface Probed {
  readonly host: string;
  readonly layout: MemberLayout;
  readonly health: MemberHealth;
}

export async function etcdStatus(
  hosts: readonly RecordedHost[],
  channels: Channels,
  now: number,
): Promise<{ readonly etcd: readonly EtcdStatus[]; readonly problems: readonly Problem[] }> {
  const access = etcdAccess(hosts, now);
  const probes = hosts.flatMap(({ name: host, record }) =>
    record.layout.members.map(async (layout): Promise<Probed> => {
      const endpoint = access && { host, address: layout.address, port: layout.clientPort, ...access };
      return {
        host,
        layout,
        health: endpoint ? await probeMember(channels, endpoint) : { fault: "it cannot be asked" },
      };
    }),
  );
  const probed = await Promise.all(probes);
  const clusters = (["main", "events"] as const)
    .map((name) => ({ name, members: probed.filter(({ layout }) => layout.cluster === name) }))
    .filter(({ members }) => members.length > 0)
    .map(({ name, members }) => describeCluster(name, members));
  return {
    etcd: clusters.map(({ status }) => status),
    problems: [
      ...(access || probed.length === 0 ? [] : [noCredentials("etcd")]),
      ...clusters.flatMap(({ problems }) => problems),
    ],
  };
}

function describeCluster(
  name: EtcdStatus["name"],
  probed: readonly Probed[],
): { status: EtcdStatus; problems: readonly Problem[] } {
  const answering = probed
    .toSorted((a, b) => Number(!!a.health.fault) - Number(!!b.health.fault))
    .find(({ health }) => health.members);
  const listed = answering?.health.members ?? [];
  const entryOf = ({ layout }: Probed): (typeof listed)[number] | undefined =>
    listed.find(({ peerUrls }) => peerUrls.includes(peerUrl(layout)));
  // Members whose host did not answer, or is not in the inventory, are known only from their peers.
  const unseen = listed.filter((member) => !probed.some((one) => entryOf(one) === member));
  const clusterIds = new Set(
    probed.flatMap(({ health }) => (health.status ? [hexId(health.status.header.clusterId)] : [])),
  );

  const members: EtcdStatus["members"] = [
    ...probed.map((one) => {
      const { status, fault } = one.health;
      const id = status?.header.memberId ?? entryOf(one)?.id;
      const roles = { leader: isLeader(one.health), learner: status?.isLearner ?? false };
      return {
        name: one.layout.name,
        host: one.host,
        id: id ? hexId(id) : null,
        ...roles,
        healthy: !fault,
        version: status?.version ?? null,
      };
    }),
    ...unseen.map(({ name: member, id, isLearner }) => {
      const roles = { leader: id === answering?.health.status?.leader, learner: isLearner };
      return { name: member, host: null, id: hexId(id), ...roles, healthy: false, version: null };
    }),
  ];
  const problems: Problem[] = [
    ...probed.flatMap(({ host, layout, health: { fault } }): Problem[] =>
      fault
        ? [
            {
              code: "etcd-degraded",
              host,
              cause: `${layout.unit} is unhealthy: ${fault}`,
              fix: `see \`journalctl -u ${layout.unit}\` there`,
            },
          ]
        : [],
    ),
    ...unseen.map(
      ({ peerUrls }): Problem => ({
        code: "etcd-degraded",
        cause: `the member at ${peerUrls.join(", ")} is on no host that answers`,
        fix: "bring its host back",
      }),
    ),
  ];
  if (clusterIds.size > 1) {
    problems.push({
      code: "rival-clusters",
      cause: `the members run as separate clusters: ${[...clusterIds].join(", ")}`,
      fix: "see `kubekeel plan`",
    });
  }
  return {
    status: {
      name,
      clusterId: [...clusterIds][0] ?? null,
      members: members.toSorted((a, b) => (a.name < b.name ? -1 : 1)),
    },
    problems,
  };
}

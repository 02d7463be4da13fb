import type { Channels } from "../../engine/channels.ts";
import { listHosts, type Problem } from "../../errors.ts";
import { hexId, type ListedMember } from "../../etcd/client.ts";
import { checkCorruption } from "../../etcd/corruption.ts";
import { isLeader } from "../../etcd/health.ts";
import { peerUrl, unitNames } from "../../etcd/layout.ts";
import { alarmsOf } from "../../etcd/space.ts";
import type { EtcdMemberStatus, EtcdStatus } from "../../operations/status-report.ts";
import type { RecordedHost } from "../recorded.ts";
import { probeRecordedEtcd, type RecordedEtcd, type RecordedMember } from "../recorded-etcd.ts";
import { compareHashes, type MemberHash, readHashes } from "./hashes.ts";

export async function etcdStatus(
  hosts: readonly RecordedHost[],
  channels: Channels,
  now: number,
): Promise<{ readonly etcd: readonly EtcdStatus[]; readonly problems: readonly Problem[] }> {
  const { clusters, problems } = await probeRecordedEtcd(hosts, channels, now);
  const described = await Promise.all(
    clusters.map(async (cluster) => describeEtcd(cluster, await readHashes(cluster.members, channels))),
  );
  return {
    etcd: described.map(({ status }) => status),
    problems: [...problems, ...described.flatMap((one) => one.problems)],
  };
}

export function describeEtcd(
  { name, members: probed }: RecordedEtcd,
  hashes: readonly MemberHash[],
): { readonly status: EtcdStatus; readonly problems: readonly Problem[] } {
  const answering = probed
    .toSorted((a, b) => Number(!!a.health.fault) - Number(!!b.health.fault))
    .find(({ health }) => health.members);
  const listed = answering?.health.members ?? [];
  const entryOf = ({ layout, health }: RecordedMember): ListedMember | undefined =>
    listed.find(({ id }) => id === health.status?.header.memberId) ??
    listed.find(({ peerUrls }) => peerUrls.includes(peerUrl(layout)));
  // Members whose host did not answer, or is not in the inventory, are known only from their peers.
  const unseen = listed.filter((member) => !probed.some((one) => entryOf(one) === member));
  const statuses = probed.flatMap(({ health }) => health.status ?? []);
  const clusterIds = [...new Set(statuses.map(({ header }) => hexId(header.clusterId)))];
  const alarms = [...new Set(statuses.flatMap(alarmsOf))];
  const committed = Math.max(...statuses.map(({ raftIndex }) => Number(raftIndex)));
  const { verdict, camps } = compareHashes(hashes, listed.filter(({ isLearner }) => !isLearner).length);

  const members = [
    ...probed.map((one) => describeMember(one, entryOf(one), committed)),
    ...unseen.map((entry) => describeUnseen(entry, answering?.health.status?.leader)),
  ].sort((a, b) => (a.name < b.name ? -1 : 1));
  const problems: Problem[] = [...probed.flatMap(memberProblems), ...unseen.map(unseenProblem)];
  if (clusterIds.length > 1) {
    const cause = `the members run as separate clusters: ${clusterIds.join(", ")}`;
    problems.push({ code: "rival-clusters", cause, fix: "see `kubekeel plan`" });
  } else if (verdict === "differ") {
    problems.push({
      code: "etcd-inconsistent",
      cause: `the members of ${unitNames[name]} hold different data: ${camps.map(({ hosts }) => listHosts(hosts)).join(" against ")}`,
      fix: "stop the odd member and move its data directory away; `kubekeel apply` then replaces it",
    });
  }
  problems.push(...checkCorruption(unitNames[name], statuses));
  if (alarms.includes("NOSPACE")) {
    problems.push({
      code: "etcd-full",
      cause: `${unitNames[name]} has reached its quota, and takes no writes`,
      fix: "run `kubekeel etcd defrag`, or raise etcd_quota_backend_bytes and apply",
    });
  }
  return { status: { name, clusterId: clusterIds[0] ?? null, alarms, hashes: verdict, members }, problems };
}

function describeMember(
  { host, layout, health, quotaBytes }: RecordedMember,
  entry: ListedMember | undefined,
  committed: number,
): EtcdMemberStatus {
  const { status, fault } = health;
  const id = status?.header.memberId ?? entry?.id;
  return {
    name: layout.name,
    host: host.name,
    id: id ? hexId(id) : null,
    leader: isLeader(health),
    learner: status?.isLearner ?? entry?.isLearner ?? false,
    started: entry?.name !== "",
    healthy: !fault,
    version: status?.version ?? null,
    database: status ? { bytes: Number(status.dbSize), usedBytes: Number(status.dbSizeInUse), quotaBytes } : null,
    // etcd before 3.4 does not tell.
    lag: status && status.raftAppliedIndex !== "0" ? Math.max(0, committed - Number(status.raftAppliedIndex)) : null,
  };
}

function describeUnseen({ name, id, peerUrls, isLearner }: ListedMember, leader: string | undefined): EtcdMemberStatus {
  const roles = { leader: id === leader, learner: isLearner, started: name !== "" };
  const unknown = { version: null, database: null, lag: null };
  return { name: name || peerUrls.join(), host: null, id: hexId(id), ...roles, healthy: false, ...unknown };
}

function memberProblems({ host, layout: { unit }, health: { status, fault } }: RecordedMember): readonly Problem[] {
  if (!fault) return [];
  const ofQuorum =
    "start the other members with `kubekeel apply` or, if half are gone for good, see `kubekeel recover`";
  const ofVoter = status?.leader === "0" ? ofQuorum : `see \`journalctl -u ${unit}\` there`;
  const fix = status?.isLearner ? "`kubekeel apply` promotes it" : ofVoter;
  return [{ code: "etcd-degraded", host: host.name, cause: `${unit} is unhealthy: ${fault}`, fix }];
}

function unseenProblem({ name, peerUrls }: ListedMember): Problem {
  const member = `the member at ${peerUrls.join(", ")}`;
  return name === ""
    ? { code: "etcd-degraded", cause: `${member} was added and has never started`, fix: "see `kubekeel plan`" }
    : {
        code: "etcd-degraded",
        cause: `${member} is on no host that answers`,
        fix: "bring its host back, or replace it",
      };
}

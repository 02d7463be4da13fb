import type { EtcdMemberStatus, StatusReport } from "../../operations/status-report.ts";
import { groupBy } from "./text.ts";

type Value = number | boolean | null | undefined;
type Sample = readonly [labels: Readonly<Record<string, string>>, value: Value];
type Gauge = readonly [name: string, help: string, samples: readonly Sample[]];

/** In Prometheus's text format. What is unknown has no sample. */
export function renderMetrics(report: StatusReport): string[] {
  return gaugesOf(report).flatMap(([name, help, samples]) => {
    const series = samples.flatMap(([labels, value]) => {
      const pairs = Object.entries({ cluster: report.name, ...labels }).map(
        ([label, text]) => `${label}="${escaped(text)}"`,
      );
      return value === null || value === undefined
        ? []
        : [[`kubekeel_${name}{${pairs.join(",")}}`, Number(value)] as const];
    });
    // A series that comes twice, as with two members of one name, would make the whole text invalid.
    const lines = [...new Map(series)].map((pair) => pair.join(" "));
    return lines.length > 0 ? [`# HELP kubekeel_${name} ${help}`, `# TYPE kubekeel_${name} gauge`, ...lines] : [];
  });
}

function gaugesOf({
  healthy,
  problems,
  etcd,
  apiServers,
  nodes,
  certificates,
  lastBackup,
}: StatusReport): readonly Gauge[] {
  const ofMembers = (pick: (member: EtcdMemberStatus) => Value): readonly Sample[] =>
    etcd.flatMap(({ name, members }) => members.map((one): Sample => [{ etcd: name, member: one.name }, pick(one)]));
  const seconds = (time: string): number => Math.floor(Date.parse(time) / 1000);
  const byCode = [...groupBy(problems, ({ code }) => code)];
  return [
    ["healthy", "Whether status found no problem.", [[{}, healthy]]],
    ["problems", "How many problems have this code.", byCode.map(([code, { length }]) => [{ code }, length])],
    [
      "etcd_alarms",
      "How many kinds of alarm are raised.",
      etcd.map(({ name, alarms }) => [{ etcd: name }, alarms.length]),
    ],
    ["etcd_member_healthy", "Whether the member serves.", ofMembers((one) => one.healthy)],
    ["etcd_member_leader", "Whether the member leads.", ofMembers((one) => one.leader)],
    ["etcd_member_learner", "Whether the member has no vote yet.", ofMembers((one) => one.learner)],
    ["etcd_database_bytes", "The database's size, which the quota counts.", ofMembers((one) => one.database?.bytes)],
    ["etcd_database_used_bytes", "Its size once defragmented.", ofMembers((one) => one.database?.usedBytes)],
    ["etcd_database_quota_bytes", "Its quota.", ofMembers((one) => one.database?.quotaBytes)],
    ["api_server_ready", "Whether the API server is ready.", apiServers.map(({ host, ready }) => [{ host }, ready])],
    ["node_ready", "Whether the node is Ready.", nodes.map(({ name, ready }) => [{ node: name }, ready])],
    [
      "certificate_expiry_timestamp_seconds",
      "When the file's first certificate to expire does.",
      certificates.toReversed().map(({ host, path, expires }) => [{ host, path }, seconds(expires)]),
    ],
    [
      "last_backup_timestamp_seconds",
      "When the last good backup was taken.",
      [[{}, lastBackup && seconds(lastBackup.created)]],
    ],
  ];
}

function escaped(text: string): string {
  return text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
}

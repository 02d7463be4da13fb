import { describeSpan } from "../../errors.ts";
import type { EtcdMemberStatus, EtcdStatus, PastRun, StatusReport } from "../../operations/status-report.ts";
import { printable } from "./printable.ts";
import { renderProblems } from "./problems.ts";
import {
  count,
  duration,
  groupBy,
  hostList,
  indent,
  megabytes,
  naturalOrder,
  paragraphs,
  relativeDay,
  table,
} from "./text.ts";
import type { View } from "./view.ts";

const runsShown = 3;

export function renderStatus(unsafeReport: StatusReport, view: View, now = new Date()): string[] {
  const report = printable(unsafeReport);
  const section = (title: string, rows: readonly (readonly string[])[]): string[] =>
    rows.length === 0 ? [] : [view.bold(title), ...indent(table(rows))];
  const readiness = (ready: boolean): string => (ready ? view.green("ready") : view.red("not ready"));

  const apiServers = report.apiServers.map(({ host, ready }) => [host, readiness(ready)]);
  const nodes = report.nodes.toSorted((a, b) => naturalOrder(a.name, b.name));
  const nodeRows = [...groupBy(nodes, ({ ready, version }) => `${ready} ${version}`).values()].map((alike) => [
    hostList(alike.map(({ name }) => name)),
    readiness(alike[0].ready),
    alike[0].version ?? "",
  ]);
  const certificates = report.certificates
    .slice(0, view.verbose ? undefined : 1)
    .map(({ host, path, expires }) => [`${expires.slice(0, 10)} (${relativeDay(expires, now)})`, host, path]);
  const { lastSnapshot: snapshot, lastBackup: backup } = report;
  // Workers are many and alike.
  const shown = new Set(
    [...report.etcd.flatMap(({ members }) => members), ...report.apiServers].map(({ host }) => host),
  );
  const verdict = report.healthy ? view.green("healthy") : view.red("unhealthy");

  return paragraphs([
    section(
      "Built by another tool",
      report.foreign.filter(({ host }) => view.verbose || shown.has(host)).map(({ host, service }) => [host, service]),
    ),
    ...report.etcd.map((etcd) => section(etcdTitle(etcd), memberRows(etcd, view))),
    section("API servers", apiServers),
    section("Nodes", nodeRows),
    section(
      view.verbose ? "Certificates" : `First of ${report.certificates.length} certificates to expire`,
      certificates,
    ),
    section(
      "Last backup",
      backup ? [[`${describeSpan(backup.ageSeconds)} ago`, `${backup.place}/${backup.name}`]] : [],
    ),
    section("Last snapshot", snapshot ? [[snapshot.taken, snapshot.host, snapshot.path]] : []),
    section(
      "Last runs",
      report.history.slice(0, view.verbose ? undefined : runsShown).map((run) => runRow(run, view)),
    ),
    section(
      "Locked by",
      report.lockHolders.map((holder) => [holder]),
    ),
    renderProblems(unsafeReport.problems, "error", view),
    [`${view.bold(report.name)} is ${verdict}.`],
  ]);
}

function etcdTitle({ name, clusterId, alarms, hashes, members }: EtcdStatus): string {
  const remarks = [
    clusterId === null ? "no answer" : `cluster ${clusterId}`,
    members.length > 1 && clusterId !== null && `hashes ${hashes}`,
    ...alarms.map((alarm) => `alarm ${alarm}`),
  ];
  return `${name === "main" ? "etcd" : "etcd for events"} (${remarks.filter(Boolean).join(", ")})`;
}

function memberRows({ members }: EtcdStatus, view: View): string[][] {
  return members.map(({ name, host, id, leader, learner, started, healthy, version, database, lag }) => [
    name,
    host ?? "no host",
    healthy ? view.green("healthy") : view.red("unhealthy"),
    version ?? "",
    view.dim(id ?? ""),
    database ? describeDatabase(database, view) : "",
    lag === null ? "" : `lag ${lag}`,
    [leader && "leader", learner && "learner", !started && "never started"].filter(Boolean).join(", "),
  ]);
}

function describeDatabase(
  { bytes, usedBytes, quotaBytes }: NonNullable<EtcdMemberStatus["database"]>,
  view: View,
): string {
  const size = `${megabytes(bytes)} (${megabytes(usedBytes)} in use)`;
  if (quotaBytes === null) return size;
  const percent = Math.floor((100 * bytes) / quotaBytes);
  return `${size}, ${(percent < 80 ? String : view.yellow)(`${percent}% of quota`)}`;
}

function runRow(run: PastRun, view: View): string[] {
  const { command, user, machine, started, ended, outcome, code, steps, hosts, summaries } = run;
  const took = ended ? ` in ${duration(Date.parse(ended) - Date.parse(started))}` : "";
  const what = view.verbose ? summaries : summaries.slice(0, 1);
  return [
    started.replace(/\.\d+/, ""),
    `${user} on ${machine}`,
    command,
    outcome === "done" ? view.green(`done${took}`) : view.red(outcome === "failed" ? `failed [${code}]` : outcome),
    `${count(steps, "step")} on ${count(hosts, "host")}: ${what.join("; ")}`,
  ];
}

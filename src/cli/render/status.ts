import type { EtcdStatus, StatusReport } from "../../operations/status-report.ts";
import { printable } from "./printable.ts";
import { renderProblems } from "./problems.ts";
import { count, groupBy, hostList, indent, naturalOrder, paragraphs, table } from "./text.ts";
import type { View } from "./view.ts";

const dayMs = 86_400_000;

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
  const { lastSnapshot: snapshot } = report;
  const verdict = report.healthy ? view.green("healthy") : view.red("unhealthy");

  return paragraphs([
    ...report.etcd.map((etcd) => section(etcdTitle(etcd), memberRows(etcd, view))),
    section("API servers", apiServers),
    section("Nodes", nodeRows),
    section(
      view.verbose ? "Certificates" : `First of ${report.certificates.length} certificates to expire`,
      certificates,
    ),
    section("Last snapshot", snapshot ? [[snapshot.taken, snapshot.host, snapshot.path]] : []),
    renderProblems(unsafeReport.problems, "error", view),
    [`${view.bold(report.name)} is ${verdict}.`],
  ]);
}

function etcdTitle({ name, clusterId }: EtcdStatus): string {
  return `${name === "main" ? "etcd" : "etcd for events"} (${clusterId === null ? "no answer" : `cluster ${clusterId}`})`;
}

function memberRows({ members }: EtcdStatus, view: View): string[][] {
  return members.map(({ name, host, id, leader, learner, healthy, version }) => [
    name,
    host ?? "no host",
    healthy ? view.green("healthy") : view.red("unhealthy"),
    version ?? "",
    view.dim(id ?? ""),
    [leader && "leader", learner && "learner"].filter(Boolean).join(" "),
  ]);
}

function relativeDay(time: string, now: Date): string {
  const left = Date.parse(time) - now.getTime();
  const days = Math.floor(Math.abs(left) / dayMs);
  if (left < 0) return days === 0 ? "expired" : `expired ${count(days, "day")} ago`;
  return days === 0 ? "within a day" : `in ${count(days, "day")}`;
}

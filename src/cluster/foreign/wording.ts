import type { Problem } from "../../errors.ts";
import type { StatusReport } from "../../operations/status-report.ts";
import type { RecordedHost } from "../recorded.ts";

export const foreignCluster: Problem = {
  code: "foreign-cluster",
  cause: "the hosts run a cluster that another tool built, and kubekeel has not adopted",
  fix: "take a backup with `kubekeel backup create`, which changes nothing, then run `kubekeel adopt`",
};

export function describeFound(hosts: readonly RecordedHost[]): StatusReport["foreign"] {
  return hosts.flatMap(({ name, found }) => found?.summaries.map((service) => ({ host: name, service })) ?? []);
}

/** A way out that names one of kubekeel's changes is none for such a cluster. */
export function asForeign(problem: Problem): Problem {
  if (!/`kubekeel (?!status)/.test(problem.fix)) return problem;
  return { ...problem, fix: "mend that with the tool that built the cluster, or after `kubekeel adopt`" };
}

import { status } from "../../operations/status.ts";
import type { ClusterFlags } from "../flags.ts";
import { onHosts } from "../options.ts";
import { renderMetrics } from "../render/metrics.ts";
import { printable } from "../render/printable.ts";
import { renderStatus } from "../render/status.ts";
import type { Verb } from "../run.ts";

export const statusVerb: Verb<ClusterFlags & { readonly prometheus?: boolean }> = async (flags, terminal) => {
  const report = await onHosts(flags, terminal, status);
  if (flags.prometheus) terminal.print(renderMetrics(printable(report)));
  else terminal.printResult(report, renderStatus);
  return report.healthy ? 0 : 2;
};

import { status } from "../../operations/status.ts";
import type { ClusterFlags } from "../flags.ts";
import { onHosts } from "../options.ts";
import { renderStatus } from "../render/status.ts";
import type { Verb } from "../run.ts";

export const statusVerb: Verb<ClusterFlags> = async (flags, terminal) => {
  const report = await onHosts(flags, terminal, status);
  terminal.printResult(report, renderStatus);
  return report.healthy ? 0 : 2;
};

import { plan } from "../../operations/plan.ts";
import type { ClusterFlags } from "../flags.ts";
import { onHosts } from "../options.ts";
import { writePlanFile } from "../plan-file.ts";
import { renderPlan } from "../render/plan.ts";
import type { Verb } from "../run.ts";

interface PlanFlags extends ClusterFlags {
  readonly detailedExitcode?: boolean;
  readonly prune?: boolean;
  readonly out?: string;
}

export const planVerb: Verb<PlanFlags> = async (flags, terminal) => {
  const planned = await onHosts(flags, terminal, (options) => plan({ ...options, prune: flags.prune }));
  if (flags.out !== undefined) await writePlanFile(flags.out, planned);
  terminal.printResult(planned, renderPlan);
  if (planned.unreachable.length > 0) return 1;
  return flags.detailedExitcode && planned.steps.length > 0 ? 2 : 0;
};

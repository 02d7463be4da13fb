import { installStepId } from "../engine/program-review.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import { memberFiles } from "./member-files.ts";
import type { EtcdSituation } from "./plan.ts";
import type { Member } from "./review.ts";
import { certificatesStepId } from "./step-ids.ts";

/** What a member runs from, whether it founds the cluster, joins it or restarts. */
export interface MemberSetup {
  readonly files: readonly WantedFile[];
  /** The steps that must be done before it starts. */
  readonly needs: readonly string[];
}

export function memberSetup({ host, layout, tuning }: Member, _situation: EtcdSituation): MemberSetup {
  return {
    files: memberFiles(layout, host.layout.binDir, tuning),
    needs: [certificatesStepId(host.name), installStepId("etcd", host.name)],
  };
}

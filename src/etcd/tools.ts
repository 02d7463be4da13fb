import { programDownload } from "../artifacts/catalogue.ts";
import { chooseVersions } from "../artifacts/versions.ts";
import type { HostAction } from "../engine/host-actions.ts";
import { architectureOf, installStepId, planDeliveries } from "../engine/program-review.ts";
import type { Step } from "../engine/step.ts";
import { installedVersion } from "../host/programs.ts";
import type { Layout } from "../host/record.ts";
import type { HostState } from "../host/state.ts";
import { programDirOf } from "./layout.ts";

const program = "etcd-tools";

export interface EtcdTools {
  /** Has `etcd`, `etcdctl` and, from 3.5 on, `etcdutl`, once the steps have run. */
  readonly folder: string;
  readonly steps: readonly Step<HostAction>[];
}

export function etcdToolsStepId(host: string): string {
  return installStepId(program, host);
}

export function etcdToolsVersion({ facts }: HostState): string | undefined {
  return installedVersion(facts, program);
}

/**
 * A member has etcd's programs. A k3s server has none, so it gets upstream's, out of everyone's PATH. Without a
 * `version`, whichever is there will do.
 */
export function etcdToolsOn(host: HostState, layout: Layout, version?: string): EtcdTools {
  if (layout.members.length > 0) return { folder: programDirOf(layout), steps: [] };
  const folder = `${layout.binDir}/.kubekeel-etcd`;
  // k3s's builds add to upstream's number, as in 3.5.21-k3s1.
  const versions = chooseVersions({ etcd: version?.replace(/-k3s.*/, "") ?? etcdToolsVersion(host) });
  const architecture = architectureOf(host);
  const archiveFolder = `etcd-v${versions.etcd}-linux-${architecture}`;
  const installation = { name: program, version: versions.etcd, folder, archiveFolder };
  const download = programDownload("etcd", versions, architecture);
  return { folder, steps: planDeliveries(host, program, [{ installation, download }]) };
}

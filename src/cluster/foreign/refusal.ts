import { KubekeelError, type Problem } from "../../errors.ts";
import { ansibleFacts } from "../../host/ansible-facts.ts";
import type { ClusterSpec } from "../../spec/cluster.ts";
import type { Fleet, Survey } from "../fleet.ts";
import type { RecordedCluster, RecordedHost } from "../recorded.ts";
import { etcdStatus } from "../status/etcd.ts";
import { certificateStatus } from "../status/files.ts";
import { warnOfNoBackup } from "./backups.ts";
import { warnOfDifferences } from "./differences.ts";
import { readForeignCluster } from "./read.ts";
import { warnOfRisks } from "./risks.ts";
import { asForeign, describeFound, foreignCluster } from "./wording.ts";

/** Tells what runs, where the inventory differs from that and what is at risk, and lets nothing be changed. */
export async function refuseIfForeign(fleet: Fleet, survey: Survey): Promise<void> {
  const cluster = await readForeignCluster(fleet, survey);
  if (!cluster) return;
  for (const problem of await warnOfFindings(fleet, survey, cluster)) fleet.emit({ type: "warning", problem });
  const details = describeFound(cluster.hosts).map(({ host, service }) => `${host}: ${service}`);
  throw new KubekeelError({ ...foreignCluster, details });
}

export async function warnOfFindings(
  fleet: Fleet,
  survey: Survey,
  cluster: RecordedCluster,
): Promise<readonly Problem[]> {
  const { hosts } = cluster;
  const now = Date.now();
  const { etcd, problems: ofEtcd } = await etcdStatus(hosts, fleet.channels, now);
  const { spec, refusals } = resolveBeside(fleet, survey, hosts);
  return [
    ...refusals,
    ...(spec ? warnOfDifferences(spec, hosts, etcd) : []),
    ...[...cluster.problems, ...ofEtcd, ...certificateStatus(hosts, now).problems].map(asForeign),
    ...warnOfRisks(hosts, etcd),
    ...(await warnOfNoBackup(fleet, hosts[0]?.record.cluster.id ?? "")),
  ];
}

/** With the release that runs in place of a channel's, so that nothing is looked up. */
function resolveBeside(
  { source }: Fleet,
  { facts }: Survey,
  hosts: readonly RecordedHost[],
): { readonly spec?: ClusterSpec; readonly refusals: readonly Problem[] } {
  const [release] = hosts.flatMap(({ found }) => found?.versions.k3s ?? []);
  if (source.distribution === "k3s" && !release) return { refusals: [] };
  try {
    const told = new Map([...facts].map(([host, own]) => [host, ansibleFacts(own)]));
    return { spec: source.resolve({ facts: told, release }), refusals: [] };
  } catch (error) {
    if (error instanceof KubekeelError) return { refusals: error.problems };
    throw error;
  }
}

import { listHosts, type Problem } from "../errors.ts";
import type { HostFacts } from "../host/facts.ts";
import type { HostRecord } from "../host/record.ts";
import { tally } from "../pki/election.ts";
import type { Remembered } from "../spec/cluster.ts";

export function recordsOf(facts: ReadonlyMap<string, HostFacts>): ReadonlyMap<string, HostRecord> {
  return new Map([...facts].flatMap(([host, { record }]) => (record ? [[host, record] as const] : [])));
}

export function checkOneCluster(records: ReadonlyMap<string, HostRecord>): readonly Problem[] {
  const clusters = tally([...records].map(([host, { cluster }]) => ({ host, value: cluster.id })));
  if (clusters.length < 2) return [];
  const named = clusters.map(
    ({ value, hosts }) => `${records.get(hosts[0] ?? "")?.cluster.name} (${value}) on ${listHosts(hosts)}`,
  );
  return [
    {
      code: "rival-clusters",
      cause: `the hosts belong to ${clusters.length} clusters: ${named.join("; ")}`,
      fix: "take the other cluster's hosts out of the inventory; to reuse them, run `kubekeel reset --limit` on them",
    },
  ];
}

/** After an interrupted run the records differ, and most hosts' word counts. */
export function rememberedBy(records: ReadonlyMap<string, HostRecord>): Remembered | undefined {
  const [commonest] = tally([...records].map(([host, { settings }]) => ({ host, value: JSON.stringify(settings) })));
  return commonest && JSON.parse(commonest.value);
}

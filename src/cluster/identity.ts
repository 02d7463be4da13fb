import { listHosts, type Problem } from "../errors.ts";
import type { HostFacts } from "../host/facts.ts";
import { type HostRecord, marks } from "../host/record.ts";
import { tally } from "../pki/election.ts";
import type { ClusterSpec, Remembered } from "../spec/cluster.ts";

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

/** With `--prune`, another cluster's inventory that shares a host with this one would take this one apart. */
export function checkSameCluster(spec: ClusterSpec, records: ReadonlyMap<string, HostRecord>): readonly Problem[] {
  for (const [host, { cluster }] of records) {
    // Kubernetes or k3s may be built on an etcd that is there already.
    const isSameKind = cluster.distribution === spec.distribution || cluster.distribution === "etcd";
    if (cluster.name === spec.name && isSameKind) continue;
    const cause = `it belongs to the ${cluster.distribution} cluster ${cluster.name}, and the inventory describes the ${spec.distribution} cluster ${spec.name}`;
    return [
      {
        code: "wrong-cluster",
        host,
        cause,
        fix: "use that cluster's inventory, or `kubekeel reset` to reuse its hosts",
      },
    ];
  }
  return [];
}

/** After an interrupted run the records differ, and most hosts' word counts. */
export function rememberedBy(records: ReadonlyMap<string, HostRecord>): Remembered | undefined {
  const [commonest] = tally([...records].map(([host, { settings }]) => ({ host, value: JSON.stringify(settings) })));
  return commonest && JSON.parse(commonest.value);
}

type Seen = readonly { readonly facts: HostFacts }[];

/** The clusters that this one was restored from. */
export function ancestorsOf(hosts: Seen): readonly string[] {
  const prefix = marks.ancestor("");
  const found = hosts.flatMap(({ facts }) => [...facts.marks.keys()].filter((mark) => mark.startsWith(prefix)));
  return [...new Set(found)].map((mark) => mark.slice(prefix.length));
}

/** The clusters whose backups are this one's: itself first. */
export function lineageOf(hosts: Seen): readonly string[] {
  return [...new Set([...hosts.flatMap(({ facts }) => facts.record?.cluster.id ?? []), ...ancestorsOf(hosts)])];
}

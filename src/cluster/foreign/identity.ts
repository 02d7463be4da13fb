import { listHosts, type Problem } from "../../errors.ts";
import { hexId } from "../../etcd/client.ts";
import { digestOf } from "../../kubernetes/documents.ts";
import { parseBundle } from "../../pki/bundle.ts";
import { tally } from "../../pki/election.ts";
import type { RecordedHost } from "../recorded.ts";
import type { RecordedEtcd } from "../recorded-etcd.ts";

/** A CA that is renewed keeps its key. */
function keysIn(bundle: string | undefined): readonly string[] {
  return parseBundle(bundle).map(({ publicKey }) => digestOf(publicKey.export({ type: "spki", format: "pem" })));
}

function campsOf({ members }: RecordedEtcd): ReturnType<typeof tally> {
  return tally(
    members.flatMap(({ host, health: { status } }) =>
      status ? [{ host: host.name, value: `etcd ${hexId(status.header.clusterId)}` }] : [],
    ),
  );
}

/** Hosts whose bundles share a CA are of one cluster, which may be between two CAs. */
function trustOf(
  hosts: readonly RecordedHost[],
  bundleOn: (host: RecordedHost) => readonly (string | undefined)[],
): ReturnType<typeof tally> {
  const trusting = hosts.flatMap((host) => bundleOn(host).map((bundle) => ({ host: host.name, keys: keysIn(bundle) })));
  const ranked = tally(trusting.flatMap(({ host, keys }) => keys.map((value) => ({ host, value }))));
  return tally(
    trusting.flatMap(({ host, keys }) => {
      const key = ranked.find(({ value }) => keys.includes(value));
      return key ? [{ host, value: `the CA ${key.value}` }] : [];
    }),
  );
}

function authoritiesOf(hosts: readonly RecordedHost[]): readonly ReturnType<typeof tally>[] {
  return [
    trustOf(hosts, ({ found }) => [found?.authority]),
    trustOf(hosts, ({ record, files }) =>
      record.layout.members.filter(({ cluster }) => cluster === "main").map((one) => files.get(one.authorityFile)),
    ),
  ];
}

export function checkOneForeignCluster(
  hosts: readonly RecordedHost[],
  etcd: readonly RecordedEtcd[],
): readonly Problem[] {
  const camps = [...authoritiesOf(hosts), ...etcd.map(campsOf)].find((all) => all.length > 1);
  if (!camps) return [];
  const named = camps.map(({ value, hosts: own }) => `that of ${value} on ${listHosts(own)}`);
  const cause = `the hosts belong to ${camps.length} clusters: ${named.join("; ")}`;
  return [{ code: "rival-clusters", cause, fix: "take the other cluster's hosts out of the inventory" }];
}

/**
 * The same from run to run, though no host records it. etcd's own ID would not do alone: two clusters that were founded
 * with the same addresses share it, and would prune each other's backups.
 */
export function foreignClusterId(name: string, hosts: readonly RecordedHost[], etcd: readonly RecordedEtcd[]): string {
  const main = etcd.filter((cluster) => cluster.name === "main").map(campsOf);
  return digestOf([name, ...[...authoritiesOf(hosts), ...main].map(([first]) => first?.value)]);
}

import type { ObservedHost } from "../engine/observed-host.ts";
import type { K3sLayout } from "../host/record.ts";
import type { HostState } from "../host/state.ts";
import { unitPath } from "../host/unit-file.ts";
import type { K3sNodeSpec, K3sSpec } from "../spec/k3s.ts";
import { type K3sPaths, pathsOf } from "./layout.ts";

/** Where a server keeps the cluster's state. `external` is any datastore that is not on the server. */
export type Store = "sqlite" | "etcd" | "external";

export interface K3sNode extends K3sNodeSpec {
  readonly observed: ObservedHost;
  readonly layout: K3sLayout;
  readonly paths: K3sPaths;
  /** The one that it would start on, if it is a server that has run. */
  readonly store?: Store;
}

/** Those of the inventory's nodes whose hosts have answered. */
export function k3sNodesOf({ nodes }: K3sSpec, hosts: readonly ObservedHost[]): readonly K3sNode[] {
  const byName = new Map(hosts.map((host) => [host.name, host]));
  return nodes.flatMap((node) => {
    const observed = byName.get(node.host);
    const layout = observed?.layout.k3s;
    return layout ? [{ ...node, observed, layout, paths: pathsOf(layout), store: storeOn(observed, layout) }] : [];
  });
}

/** In the order in which k3s itself looks. */
export function storeOn(host: HostState, layout: K3sLayout): Store | undefined {
  if (layout.role !== "server") return undefined;
  const paths = pathsOf(layout);
  if (host.filledStores.has(paths.etcdLog)) return host.files.has(paths.tombstone) ? undefined : "etcd";
  if (layout.datastore !== "embedded") return host.files.has(paths.issuedToken) ? "external" : undefined;
  return host.stats.has(paths.sqlite) ? "sqlite" : undefined;
}

/** Whether k3s has left any of a cluster's state in that data directory, in whichever role. */
export function hasRunK3s(host: HostState, layout: K3sLayout): boolean {
  const { etcdLog, sqlite, issuedToken, kubeletCertificate } = pathsOf(layout);
  return (
    host.filledStores.has(etcdLog) || [sqlite, issuedToken, kubeletCertificate].some((path) => host.stats.has(path))
  );
}

/** Whether kubekeel has written its unit. */
export function isSetUp({ observed, unit }: K3sNode): boolean {
  return observed.facts.ownFiles.has(unitPath(unit));
}

export function isStopped({ observed, unit }: K3sNode): boolean {
  return (observed.units.get(unit)?.activity ?? "stopped") === "stopped";
}

import type { Value, Variables } from "../../inventory/types.ts";
import type { ClusterSpec, Remembered, Strings, TransferSpec } from "../cluster.ts";
import type { Layout } from "../dialects/layout.ts";
import type { SettingsReader } from "../reader.ts";
import { downloads } from "../settings/downloads.ts";
import { namesIn, type Section, type SettingName, settings, spellingsOf } from "../settings/index.ts";
import { rollout } from "../settings/rollout.ts";
import { defaultRelayPort, transfers } from "../settings/transfers.ts";
import { buildEtcd } from "./etcd.ts";
import { buildHosts, readAddresses } from "./hosts.ts";
import { buildKubernetes } from "./kubernetes.ts";
import { buildRollout } from "./rollout.ts";
import { readVersions, versionsInUse } from "./versions.ts";
import { buildVirtualIp } from "./virtual-ip.ts";

/**
 * Builds the spec, and leaves what is wrong in the reader. It also runs before any facts are known, to find what can be
 * refused already; that spec has empty addresses, and is not used.
 */
export function buildCluster(
  read: SettingsReader,
  layout: Layout,
  facts: ReadonlyMap<string, Variables>,
  ownedBefore: readonly string[] = [],
): Omit<ClusterSpec, "lacks" | "warnings"> {
  const name = clusterName(read, layout);
  const hasKubernetes = layout.distribution === "kubernetes";
  const versions = readVersions(read, hasKubernetes);
  const context = { read, layout, versions, facts, addresses: readAddresses(read, facts) };
  const kubernetes = hasKubernetes ? buildKubernetes(context) : undefined;
  const etcd = buildEtcd(context, kubernetes);
  return {
    name,
    distribution: layout.distribution,
    hosts: buildHosts(context, etcd, kubernetes),
    versions,
    etcd,
    kubernetes,
    virtualIp: kubernetes && buildVirtualIp(context, { ...kubernetes, port: kubernetes.apiPort }),
    rollout: buildRollout(read),
    waivedChecks: read.get("kubeadm_ignore_preflight_errors") ?? [],
    downloadRewrites: readRewrites(read),
    transfers: buildTransfers(read),
    // Last, as it covers what all the others have read.
    remembered: remember(read, versionsInUse(read, versions, hasKubernetes), ownedBefore),
  };
}

export function clusterName(read: SettingsReader, layout: Layout): string {
  const isNamedAsContext = layout.distribution === "k3s" && !read.reading("cluster_name");
  return (isNamedAsContext && read.get("cluster_context")) || read.get("cluster_name");
}

export function readRewrites(read: SettingsReader, section: Section = downloads): Strings {
  const rewrites = new Map<string, { name: SettingName; root: string }>();
  for (const name of namesIn(section)) {
    const root = read.get(name);
    const upstream = settings[name].sets;
    if (typeof root !== "string" || upstream === undefined) continue;
    const earlier = rewrites.get(upstream);
    if (earlier && earlier.root !== root) {
      read.refuse([name, earlier.name], {
        cause: `${name} and ${earlier.name} lead into different trees`,
        fix: "serve both from one, laid out as upstream's",
      });
    }
    rewrites.set(upstream, { name, root });
  }
  const changed = [...rewrites].filter(([upstream, { root }]) => root !== upstream);
  return Object.fromEntries(changed.map(([upstream, { root }]) => [upstream, root]));
}

export function buildTransfers(read: SettingsReader): TransferSpec {
  return {
    relayPort: read.get("kubekeel_relay_port") ?? defaultRelayPort,
    hostsDownload: !read.get("download_localhost"),
  };
}

export function remember(read: SettingsReader, versions: Variables, ownedBefore: readonly string[]): Remembered {
  const constants: Record<string, Value> = {};
  // A setting that has stopped applying, such as the image of the other balancer, has not left the inventory.
  const owned: string[] = namesIn(settings).filter(
    (name) => ownedBefore.includes(name) && !read.columns.has(name) && spellingsOf(name).some(read.source.isWanted),
  );
  for (const [name, column] of read.columns) {
    if (column.default !== undefined) constants[name] = column.default;
    // How a run goes about its work is no part of the cluster: `restart -e serial=1` must find nothing to apply.
    if (column.readings.size > 0 && !(name in rollout || name in transfers)) owned.push(name);
  }
  const defaults = Object.entries({ ...read.source.defaults, ...constants, ...versions });
  return { defaults: Object.fromEntries(defaults.sort(([a], [b]) => (a < b ? -1 : 1))), owned: owned.sort() };
}

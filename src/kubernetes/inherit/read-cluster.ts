// From what each node was found with to what holds for the cluster. Pure.

import { dirname } from "node:path/posix";
import type { HostFacts } from "../../host/facts.ts";
import type { MemberLayout, NodeLayout } from "../../host/record.ts";
import type { Variables } from "../../inventory/types.ts";
import { tokenListName } from "../../pki/tokens.ts";
import type { Strings } from "../../spec/cluster.ts";
import type { InheritedCluster } from "../../spec/inheritance/node.ts";
import { isMap } from "../../spec/kinds.ts";
import type { Component } from "../layout.ts";
import type { Address } from "../node.ts";
import { accountsOf } from "../static-tokens.ts";
import { unplaced } from "./amendments.ts";
import { etcdFlags, inheritConfiguration } from "./configuration.ts";
import { mountsOf } from "./manifest.ts";
import { byComponent, type FoundControlPlane } from "./read-control-plane.ts";
import type { FoundKubelet } from "./read-kubelet.ts";
import { addressOf, isLoopback } from "./servers.ts";
import type { FoundObjects, FoundPrograms } from "./survey.ts";

export interface FoundNode extends FoundKubelet {
  readonly host: string;
  readonly facts: HostFacts;
  readonly layout: NodeLayout;
  /** As the inventory has them. */
  readonly controlPlane: boolean;
  readonly worker: boolean;
  readonly programs: FoundPrograms;
  readonly own?: FoundControlPlane;
}

export type FoundServer = FoundNode & { readonly own: FoundControlPlane };

export interface FoundCluster extends FoundObjects {
  readonly configuration: Variables;
  readonly certDir: string;
  /** The inventory's `kube_network_plugin`, or its default. */
  readonly listedPlugin?: string;
  readonly found: readonly FoundNode[];
  readonly servers: readonly [FoundServer, ...FoundServer[]];
  readonly members: readonly (MemberLayout & { readonly host: string; readonly hostname: string })[];
}

export function hasStackedEtcd({ configuration: { etcd } }: FoundCluster): boolean {
  return !(isMap(etcd) && etcd.external);
}

/** Only a list with an account for every host is Kubespray's. Any other is the operator's, and gains no tokens. */
export function tokenDirOf({ servers, found }: FoundCluster): string | undefined {
  const path = servers[0].own.tokens?.path;
  const isWhole = servers.every(({ own: { tokens } }) =>
    accountsOf(found).every((account) => tokens && tokens.path === path && tokens.accounts.includes(account)),
  );
  return isWhole && path?.endsWith(`/${tokenListName}`) ? dirname(path) : undefined;
}

export function separatesEvents({ servers, members }: FoundCluster): boolean {
  const isSent = servers.every(({ own }) =>
    /^\/events#[^,]+$/.test(own.flags["kube-apiserver"]["etcd-servers-overrides"] ?? ""),
  );
  return isSent && members.some(({ cluster }) => cluster === "events");
}

/** The API server's flags that follow from kubekeel's settings from now on. */
export function derivedFlags(cluster: FoundCluster): readonly string[] {
  return [
    ...(hasStackedEtcd(cluster) ? [] : etcdFlags),
    ...(tokenDirOf(cluster) ? ["token-auth-file"] : []),
    ...(separatesEvents(cluster) ? ["etcd-servers-overrides"] : []),
  ];
}

/** What `/etc/hosts` has for the name, on any node. */
export function pinnedAddress({ found }: FoundCluster, name: string): string | undefined {
  const lines = found.flatMap(({ hostsFile }) =>
    hostsFile.split("\n").map((line) => line.replace(/#.*/, "").trim().split(/\s+/)),
  );
  return lines.find(([address = "", ...names]) => /^(?!127\.)[\d.]+$/.test(address) && names.includes(name))?.[0];
}

export function namesOfHost({ host, layout, facts }: FoundNode): readonly string[] {
  return [host, layout.name, facts.hostname, layout.address];
}

function endpointOf(cluster: FoundCluster): InheritedCluster["endpoint"] & { readonly isOutside: boolean } {
  const { servers, configuration, published } = cluster;
  const { address: first, apiPort } = servers[0].layout;
  const stated = String(configuration.controlPlaneEndpoint ?? "");
  const configured = stated ? addressOf(`https://${stated}${stated.includes(":") ? "" : `:${apiPort}`}`) : undefined;
  const isServer = (one: Address | undefined): boolean =>
    one?.port === apiPort && servers.some(({ layout }) => layout.address === one.host);
  const isOutside = configured !== undefined && !isServer(configured);
  const endpoint = isOutside
    ? configured
    : ([addressOf(published), configured].find(isServer) ?? { host: first, port: apiPort });
  const leadsTo = [endpoint.host, endpoint.host.replace(/\.\D.*/, ""), pinnedAddress(cluster, endpoint.host)];
  const owner = servers.find((server) => namesOfHost(server).some((name) => leadsTo.includes(name)))?.host;
  return { ...endpoint, owner, isOutside };
}

export function inheritCluster(cluster: FoundCluster): InheritedCluster {
  const { servers, found, configuration, certDir, proxy } = cluster;
  const [{ own: first }] = servers;
  const { isOutside, ...endpoint } = endpointOf(cluster);
  const clients = [...found.flatMap(({ own, server }) => (own ? [] : [server])), proxy?.server];
  const local = clients.map(addressOf).find((address) => address && isLoopback(address));
  const agreed = (of: (server: FoundServer) => Strings): Strings => {
    const all = servers.map((server) => unplaced(of(server), server.layout.address));
    return Object.fromEntries(
      Object.entries(all[0] ?? {}).filter(([name, value]) => all.every((one) => one[name] === value)),
    );
  };
  const mountsIn = (name: Component, { own }: FoundServer): Strings =>
    Object.fromEntries(
      mountsOf(own.pods[name]).map(({ mount, volume }) => [mount.mountPath, volume.hostPath?.path ?? ""]),
    );
  const hostNames = new Set(found.flatMap(namesOfHost));
  const tokenList = `${tokenDirOf(cluster)}/${tokenListName}`;
  const files = servers.flatMap(({ own }) => own.files).filter(({ path }) => path !== tokenList);
  return {
    version: first.version,
    repository: first.repository,
    configuration: inheritConfiguration(configuration, [...etcdFlags, ...derivedFlags(cluster), "advertise-address"]),
    running: byComponent((name) => ({
      flags: agreed(({ own }) => own.flags[name]),
      mounts: agreed((server) => mountsIn(name, server)),
    })),
    files: [...new Set(files.map(({ path }) => path))].sort(),
    neededFiles: Object.fromEntries(files.flatMap(({ path, flag }) => (flag ? [[path, flag]] : []))),
    encryptionFile: first.encryptionFile === `${certDir}/secrets_encryption.yaml` ? undefined : first.encryptionFile,
    apiNames: [...new Set(servers.flatMap(({ own }) => own.apiNames))].filter((name) => !hostNames.has(name)).sort(),
    endpoint,
    balancer: isOutside ? { kind: "outside" } : local ? { kind: "local", port: local.port } : { kind: "none" },
    proxyMode: proxy?.mode,
  };
}

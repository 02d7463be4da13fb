// What runs, under the names of kubekeel's settings. Pure.

import type { Value, Variables } from "../../inventory/types.ts";
import { tally } from "../../pki/election.ts";
import type { InheritedCluster } from "../../spec/inheritance/node.ts";
import { bringsNetwork } from "../objects.ts";
import {
  type FoundCluster,
  type FoundNode,
  type FoundServer,
  pinnedAddress,
  separatesEvents,
  tokenDirOf,
} from "./read-cluster.ts";

export const ownSettings = ["ip", "kube_override_hostname"];

export function settingsOn(cluster: FoundCluster, inherited: InheritedCluster, node: FoundNode): Variables {
  const { host, layout, facts, own } = node;
  return known({
    ip: layout.address === facts.defaultRoute?.address ? null : layout.address,
    kube_override_hostname: layout.name === host.toLowerCase() ? null : layout.name,
    ...clusterSettings(cluster, inherited),
    ...balancerSettings(cluster, inherited),
    ...(own && serverSettings({ ...node, own })),
  });
}

type Settings = Readonly<Record<string, Value | undefined>>;

function known(settings: Settings): Variables {
  return Object.fromEntries(
    Object.entries(settings).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]])),
  );
}

function splitImage(image: string | undefined): readonly (string | undefined)[] {
  return /^([^@]+):(\w[\w.-]*)$/.exec(image ?? "")?.slice(1) ?? [];
}

function clusterSettings(cluster: FoundCluster, { repository }: InheritedCluster): Settings {
  const { configuration, certDir, found, proxy, dnsImage, listedPlugin } = cluster;
  const [plugin] = tally(
    found.flatMap(({ host, layout }) => (layout.networkPlugin ? [{ host, value: layout.networkPlugin }] : [])),
  );
  // An inventory that leaves the network to the operator is right whichever plugin that is.
  const networkPlugin = listedPlugin && !bringsNetwork(listedPlugin) ? listedPlugin : (plugin?.value ?? "cni");
  const { dnsDomain = "cluster.local" } = (configuration.networking ?? {}) as { dnsDomain?: string };
  const [dnsRepository, dnsTag] = splitImage(dnsImage);
  const tokenDir = tokenDirOf(cluster);
  return {
    kube_cert_dir: certDir,
    kube_cert_validity_period: configuration.certificateValidityPeriod,
    dns_domain: dnsDomain,
    // The names in the certificates are inherited, and these are the inventory's to add.
    supplementary_addresses_in_ssl_keys: null,
    kube_network_plugin: networkPlugin,
    calico_datastore: networkPlugin === "calico" ? "kdd" : undefined,
    kube_proxy_remove: !proxy,
    kube_proxy_mode: proxy?.mode,
    kube_image_repo: repository,
    kubeadm_image_repo: null,
    coredns_image_repo: dnsRepository,
    coredns_image_tag: dnsTag,
    kube_token_auth: tokenDir !== undefined,
    kube_token_dir: tokenDir,
    etcd_events_cluster_enabled: separatesEvents(cluster),
  };
}

function balancerSettings(cluster: FoundCluster, { balancer, endpoint }: InheritedCluster): Settings {
  const pinned = balancer.kind === "outside" ? pinnedAddress(cluster, endpoint.host) : undefined;
  const local = cluster.found.find((node) => node.balancer)?.balancer;
  const [repository, tag] = splitImage(local?.image);
  return {
    loadbalancer_apiserver:
      balancer.kind === "outside" ? { address: pinned ?? endpoint.host, port: endpoint.port } : null,
    apiserver_loadbalancer_domain_name: pinned ? endpoint.host : null,
    loadbalancer_apiserver_localhost: balancer.kind === "local",
    loadbalancer_apiserver_port: balancer.kind === "local" ? balancer.port : undefined,
    ...(local && {
      loadbalancer_apiserver_type: local.type,
      [`${local.type}_image_repo`]: repository,
      [`${local.type}_image_tag`]: tag,
    }),
  };
}

/** Each control-plane host tells its own, so that hosts which disagree are refused. */
function serverSettings({ layout, own }: FoundServer): Settings {
  const [, provider, resources] = /^(\S+) for (.*)$/.exec(layout.encryption) ?? [];
  const { "cluster-cidr": podSubnet } = own.flags["kube-controller-manager"];
  return {
    kube_version: own.version,
    kube_apiserver_port: layout.apiPort,
    kube_service_addresses: layout.serviceSubnet,
    kube_pods_subnet: podSubnet,
    kube_network_node_prefix: layout.nodePrefixLength || undefined,
    kube_encrypt_secret_data: provider !== undefined,
    kube_encryption_algorithm: provider,
    kube_encryption_resources: resources?.split(", "),
  };
}

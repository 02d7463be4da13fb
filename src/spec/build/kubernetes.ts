import { isIPv4 } from "node:net";
import type { Variables } from "../../inventory/types.ts";
import { isDnsName } from "../addresses.ts";
import type { KubernetesSpec, NetworkSpec } from "../cluster.ts";
import { union } from "../dialects/layout.ts";
import { secondsOf } from "../formats.ts";
import type { SettingsReader } from "../reader.ts";
import { kubeProxy } from "../settings/kube-proxy.ts";
import type { Context } from "./context.ts";
import { buildControlPlane } from "./control-plane.ts";
import { buildEncryption } from "./encryption.ts";
import { foldFields, gatesOf, merge, present } from "./fold.ts";
import { inheritedCluster, saidBy, warnOfIdleSettings } from "./inherited.ts";
import { buildNetwork, buildSubnets } from "./network.ts";
import { buildNodes } from "./nodes.ts";
import { needKubernetes } from "./versions.ts";

export function buildKubernetes(context: Context): KubernetesSpec {
  const { read } = context;
  // Each has one valid value, so reading them is their check.
  read.get("kube_config_dir");
  read.get("kube_manifest_dir");

  const network = buildNetwork(context);
  const balancerNames = [read.get("loadbalancer_apiserver")?.address, read.get("apiserver_loadbalancer_domain_name")];
  const outsideBalancer = buildOutsideBalancer(read);
  const inherited = inheritedCluster(read);
  const kubernetes = {
    dnsDomain: readDnsDomain(read),
    ...buildSubnets(context),
    network,
    certDir: read.get("kube_cert_dir"),
    certificateDays: secondsOf(read.get("kube_cert_validity_period")) / 86_400,
    apiPort: read.get("kube_apiserver_port"),
    apiNames: union(
      read.get("supplementary_addresses_in_ssl_keys") ?? [],
      [...balancerNames, read.get("kubekeel_vip")].filter((name) => name !== undefined),
    ),
    outsideBalancer,
    localBalancer: outsideBalancer ? undefined : buildLocalBalancer(context),
    tokenDir: read.get("kube_token_auth") ? read.get("kube_token_dir") : undefined,
    separateEvents: read.get("etcd_events_cluster_enabled"),
    encryption: buildEncryption(read),
    ...buildControlPlane(context),
    kubeProxy: buildKubeProxy(context, network),
    upstreamDnsServers: read.get("upstream_dns_servers") ?? [],
    images: buildImages(context),
    nodes: buildNodes(context),
  };
  if (!inherited) return kubernetes;
  warnOfIdleSettings(read);
  return { ...kubernetes, inherited };
}

function readDnsDomain(read: SettingsReader): string {
  const domain = read.get("dns_domain") ?? read.get("cluster_name").toLowerCase();
  if (!isDnsName(domain)) {
    read.refuse(["dns_domain", "cluster_name"], {
      code: "setting-invalid",
      cause: `dns_domain follows cluster_name, and ${domain} is no DNS name`,
      fix: "set dns_domain, to cluster.local for example",
    });
  }
  return domain;
}

function buildOutsideBalancer(read: SettingsReader): KubernetesSpec["outsideBalancer"] {
  const balancer = read.get("loadbalancer_apiserver");
  if (!balancer) return undefined;
  const name = read.get("apiserver_loadbalancer_domain_name") ?? balancer.address;
  const needsHostsEntry = isIPv4(balancer.address) && !isIPv4(name);
  return {
    name,
    address: needsHostsEntry ? balancer.address : undefined,
    port: balancer.port ?? read.get("kube_apiserver_port"),
  };
}

function buildLocalBalancer({ read, layout }: Context): KubernetesSpec["localBalancer"] {
  if (!read.get("loadbalancer_apiserver_localhost")) {
    if (layout.controlPlane.length > 1) {
      read.warn(["loadbalancer_apiserver_localhost", "loadbalancer_apiserver"], {
        code: "topology-fragile",
        cause: "with no balancer, the workers depend on one control-plane host",
        fix: "set loadbalancer_apiserver, or turn loadbalancer_apiserver_localhost on",
      });
    }
    return undefined;
  }
  const type = read.get("loadbalancer_apiserver_type");
  const repository = read.get(`${type}_image_repo`) ?? `${read.get("docker_image_repo")}/library/${type}`;
  return {
    type,
    image: `${repository}:${read.get(`${type}_image_tag`)}`,
    port: read.get("loadbalancer_apiserver_port") ?? read.get("kube_apiserver_port"),
  };
}

function buildKubeProxy(context: Context, network: NetworkSpec): Variables | undefined {
  const { read } = context;
  if (read.get("kube_proxy_remove") || (network.plugin === "cilium" && network.replacesKubeProxy)) return undefined;

  const mode = read.get("kube_proxy_mode");
  if (mode === "nftables") needKubernetes(context, "1.31", "kube_proxy_mode", "kube-proxy's nftables mode");
  const masquerade = present({
    masqueradeAll: read.get("kube_proxy_masquerade_all"),
    masqueradeBit: read.get("kube_proxy_masquerade_bit"),
  });
  const periods = present({
    syncPeriod: read.get("kube_proxy_sync_period"),
    minSyncPeriod: read.get("kube_proxy_min_sync_period"),
  });
  return merge(
    foldFields(saidBy(read), kubeProxy),
    present({ featureGates: gatesOf(read, "kube_proxy_feature_gates"), [mode]: periods }),
    // The IPVS mode takes its masquerading from the iptables section.
    present({ [mode === "nftables" ? mode : "iptables"]: masquerade }),
  );
}

function buildImages({ read, versions }: Context): KubernetesSpec["images"] {
  const registry = read.get("kube_image_repo");
  const coredns = read.get("coredns_image_repo") ?? `${registry}/coredns/coredns`;
  return {
    repository: read.get("kubeadm_image_repo") ?? registry,
    pause: `${read.get("pod_infra_image_repo") ?? `${registry}/pause`}:${versions.pause}`,
    coredns: `${coredns}:${read.get("coredns_image_tag") ?? `v${versions.coredns}`}`,
  };
}

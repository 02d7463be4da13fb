import { isIPv4 } from "node:net";
import { checkNetworkVersion } from "../../artifacts/versions.ts";
import { isIn, overlap, prefixLength } from "../addresses.ts";
import type { KubernetesSpec, NetworkSpec, PackagedNetworkSpec, Strings } from "../cluster.ts";
import type { SettingsReader } from "../reader.ts";
import type { Context } from "./context.ts";
import { inheritedCluster } from "./inherited.ts";

type Subnets = Pick<KubernetesSpec, "serviceSubnet" | "podSubnet" | "nodePrefixLength">;

export function buildSubnets(context: Context): Subnets {
  const { read } = context;
  const serviceSubnet = read.get("kube_service_addresses");
  const podSubnet = read.get("kube_pods_subnet");
  const nodePrefixLength = read.get("kube_network_node_prefix");

  if (overlap(serviceSubnet, podSubnet)) {
    read.refuse(["kube_pods_subnet", "kube_service_addresses"], {
      code: "subnets-overlap",
      cause: `kube_pods_subnet (${podSubnet}) and kube_service_addresses (${serviceSubnet}) overlap`,
      fix: "move one of them",
    });
  }
  if (prefixLength(serviceSubnet) < 12 || prefixLength(serviceSubnet) > 28) {
    read.refuse(["kube_service_addresses"], {
      code: "setting-invalid",
      cause: `kube_service_addresses is ${serviceSubnet}, and kubeadm takes only a /12 to a /28`,
      fix: "choose a subnet of such a size",
    });
  }
  refuseTooFewShares(read, podSubnet, nodePrefixLength);
  refuseCoveredAddresses(context, "kube_service_addresses");
  refuseCoveredAddresses(context, "kube_pods_subnet");
  return { serviceSubnet, podSubnet, nodePrefixLength };
}

function refuseTooFewShares(read: SettingsReader, podSubnet: string, nodePrefixLength: number): void {
  const bits = nodePrefixLength - prefixLength(podSubnet);
  const shares = Math.floor(2 ** bits);
  const nodes = read.source.audiences.nodes.length;
  const cause = `kube_pods_subnet (${podSubnet}) has room for ${shares} nodes with a /${nodePrefixLength} each`;
  const names = ["kube_pods_subnet", "kube_network_node_prefix"] as const;
  if (shares < nodes) {
    const fix = "widen kube_pods_subnet, or raise kube_network_node_prefix";
    read.refuse(names, { cause: `${cause}, and the cluster has ${nodes}`, fix });
  } else if (bits > 16) {
    const fix = "narrow kube_pods_subnet, or lower kube_network_node_prefix";
    read.refuse(names, { cause: `${cause}, and Kubernetes can track only 65536`, fix });
  }
}

function refuseCoveredAddresses(context: Context, name: "kube_service_addresses" | "kube_pods_subnet"): void {
  const { read, addresses } = context;
  const subnet = read.get(name);
  const isCovered = isIn(subnet);
  const owners = new Map<string | undefined, string>();
  for (const [host, { address, accessAddress }] of addresses) {
    owners.set(address, host).set(accessAddress, host).set(read.get("etcd_address", host), host);
  }
  owners.set(read.get("loadbalancer_apiserver")?.address, "loadbalancer_apiserver");

  const covered = [...owners.keys()].find((address) => address && isIPv4(address) && isCovered(address));
  if (!covered) return;
  const code = "subnets-overlap";
  const cause = `${name} (${subnet}) holds ${covered}, the address of ${owners.get(covered)}`;
  // An adopted cluster runs with it, and it cannot be changed.
  if (inheritedCluster(read))
    read.warn([name], { code, cause, fix: "see that no pod or Service gets a host's address" });
  else read.refuse([name], { code, cause, fix: `set ${name} to a subnet that the hosts' network does not use` });
}

export function buildNetwork(context: Context): NetworkSpec {
  const { read } = context;
  const plugin = read.get("kube_network_plugin");
  switch (plugin) {
    case "bridge":
    case "cni":
    case "none":
      return { plugin };
    case "calico":
      return {
        plugin,
        version: pluginVersion(context, plugin),
        registryRewrites: registryRewrites(read),
        mtu: read.get("calico_veth_mtu") || undefined,
        datastore: read.get("calico_datastore") === "etcd" ? "etcd" : "kubernetes",
        ...calicoEncapsulation(read),
        blockSize: calicoBlockSize(read),
        natOutgoing: read.get("nat_outgoing"),
      };
    case "flannel":
      return {
        plugin,
        version: pluginVersion(context, plugin),
        registryRewrites: registryRewrites(read),
        backend: read.get("flannel_backend_type"),
        interface: read.get("flannel_interface"),
      };
    case "cilium":
      return {
        plugin,
        version: pluginVersion(context, plugin),
        registryRewrites: registryRewrites(read),
        mtu: read.get("cilium_mtu") || undefined,
        tunnel: read.get("cilium_tunnel_mode"),
        replacesKubeProxy: read.get("cilium_kube_proxy_replacement"),
        values: read.get("cilium_extra_values") ?? {},
      };
  }
}

function pluginVersion({ read, versions }: Context, plugin: PackagedNetworkSpec["plugin"]): string {
  const name = `${plugin}_version` as const;
  const version = read.get(name);
  for (const problem of checkNetworkVersion(plugin, version, versions.kubernetes)) {
    read.refuse([name, "kube_version"], problem);
  }
  return version;
}

function registryRewrites(read: SettingsReader): Strings {
  const registries = Object.entries({
    "registry.k8s.io": read.get("kube_image_repo"),
    "docker.io": read.get("docker_image_repo"),
    "quay.io": read.get("quay_image_repo"),
    "ghcr.io": read.get("github_image_repo"),
  });
  return Object.fromEntries(registries.filter(([upstream, wanted]) => upstream !== wanted));
}

function calicoEncapsulation(read: SettingsReader): {
  encapsulation: "vxlan" | "ipip" | "none";
  crossSubnetOnly: boolean;
} {
  const ipip = read.get("calico_ipip_mode");
  const backend = read.get("calico_network_backend");
  // Inventories from before VXLAN was the default say nothing of it.
  const vxlan = read.get("calico_vxlan_mode") ?? (ipip === "Never" && backend !== "bird" ? "Always" : "Never");
  const names = ["calico_network_backend", "calico_ipip_mode", "calico_vxlan_mode"] as const;

  if (ipip !== "Never" && vxlan !== "Never") {
    read.refuse(names, {
      cause: "Calico cannot use both IP-in-IP and VXLAN",
      fix: "set one of the two modes to Never",
    });
  } else if (backend === "vxlan" && vxlan === "Never") {
    read.refuse(names, { cause: "Calico's vxlan backend needs VXLAN", fix: "set calico_network_backend to bird" });
  } else if (backend === "bird" && vxlan !== "Never") {
    read.warn(names, { cause: "Calico will use VXLAN with no BGP", fix: "set calico_vxlan_mode to Never to get BGP" });
  }

  if (vxlan !== "Never") return { encapsulation: "vxlan", crossSubnetOnly: vxlan === "CrossSubnet" };
  return { encapsulation: ipip === "Never" ? "none" : "ipip", crossSubnetOnly: ipip === "CrossSubnet" };
}

function calicoBlockSize(read: SettingsReader): number {
  const blockSize = read.get("calico_pool_blocksize");
  if (blockSize < prefixLength(read.get("kube_pods_subnet"))) {
    read.refuse(["calico_pool_blocksize", "kube_pods_subnet"], {
      cause: `a block of /${blockSize} does not fit in kube_pods_subnet`,
      fix: "raise calico_pool_blocksize",
    });
  }
  return blockSize;
}

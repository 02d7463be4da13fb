import {
  calicoManifest,
  ciliumChart,
  type Download,
  flannelManifest,
  helmDownload,
} from "../../artifacts/catalogue.ts";
import { runtimeName } from "../../artifacts/oci/reference.ts";
import type { Store } from "../../artifacts/store.ts";
import { checkNetworkVersion } from "../../artifacts/versions.ts";
import { refuseIfAny } from "../../errors.ts";
import { perObject } from "../../recent.ts";
import type { KubernetesSpec, PackagedNetworkSpec } from "../../spec/cluster.ts";
import { type Address, balancedAddress } from "../node.ts";
import type { KubernetesObject, Manifest } from "./manifest.ts";

export type { KubernetesObject } from "./manifest.ts";

export type PluginSpec<Plugin> = Extract<PackagedNetworkSpec, { readonly plugin: Plugin }>;

export interface NetworkInput {
  readonly network: PackagedNetworkSpec;
  /** Cilium's chart writes different pods for different releases. */
  readonly kubernetesVersion: string;
  readonly podSubnet: string;
  readonly nodePrefixLength: number;
  /** Reachable from every node without kube-proxy. */
  readonly apiEndpoint: { readonly host: string; readonly port: number };
  /** Client URLs, for Calico with its data in etcd. Each node must then have the `calicoEtcdFiles`. */
  readonly etcd: { readonly endpoints: readonly string[] };
  readonly nodeCount: number;
}

/** Where Calico expects etcd's CA and the node's own client certificate. They may be links. */
export const calicoEtcdFiles = {
  ca: "/etc/calico/certs/ca_cert.crt",
  cert: "/etc/calico/certs/cert.crt",
  key: "/etc/calico/certs/key.pem",
} as const;

export interface NetworkPort {
  readonly port: number;
  readonly protocol: "tcp" | "udp";
}

/** Undefined for a network that kubekeel does not install from a release. */
export function networkInputOf(
  kubernetes: KubernetesSpec,
  kubernetesVersion: string,
  { endpoint, etcdUrls }: { readonly endpoint: Address; readonly etcdUrls: readonly string[] },
): NetworkInput | undefined {
  const { network, podSubnet, nodePrefixLength, nodes } = kubernetes;
  if (!("version" in network) || kubernetes.inherited) return undefined;
  const storesInEtcd = network.plugin === "calico" && network.datastore === "etcd";
  return {
    network,
    kubernetesVersion,
    podSubnet,
    nodePrefixLength,
    apiEndpoint: balancedAddress(kubernetes, endpoint),
    etcd: { endpoints: storesInEtcd ? etcdUrls : [] },
    nodeCount: nodes.length,
  };
}

/** What `renderNetwork` fetches. */
export function networkDownloads(network: PackagedNetworkSpec): Download[] {
  switch (network.plugin) {
    case "calico":
      return [calicoManifest(network.version, network.datastore)];
    case "flannel":
      return [flannelManifest(network.version)];
    case "cilium":
      return [ciliumChart(network.version), helmDownload(process)];
  }
}

const tcp = (port: number): NetworkPort => ({ port, protocol: "tcp" });
const udp = (port: number): NetworkPort => ({ port, protocol: "udp" });

/** The ports on which nodes must reach each other. Calico's IP-in-IP also needs IP protocol 4, which has none. */
export function networkPorts(network: PackagedNetworkSpec): NetworkPort[] {
  switch (network.plugin) {
    case "calico":
      return network.encapsulation === "vxlan" ? [udp(4789)] : [tcp(179)];
    case "flannel":
      return { vxlan: [udp(8472)], wireguard: [udp(51820)], "host-gw": [] }[network.backend];
    case "cilium":
      return [...{ vxlan: [udp(8472)], geneve: [udp(6081)], disabled: [] }[network.tunnel], tcp(4240)];
  }
}

const daemonSets = {
  calico: { namespace: "kube-system", name: "calico-node" },
  flannel: { namespace: "kube-flannel", name: "kube-flannel-ds" },
  cilium: { namespace: "kube-system", name: "cilium" },
} as const;

/** The DaemonSet whose presence shows that the plugin is installed. It is the last object to be applied. */
export function networkDaemonSet(network: PackagedNetworkSpec): { readonly namespace: string; readonly name: string } {
  return daemonSets[network.plugin];
}

/** The makers' release, fitted to the cluster, in the order to apply. The same input always gives the same objects. */
export async function renderNetwork(input: NetworkInput, store: Store): Promise<KubernetesObject[]> {
  const { network } = input;
  refuseIfAny(checkNetworkVersion(network.plugin, network.version, input.kubernetesVersion));
  const manifest = await fitRelease(input, store);
  manifest.rewriteRegistries(network.registryRewrites);
  manifest.runJobsOnce();
  return manifest.inApplyOrder(networkDaemonSet(network));
}

/** As the kubelet names them. Every node's step asks with the same input, which is rendered once. */
export const networkImages = perObject(async (input: NetworkInput, store: Store): Promise<readonly string[]> => {
  const { imagesIn } = await import("./manifest.ts");
  return imagesIn(await renderNetwork(input, store)).map(runtimeName);
});

async function fitRelease(input: NetworkInput, store: Store): Promise<Manifest> {
  const { network } = input;
  switch (network.plugin) {
    case "calico":
      return (await import("./calico.ts")).fitCalico(network, input, store);
    case "flannel":
      return (await import("./flannel.ts")).fitFlannel(network, input, store);
    case "cilium":
      return (await import("./cilium.ts")).fitCilium(network, input, store);
  }
}

import { registriesDir } from "../host/images.ts";
import type { NodeLayout, PairPaths } from "../host/record.ts";
import { recordDir } from "../host/record.ts";
import type { HostSpec, KubernetesSpec, NetworkSpec, NodeSpec } from "../spec/cluster.ts";
import { isMap } from "../spec/kinds.ts";

/** As kubeadm lays a host out. */
export const paths = {
  configDir: "/etc/kubernetes",
  pki: "/etc/kubernetes/pki",
  manifests: "/etc/kubernetes/manifests",
  manifestsKeeper: "/etc/kubernetes/manifests/.kubelet-keep",
  kubeadmConfig: "/etc/kubernetes/kubeadm-config.yaml",
  /** On an adopted host the other may be the operator's, or the other tool's. */
  adoptedKubeadmConfig: `${recordDir}/kubeadm-config.yaml`,
  balancerDir: "/etc/kubernetes/balancer",
  kubeletKubeconfig: "/etc/kubernetes/kubelet.conf",
  bootstrapKubeconfig: "/etc/kubernetes/bootstrap-kubelet.conf",
  kubeletDir: "/var/lib/kubelet",
  kubeletConfig: "/var/lib/kubelet/config.yaml",
  kubeletFlags: "/var/lib/kubelet/kubeadm-flags.env",
  kubeletInstanceConfig: "/var/lib/kubelet/instance-config.yaml",
  kubeletServer: "/var/lib/kubelet/pki/kubelet-server-current.pem",
  kubeletClient: "/var/lib/kubelet/pki/kubelet-client-current.pem",
  containerdConfig: "/etc/containerd/config.toml",
  containerdEnvironment: "/etc/containerd/containerd.env",
  registries: registriesDir,
  kubeletDropIns: ["/etc/systemd/system/kubelet.service.d", "/usr/lib/systemd/system/kubelet.service.d"],
  /** It comes after the other tools' drop-ins. */
  kubeletDropIn: "/etc/systemd/system/kubelet.service.d/zz-kubekeel.conf",
  cniPrograms: "/opt/cni/bin",
  cniConfigs: "/etc/cni/net.d",
} as const;

export const criSocket = "unix:///var/run/containerd/containerd.sock";

/** The name under which hosts remember that the control plane has run. */
export const kubernetesPart = "kubernetes";

export const components = {
  "kube-apiserver": "apiServer",
  "kube-controller-manager": "controllerManager",
  "kube-scheduler": "scheduler",
} as const;

export type Component = keyof typeof components;

export const componentNames = Object.keys(components) as readonly Component[];

export function manifestPath(pod: string): string {
  return `${paths.manifests}/${pod}.yaml`;
}

export function kubeconfigPath(name: string): string {
  return `${paths.configDir}/${name}.conf`;
}

export function pairPaths(certDir: string, name: string): PairPaths {
  return { certificate: `${certDir}/${name}.crt`, key: `${certDir}/${name}.key` };
}

/** Only an adopted cluster has etcd as kubeadm's own pods. */
export function isStacked({ inherited }: Pick<KubernetesSpec, "inherited">): boolean {
  const etcd = inherited?.configuration.etcd;
  return inherited !== undefined && !(isMap(etcd) && etcd.external);
}

export function nodeLayout(kubernetes: KubernetesSpec, node: NodeSpec, host: HostSpec): NodeLayout {
  const { apiPort, certDir, dnsDomain, serviceSubnet, podSubnet, nodePrefixLength, encryption } = kubernetes;
  const { outsideBalancer: balancer, inherited } = kubernetes;
  const adopted = node.inherited?.adopted;
  const ofManager = inherited?.running["kube-controller-manager"].flags;
  return {
    name: node.name,
    controlPlane: node.controlPlane,
    etcd: isStacked(kubernetes) ? "stacked" : "external",
    address: host.address,
    accessAddress: host.accessAddress,
    apiPort,
    outsideBalancer: balancer && `${balancer.name}:${balancer.port}`,
    certDir,
    tokenDir: kubernetes.tokenDir,
    containerdRootDir: node.containerd.rootDir,
    containerdStateDir: node.containerd.stateDir,
    ...(adopted && { runtimeDir: adopted.folders.ctr }),
    dnsDomain,
    serviceSubnet,
    // Some plugins keep their subnet to themselves, or share it out by themselves.
    podSubnet: ofManager && !ofManager["cluster-cidr"] ? "" : podSubnet,
    nodePrefixLength: ofManager && ofManager["allocate-node-cidrs"] !== "true" ? 0 : nodePrefixLength,
    networkPlugin: kubernetes.network.plugin,
    networkMode: networkModeOf(kubernetes.network),
    encryption: encryption ? `${encryption.provider} for ${encryption.resources.toSorted().join(", ")}` : "none",
  };
}

function networkModeOf(network: NetworkSpec): string | undefined {
  switch (network.plugin) {
    case "calico": {
      const { encapsulation, crossSubnetOnly, blockSize, natOutgoing, datastore } = network;
      const tunnel = `encapsulation ${encapsulation}${crossSubnetOnly ? " across subnets" : ""}`;
      return `${tunnel}, blocks of /${blockSize}, ${natOutgoing ? "" : "no "}NAT, state in ${datastore}`;
    }
    case "flannel":
      return `backend ${network.backend}`;
    case "cilium":
      return `tunnel ${network.tunnel}`;
    default:
      return undefined;
  }
}

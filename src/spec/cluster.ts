import type { Versions } from "../artifacts/versions.ts";
import type { Problem } from "../errors.ts";
import type { Variables } from "../inventory/types.ts";
import type { BackupSpec } from "./backup.ts";
import type { InheritedCluster, NodeInheritance } from "./inheritance/node.ts";
import type { Inheritance } from "./inheritance.ts";
import type { K3sSpec } from "./k3s.ts";

export type Distribution = "kubernetes" | "k3s" | "etcd";
export type Role = "etcd" | "control-plane" | "worker";
export type Strings = Readonly<Record<string, string>>;

/** What the inventory asks for: validated, with every default filled in. Every list of hosts is sorted by name. */
export interface ClusterSpec {
  readonly name: string;
  readonly distribution: Distribution;
  readonly hosts: readonly HostSpec[];
  readonly versions: Versions;
  readonly etcd: EtcdSpec;
  readonly kubernetes?: KubernetesSpec;
  readonly rollout: RolloutSpec;
  readonly k3s?: K3sSpec;
  readonly backup?: BackupSpec;
  readonly virtualIp?: VirtualIpSpec;
  /** `kubeadm_ignore_preflight_errors`, in lower case. */
  readonly waivedChecks: readonly string[];
  /** Upstream URL prefixes, each with the prefix that the inventory wants in its place. */
  readonly downloadRewrites: Strings;
  readonly transfers: TransferSpec;
  /** What the hosts' records keep, and hand back to every later run. */
  readonly remembered: Remembered;
  /** What the dialect's own tool would have set up for this inventory and kubekeel does not, as noun phrases. */
  readonly lacks: readonly string[];
  readonly warnings: readonly Problem[];
}

/** No secret is ever in here, and nothing that depends on the number or order of hosts. */
export interface Remembered {
  /** The value that an unset setting takes: its default at creation or, for a version, the one last applied. */
  readonly defaults: Variables;
  /** The honoured settings that the inventory sets, sorted. */
  readonly owned: readonly string[];
}

/** An address of the API that moves between the control-plane hosts. */
export interface VirtualIpSpec {
  readonly address: string;
  /** The API servers' own. */
  readonly port: number;
  /** By host, where the inventory names one. */
  readonly interfaces: Strings;
}

/** How large files reach the hosts. */
export interface TransferSpec {
  /** Zero if hosts do not serve each other. */
  readonly relayPort: number;
  /** Whether a host may fetch from a download site. */
  readonly hostsDownload: boolean;
}

/** How a change goes through the nodes. */
export interface RolloutSpec {
  /** Of the workers. */
  readonly batch?: BatchSize;
  /** Whether a node is drained for an upgrade or a `restart`. One that is removed always is. */
  readonly drains: boolean;
  readonly drain: DrainSpec;
}

export type BatchSize = { readonly hosts: number } | { readonly percent: number };

export interface DrainSpec {
  readonly timeoutSeconds: number;
  /** In place of each pod's own. */
  readonly graceSeconds?: number;
  readonly podSelector?: string;
}

export interface HostSpec {
  readonly name: string;
  /** Empty for a host that is only a client of etcd. */
  readonly roles: readonly Role[];
  /** What its services listen on: `ip`, else the address of its default route. Empty if it did not answer. */
  readonly address: string;
  /** What other hosts dial: `access_ip`, else `address`. */
  readonly accessAddress: string;
  readonly binDir: string;
  readonly etcdCertDir: string;
  /** `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` for the runtime and the package manager; empty without a proxy. */
  readonly proxyEnvironment: Strings;
  /** `NO_PROXY` lacks the address of a host that did not answer. */
  readonly lacksExceptions?: boolean;
  /** Absent where its members run on the host itself, or it has none. */
  readonly etcdContainer?: EtcdContainerSpec;
  /** Only in an adopted cluster. */
  readonly inherited?: Inheritance;
}

export type ContainerRuntime = "containerd" | "podman" | "docker";

/** `kubeadm` is a static pod. Only an adopted cluster has those. */
export type EtcdRuntime = ContainerRuntime | "kubeadm";

export interface EtcdContainerSpec {
  readonly runtime: EtcdRuntime;
  /** A whole reference, with its registry. */
  readonly image: string;
  /** For a host that needs containerd and, being no node, would not otherwise have it. */
  readonly containerd?: ContainerdSpec;
}

export interface EtcdSpec {
  /** The main cluster, then the one for events if there is one. */
  readonly clusters: readonly EtcdClusterSpec[];
  /** The hosts that get a `node-HOST` certificate. */
  readonly clients: readonly string[];
  /** More DNS names and addresses for the members' certificates. */
  readonly extraNames: readonly string[];
  readonly certificateDays: number;
}

export interface EtcdClusterSpec {
  readonly name: "main" | "events";
  readonly clientPort: number;
  readonly peerPort: number;
  readonly members: readonly EtcdMemberSpec[];
}

export interface EtcdMemberSpec {
  readonly host: string;
  /** `etcd_member_name`, else the host's name; with `-events` added in that cluster. */
  readonly name: string;
  readonly address: string;
  readonly accessAddress: string;
  readonly dataDir: string;
  /** Tuning, as `ETCD_*` variables. It never names the member, its URLs or bootstrap flags, and TLS files only if inherited. */
  readonly environment: Strings;
}

export interface KubernetesSpec {
  /** Control-plane hosts and workers; a host may be both. */
  readonly nodes: readonly NodeSpec[];
  readonly dnsDomain: string;
  readonly serviceSubnet: string;
  readonly podSubnet: string;
  readonly nodePrefixLength: number;
  readonly network: NetworkSpec;
  readonly certDir: string;
  readonly certificateDays: number;
  readonly apiPort: number;
  /** More DNS names and addresses for the API servers' certificates. */
  readonly apiNames: readonly string[];
  /** `loadbalancer_apiserver`. `name` is what clients dial; with `address` too, it goes into `/etc/hosts`. */
  readonly outsideBalancer?: { readonly name: string; readonly address?: string; readonly port: number };
  readonly localBalancer?: { readonly type: "nginx" | "haproxy"; readonly image: string; readonly port: number };
  /** Set with `kube_token_auth`. */
  readonly tokenDir?: string;
  /** Whether Events are stored in the events cluster. */
  readonly separateEvents: boolean;
  readonly encryption?: EncryptionSpec;
  readonly apiServer: ComponentSpec;
  readonly controllerManager: ComponentSpec;
  readonly scheduler: ComponentSpec;
  /** Fields of a `KubeProxyConfiguration`, `mode` among them; undefined where kube-proxy is not wanted. */
  readonly kubeProxy?: Variables;
  readonly upstreamDnsServers: readonly string[];
  /** `repository` holds the control plane's and kube-proxy's images. The others are whole references. */
  readonly images: { readonly repository: string; readonly pause: string; readonly coredns: string };
  /** Only in an adopted cluster. The components and `kubeProxy` then hold only what is laid over it. */
  readonly inherited?: InheritedCluster;
}

export interface ComponentSpec {
  /** Flags without their dashes, beyond those that kubeadm and kubekeel derive. */
  readonly args: Strings;
  /** Files that the flags name, such as an audit policy. `volumes` makes them visible to the pod. */
  readonly files: readonly { readonly path: string; readonly content: string }[];
  readonly volumes: readonly VolumeSpec[];
  /** The inherited flags that it is to lose. */
  readonly forgotten?: readonly string[];
}

export interface VolumeSpec {
  readonly name: string;
  readonly hostPath: string;
  readonly mountPath: string;
  readonly readOnly: boolean;
  readonly pathType?: string;
}

export interface EncryptionSpec {
  readonly provider: "secretbox" | "aescbc" | "aesgcm";
  readonly resources: readonly string[];
  /** The key in base64, if the inventory has one. Otherwise kubekeel makes it. */
  readonly key?: string;
}

export interface NodeSpec {
  readonly host: string;
  /** The Node object's name. Empty if it follows from the facts of a host that did not answer. */
  readonly name: string;
  readonly controlPlane: boolean;
  readonly worker: boolean;
  readonly labels: Strings;
  readonly taints: readonly Taint[];
  /** Fields of a `KubeletConfiguration`, laid over kubeadm's. */
  readonly kubeletConfig: Variables;
  /** More flags for the kubelet, each one whole argument. */
  readonly kubeletFlags: readonly string[];
  readonly containerd: ContainerdSpec;
  /** `additional_sysctl`. */
  readonly sysctls: Strings;
  /** Only in an adopted cluster. `kubeletConfig` and `kubeletFlags` have their share of it already. */
  readonly inherited?: NodeInheritance;
  /** Its kubelet was adopted, and may stay at another release than the control plane's until one is asked for. */
  readonly keepsRelease?: boolean;
}

export interface Taint {
  readonly key: string;
  readonly value?: string;
  readonly effect: "NoSchedule" | "PreferNoSchedule" | "NoExecute";
}

export interface ContainerdSpec {
  readonly rootDir: string;
  readonly stateDir: string;
  /** `containerd_extra_runtime_args`: keys of the CRI runtime's section. */
  readonly runtimeOptions: Variables;
  readonly registries: readonly RegistrySpec[];
}

export interface RegistrySpec {
  readonly prefix: string;
  readonly server?: string;
  readonly mirrors: readonly {
    readonly host: string;
    readonly capabilities: readonly string[];
    readonly skipVerify: boolean;
    readonly overridePath: boolean;
  }[];
}

export type NetworkSpec = { readonly plugin: "bridge" | "cni" | "none" } | PackagedNetworkSpec;

/** A plugin that is installed from its makers' release. */
export type PackagedNetworkSpec = {
  readonly version: string;
  /** Upstream registries, each with the one that the inventory wants in its place. */
  readonly registryRewrites: Strings;
  readonly mtu?: number;
} & (
  | {
      readonly plugin: "calico";
      readonly datastore: "kubernetes" | "etcd";
      readonly encapsulation: "vxlan" | "ipip" | "none";
      readonly crossSubnetOnly: boolean;
      readonly blockSize: number;
      readonly natOutgoing: boolean;
    }
  | { readonly plugin: "flannel"; readonly backend: "vxlan" | "host-gw" | "wireguard"; readonly interface?: string }
  | {
      readonly plugin: "cilium";
      readonly tunnel: "vxlan" | "geneve" | "disabled";
      readonly replacesKubeProxy: boolean;
      /** `cilium_extra_values`: Helm values, laid over kubekeel's. */
      readonly values: Variables;
    }
);

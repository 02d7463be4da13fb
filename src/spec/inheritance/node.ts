import type { Variables } from "../../inventory/types.ts";
import type { Strings } from "../cluster.ts";

export type InheritedComponent = "kube-apiserver" | "kube-controller-manager" | "kube-scheduler";

/** What a node of an adopted cluster runs with where the inventory says nothing. New nodes get one from their peers. */
export interface NodeInheritance {
  readonly cluster: InheritedCluster;
  readonly kubelet: {
    readonly config: Variables;
    /** Each as one word. */
    readonly flags: readonly string[];
  };
  /** A worker has it too, so that it outlives all control-plane hosts. */
  readonly controlPlane?: InheritedControlPlane;
  /** Only where the other tool set the node up. */
  readonly adopted?: AdoptedNode;
}

/** The same on every node. */
export interface InheritedCluster {
  /** Of the control plane, at adoption. */
  readonly version: string;
  readonly repository: string;
  /** kubeadm's `ClusterConfiguration`, with its flags as lists, and without those that kubekeel derives. */
  readonly configuration: Variables;
  /** What all control-plane hosts agreed on: flags by name, and the host's paths by where they are mounted. */
  readonly running: Readonly<Record<InheritedComponent, { readonly flags: Strings; readonly mounts: Strings }>>;
  /** The files that those flags and mounts bring in, which a new control-plane host copies from its peers. */
  readonly files: readonly string[];
  /** Of those, the ones that a flag names, each with its name for `kubekeel_forget`. */
  readonly neededFiles: Strings;
  /** Where the keys that encrypt data at rest are, if not in kubekeel's place. */
  readonly encryptionFile?: string;
  /** The names in the API servers' certificates that are no host's own. */
  readonly apiNames: readonly string[];
  /** `owner` is the control-plane host that it leads to, if it leads to one only. */
  readonly endpoint: { readonly host: string; readonly port: number; readonly owner?: string };
  /** How workers reached the API. */
  readonly balancer: { readonly kind: "local"; readonly port: number } | { readonly kind: "outside" | "none" };
  readonly proxyMode?: string;
}

export interface InheritedControlPlane {
  readonly amendments: Readonly<Record<InheritedComponent, PodAmendments>>;
  /** By the certificate's or kubeconfig's name. */
  readonly subjects: Readonly<Record<string, { readonly commonName: string; readonly organization?: string }>>;
}

/** Where a manifest differed from what kubeadm renders. Null stands for something that it lacked. */
export interface PodAmendments {
  /** By name: the words, of which a repeated flag has several. */
  readonly flags: Readonly<Record<string, readonly string[] | null>>;
  /** By the path in the container. */
  readonly mounts: Readonly<Record<string, { readonly mount: Variables; readonly volume: Variables } | null>>;
  readonly labels: Variables;
  readonly annotations: Variables;
  /** Other fields, whole. */
  readonly spec: Variables;
  readonly container: Variables;
}

export interface AdoptedNode {
  readonly address: string;
  /** As the inventory had them. */
  readonly controlPlane: boolean;
  readonly worker: boolean;
  /** The labels and taints of those roles that its Node lacked. */
  readonly unmarked: readonly string[];
  readonly folders: Readonly<Record<"kubelet" | "kubeadm" | "kubectl" | "ctr", string>>;
  readonly containerdVersion: string;
  readonly kubeletConfigFile: string;
  /** Those of the kubelet's flags that came from kubeadm's file. Absent if its unit does not read that. */
  readonly kubeadmFlags?: readonly string[];
  /** All that its API server's certificate named. */
  readonly apiNames?: readonly string[];
  readonly balancer?: AdoptedBalancer;
}

export interface AdoptedBalancer {
  readonly type: "nginx" | "haproxy";
  readonly pod: string;
  readonly manifestFile: string;
  readonly configFile: string;
}

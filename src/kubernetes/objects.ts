import type { Strings, Taint } from "../spec/cluster.ts";

/** The fields of API objects that kubekeel reads, and where those objects are. */
export interface NodeObject {
  readonly metadata: {
    readonly name: string;
    readonly resourceVersion: string;
    readonly creationTimestamp?: string;
    readonly labels?: Strings;
    readonly annotations?: Strings;
  };
  readonly spec?: { readonly podCIDR?: string; readonly taints?: readonly Taint[]; readonly unschedulable?: boolean };
  readonly status?: {
    readonly addresses?: readonly { readonly type: string; readonly address: string }[];
    readonly nodeInfo?: { readonly kubeletVersion?: string; readonly containerRuntimeVersion?: string };
    readonly conditions?: readonly { readonly type: string; readonly status: string; readonly message?: string }[];
  };
}

export interface ConfigMap {
  readonly data?: Strings;
}

/** A Deployment or a DaemonSet. */
export interface Workload {
  readonly metadata: { readonly generation: number; readonly namespace?: string };
  readonly spec?: {
    readonly replicas?: number;
    readonly selector?: { readonly matchLabels?: Strings };
    readonly template?: { readonly spec?: { readonly containers?: readonly { readonly image?: string }[] } };
  };
  readonly status?: {
    readonly observedGeneration?: number;
    readonly replicas?: number;
    readonly updatedReplicas?: number;
    readonly availableReplicas?: number;
    readonly desiredNumberScheduled?: number;
    readonly updatedNumberScheduled?: number;
    readonly numberAvailable?: number;
  };
}

export function imageOf(workload: Workload | undefined): string | undefined {
  return workload?.spec?.template?.spec?.containers?.[0]?.image;
}

export const nodesPath = "/api/v1/nodes";
export const dnsDeploymentPath = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";

export function configMapPath(name: string, namespace = "kube-system"): string {
  return `/api/v1/namespaces/${namespace}/configmaps/${name}`;
}

export function daemonSetPath({ namespace, name }: { readonly namespace: string; readonly name: string }): string {
  return `/apis/apps/v1/namespaces/${namespace}/daemonsets/${name}`;
}

export const kubeProxyPath = daemonSetPath({ namespace: "kube-system", name: "kube-proxy" });

/** Holds, under each add-on's name, the settings that it was last applied with. */
export const appliedMapName = "kubekeel-addons";

/** On a Node that kubekeel cordoned, until it has uncordoned it. */
export const cordonAnnotation = "kubekeel/cordoned";

export function isOwedUncordon(node: NodeObject | undefined): boolean {
  return node?.metadata.annotations?.[cordonAnnotation] !== undefined;
}

/** A Node that kubekeel made in advance has no version until its kubelet reports. */
export const controlPlaneRole = "node-role.kubernetes.io/control-plane";

export function isControlPlane(node: NodeObject | undefined): boolean {
  return node?.metadata.labels?.[controlPlaneRole] !== undefined;
}

export function hasRegistered(node: NodeObject | undefined): boolean {
  return Boolean(node?.status?.nodeInfo?.kubeletVersion);
}

/** As a release number, with no `v` and no mark of its build. */
export function kubeletVersionOf(node: NodeObject | undefined): string | undefined {
  return /\d+\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?/.exec(node?.status?.nodeInfo?.kubeletVersion ?? "")?.[0];
}

export function whyNotReady(node: NodeObject | undefined): string | undefined {
  if (!hasRegistered(node)) return "it has not registered";
  const ready = node?.status?.conditions?.find(({ type }) => type === "Ready");
  return ready?.status === "True" ? undefined : (ready?.message ?? "it is not Ready");
}

/** Kubernetes has given up on hearing from its kubelet. */
export function isSilent(node: NodeObject | undefined): boolean {
  return node?.status?.conditions?.find(({ type }) => type === "Ready")?.status === "Unknown";
}

export interface Rollout {
  /** Whether the counts are of the newest template. */
  readonly isSeen: boolean;
  readonly wanted: number;
  readonly existing: number;
  readonly updated: number;
  readonly available: number;
}

export function rolloutOf(workload: Workload | undefined): Rollout {
  const { metadata, spec, status = {} } = workload ?? {};
  return {
    isSeen: status.observedGeneration === metadata?.generation,
    wanted: spec?.replicas ?? status.desiredNumberScheduled ?? 0,
    existing: status.replicas ?? status.desiredNumberScheduled ?? 0,
    updated: status.updatedReplicas ?? status.updatedNumberScheduled ?? 0,
    available: status.availableReplicas ?? status.numberAvailable ?? 0,
  };
}

/** An operator who runs another DNS server scales this one to nothing. */
export function isDnsUp(deployment: Workload | undefined): boolean {
  const { wanted, available } = rolloutOf(deployment);
  return deployment !== undefined && available >= Math.min(wanted, 1);
}

/** With these plugins the operator brings the network, and until then no node is Ready. */
export function bringsNetwork(plugin: string): boolean {
  return plugin !== "cni" && plugin !== "none";
}

interface ContainerStatus {
  readonly state?: { readonly waiting?: { readonly reason?: string; readonly message?: string } };
}

export interface Pod {
  readonly metadata: { readonly name: string };
  readonly status?: {
    readonly conditions?: readonly { readonly reason?: string; readonly message?: string }[];
    readonly initContainerStatuses?: readonly ContainerStatus[];
    readonly containerStatuses?: readonly ContainerStatus[];
  };
}

/** What holds the pod up, if that is more than the time which starting takes. */
export function whyStuck({ status = {} }: Pod): { readonly reason?: string; readonly message?: string } | undefined {
  const { conditions = [], initContainerStatuses = [], containerStatuses = [] } = status;
  const waits = [...initContainerStatuses, ...containerStatuses].flatMap(({ state }) => state?.waiting ?? []);
  return [...waits, ...conditions].find(({ reason = "" }) => /BackOff|Err|Invalid|Unschedulable/.test(reason));
}

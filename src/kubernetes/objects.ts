import type { Strings, Taint } from "../spec/cluster.ts";

/** The fields of API objects that kubekeel reads, and where those objects are. */
export interface NodeObject {
  readonly metadata: {
    readonly name: string;
    readonly resourceVersion: string;
    readonly labels?: Strings;
    readonly annotations?: Strings;
  };
  readonly spec?: { readonly podCIDR?: string; readonly taints?: readonly Taint[] };
  readonly status?: {
    readonly nodeInfo?: { readonly kubeletVersion?: string };
    readonly conditions?: readonly { readonly type: string; readonly status: string; readonly message?: string }[];
  };
}

export interface ConfigMap {
  readonly data?: Strings;
}

export interface Workload {
  readonly metadata: { readonly generation: number };
  readonly spec?: { readonly replicas?: number };
  readonly status?: {
    readonly observedGeneration?: number;
    readonly readyReplicas?: number;
    readonly desiredNumberScheduled?: number;
    readonly updatedNumberScheduled?: number;
    readonly numberAvailable?: number;
  };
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

/** A Node that kubekeel made in advance has no version until its kubelet reports. */
export function hasRegistered(node: NodeObject | undefined): boolean {
  return Boolean(node?.status?.nodeInfo?.kubeletVersion);
}

export function whyNotReady(node: NodeObject | undefined): string | undefined {
  if (!hasRegistered(node)) return "it has not registered";
  const ready = node?.status?.conditions?.find(({ type }) => type === "Ready");
  return ready?.status === "True" ? undefined : (ready?.message ?? "it is not Ready");
}

export function isDnsUp(deployment: Workload | undefined): boolean {
  return (
    deployment !== undefined && (deployment.status?.readyReplicas ?? 0) >= Math.min(deployment.spec?.replicas ?? 1, 1)
  );
}

import type { Strings } from "../spec/cluster.ts";
import type { KubernetesApi } from "./client.ts";

interface Volume {
  readonly name: string;
  readonly projected?: { readonly sources?: readonly { readonly serviceAccountToken?: { readonly path: string } }[] };
}

export interface ListedPod {
  readonly metadata: {
    readonly name: string;
    readonly namespace: string;
    readonly uid: string;
    readonly labels?: Strings;
    readonly deletionTimestamp?: string;
    readonly annotations?: Strings;
    readonly ownerReferences?: readonly {
      readonly kind: string;
      readonly name?: string;
      readonly controller?: boolean;
    }[];
  };
  readonly spec?: { readonly nodeName?: string; readonly hostNetwork?: boolean; readonly volumes?: readonly Volume[] };
  readonly status?: {
    readonly phase?: string;
    readonly conditions?: readonly { readonly type: string; readonly status: string; readonly reason?: string }[];
  };
}

export interface PodQuery {
  readonly node?: string;
  readonly namespace?: string;
  /** Labels that it has, or a selector as `kubectl` takes one. */
  readonly labels?: Strings | string;
}

export async function listPods(
  api: KubernetesApi,
  { node, namespace, labels }: PodQuery,
): Promise<readonly ListedPod[]> {
  const query = new URLSearchParams();
  if (node) query.set("fieldSelector", `spec.nodeName=${node}`);
  const terms = typeof labels === "string" ? [labels] : Object.entries(labels ?? {}).map((pair) => pair.join("="));
  if (terms.length > 0) query.set("labelSelector", terms.join(","));
  const scope = namespace ? `/namespaces/${namespace}` : "";
  return (await api.get<{ items: readonly ListedPod[] }>(`/api/v1${scope}/pods?${query}`))?.items ?? [];
}

export function podPath({ metadata }: ListedPod): string {
  return `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
}

/** The kind of what replaces the pod when it is deleted. */
export function controllerOf({ metadata }: ListedPod): string | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller)?.kind;
}

export function isServing({ metadata, status }: ListedPod): boolean {
  const isReady = status?.conditions?.some((condition) => condition.type === "Ready" && condition.status === "True");
  return Boolean(isReady) && !metadata.deletionTimestamp;
}

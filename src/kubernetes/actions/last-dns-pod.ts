import type { KubernetesApi } from "../client.ts";
import { isOwedUncordon, type NodeObject, nodesPath, whyStuck } from "../objects.ts";
import { isServing, type ListedPod, listPods } from "../pods.ts";

const dns = { namespace: "kube-system", labels: { "k8s-app": "kube-dns" } };

export function isDnsPod({ metadata }: ListedPod): boolean {
  return metadata.namespace === dns.namespace && metadata.labels?.["k8s-app"] === dns.labels["k8s-app"];
}

/**
 * CoreDNS has no disruption budget, and its replicas often share a node. While all that serve are on nodes that are
 * being drained, this gives the UID of the one that should stay until another is up. Drains that run at once agree on it.
 */
export async function lastDnsPod(api: KubernetesApi, draining: string): Promise<string | undefined> {
  const pods = await listPods(api, dns);
  // No other will come up: it has no sibling, or one that cannot start.
  if (pods.length < 2 || pods.some(whyStuck)) return undefined;
  const serving = pods.filter(isServing).sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  for (const { spec } of serving) {
    if (spec?.nodeName === draining) continue;
    if (!isOwedUncordon(await api.get<NodeObject>(`${nodesPath}/${spec?.nodeName}`))) return undefined;
  }
  return serving[0]?.metadata.uid;
}

import type { Channels } from "../engine/channels.ts";
import type { NetworkSpec, Strings } from "../spec/cluster.ts";
import { type ApiHealth, KubernetesApi, probeApiServer } from "./client.ts";
import { networkDaemonSet } from "./network/packaged.ts";
import {
  appliedMapName,
  type ConfigMap,
  configMapPath,
  daemonSetPath,
  dnsDeploymentPath,
  imageOf,
  isDnsUp,
  kubeProxyPath,
  type NodeObject,
  nodesPath,
  type Workload,
} from "./objects.ts";
import { hasApiServer, type KubernetesReview } from "./review.ts";

export interface KubernetesHealth {
  /** By host. */
  readonly apiServers: ReadonlyMap<string, ApiHealth>;
  /** Absent when no API server is ready: unknown, which is not the same as empty. */
  readonly objects?: ClusterObjects;
}

export interface ClusterObjects {
  readonly nodes: ReadonlyMap<string, NodeObject>;
  readonly applied: Strings;
  readonly hasKubeadmConfig: boolean;
  readonly clusterInfo?: string;
  /** kube-proxy's kubeconfig, if its DaemonSet exists. */
  readonly proxyKubeconfig?: string;
  readonly proxyImage?: string;
  readonly proxyConfiguration?: string;
  readonly hasDns: boolean;
  readonly dnsUp: boolean;
  readonly hasNetwork: boolean;
}

export async function probeKubernetes(review: KubernetesReview, channels: Channels): Promise<KubernetesHealth> {
  const probes = review.apiServers.map(async ({ node, endpoint }): Promise<[string, ApiHealth]> => {
    const health = hasApiServer(node)
      ? await probeApiServer(channels, endpoint)
      : { answers: false, fault: "it is new" };
    return [node.host, health];
  });
  const apiServers = new Map(await Promise.all(probes));
  const ready = review.apiServers
    .filter(({ node }) => !apiServers.get(node.host)?.fault)
    .map(({ endpoint }) => endpoint);
  if (ready.length === 0) return { apiServers };
  return { apiServers, objects: await readObjects(new KubernetesApi(channels, ready), review.kubernetes.network) };
}

export async function readNodes(api: KubernetesApi): Promise<ReadonlyMap<string, NodeObject>> {
  const list = await api.get<{ items: readonly NodeObject[] }>(nodesPath);
  return new Map(list?.items.map((node) => [node.metadata.name, node]));
}

async function readObjects(api: KubernetesApi, network: NetworkSpec): Promise<ClusterObjects> {
  const map = async (name: string, namespace?: string): Promise<Strings | undefined> =>
    (await api.get<ConfigMap>(configMapPath(name, namespace)))?.data;
  const [nodes, applied, kubeadm, kubelet, info, proxyConfig, proxy, corefile, dns, plugin] = await Promise.all([
    readNodes(api),
    map(appliedMapName),
    map("kubeadm-config"),
    map("kubelet-config"),
    map("cluster-info", "kube-public"),
    map("kube-proxy"),
    api.get<Workload>(kubeProxyPath),
    map("coredns"),
    api.get<Workload>(dnsDeploymentPath),
    "version" in network ? api.get(daemonSetPath(networkDaemonSet(network))) : undefined,
  ]);
  return {
    nodes,
    applied: applied ?? {},
    hasKubeadmConfig: Boolean(kubeadm && kubelet),
    clusterInfo: info?.kubeconfig,
    proxyKubeconfig: proxy ? proxyConfig?.["kubeconfig.conf"] : undefined,
    proxyImage: imageOf(proxy),
    proxyConfiguration: proxyConfig?.["config.conf"],
    hasDns: Boolean(corefile && dns),
    dnsUp: isDnsUp(dns),
    hasNetwork: Boolean(plugin),
  };
}

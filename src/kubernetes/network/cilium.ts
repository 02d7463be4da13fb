import { isDeepStrictEqual } from "node:util";
import { ciliumChart } from "../../artifacts/catalogue.ts";
import type { Store } from "../../artifacts/store.ts";
import { KubekeelError } from "../../errors.ts";
import { withHelmTemplate } from "./helm.ts";
import { type KubernetesObject, Manifest } from "./manifest.ts";
import { type NetworkInput, networkDaemonSet, type PluginSpec } from "./packaged.ts";

export async function fitCilium(cilium: PluginSpec<"cilium">, input: NetworkInput, store: Store): Promise<Manifest> {
  const chart = ciliumChart(cilium.version);
  const values = [clusterValues(cilium, input), cilium.values];
  const release = { ...networkDaemonSet(cilium), chart, values, kubernetesVersion: input.kubernetesVersion };

  return withHelmTemplate(release, store, async (render) => {
    const manifest = new Manifest(chart.name, await render());
    const secrets = manifest.ofKind("Secret");
    if (secrets.length > 0) refuseRandomSecrets(secrets, new Manifest(chart.name, await render()).ofKind("Secret"));
    requirePodSubnet(manifest, cilium, input.podSubnet);
    return manifest;
  });
}

function clusterValues(cilium: PluginSpec<"cilium">, input: NetworkInput): object {
  const routing =
    cilium.tunnel === "disabled"
      ? { routingMode: "native", ipv4NativeRoutingCIDR: input.podSubnet, autoDirectNodeRoutes: true }
      : { routingMode: "tunnel", tunnelProtocol: cilium.tunnel };
  // The chart's default draws new keys at each rendering. Cilium's own job makes them in the cluster, and keeps its CA.
  const tls = { auto: { method: "cronJob" } };
  return {
    ...routing,
    MTU: cilium.mtu,
    kubeProxyReplacement: cilium.replacesKubeProxy,
    k8sServiceHost: input.apiEndpoint.host,
    k8sServicePort: input.apiEndpoint.port,
    ipam: {
      mode: "cluster-pool",
      operator: { clusterPoolIPv4PodCIDRList: [input.podSubnet], clusterPoolIPv4MaskSize: input.nodePrefixLength },
    },
    rollOutCiliumPods: true,
    envoy: { rollOutPods: true },
    // Two operators cannot share a node.
    operator: { rollOutPods: true, replicas: Math.min(2, input.nodeCount) },
    hubble: { enabled: false, tls },
    clustermesh: { apiserver: { tls } },
  };
}

function refuseRandomSecrets(first: readonly KubernetesObject[], second: readonly KubernetesObject[]): void {
  const random = first.filter((secret, index) => !isDeepStrictEqual(secret, second[index]));
  if (random.length === 0) return;
  const names = random.map(({ metadata }) => metadata.name).join(", ");
  throw new KubekeelError({
    code: "setting-unsupported",
    cause: `with these cilium_extra_values every run would replace the live Secrets ${names}`,
    fix: "set each tls.auto.method to cronJob or certmanager, or give the certificates yourself",
  });
}

/** Helm ignores a value that a chart does not know, and Cilium would then hand out addresses from 10.0.0.0/8. */
function requirePodSubnet(manifest: Manifest, cilium: PluginSpec<"cilium">, podSubnet: string): void {
  if (cilium.values.ipam !== undefined) return;
  const data = manifest.object("ConfigMap", "cilium-config").data as Record<string, unknown> | undefined;
  if (data?.["cluster-pool-ipv4-cidr"] !== podSubnet) manifest.lacks("the pod subnet in the ConfigMap cilium-config");
}

// The add-ons that have pods.

import { isAtLeast } from "../../artifacts/versions.ts";
import { KubekeelError } from "../../errors.ts";
import type { KubernetesSpec } from "../../spec/cluster.ts";
import { configMap } from "../actions/addons.ts";
import { balancerPod } from "../balancer.ts";
import { digestOf, toYaml } from "../documents.ts";
import { describeAdoptedProxy } from "../inherit/proxy.ts";
import { parseKubeconfig } from "../kubeconfig.ts";
import { networkDaemonSet } from "../network/packaged.ts";
import { balancedAddress, urlOf } from "../node.ts";
import { daemonSetPath, dnsDeploymentPath, kubeProxyPath } from "../objects.ts";
import { type Addon, kubeadm } from "./addon.ts";
import { networkImagesForRunningNodes } from "./images.ts";
import { ids, type Planning } from "./situation.ts";

export function kubeProxy(planning: Planning): Addon | undefined {
  const { review, health } = planning;
  const { kubernetes, version } = review;
  if (!kubernetes.kubeProxy) {
    if (health.objects?.proxyKubeconfig === undefined) return undefined;
    throw new KubekeelError({
      code: "change-unsupported",
      cause: "the inventory wants no kube-proxy, and the cluster runs one",
      fix: "once its replacement works, run `kubectl -n kube-system delete daemonset kube-proxy`",
    });
  }
  const endpoint = balancedAddress(kubernetes, review.endpoint);
  const configuration = {
    apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
    kind: "KubeProxyConfiguration",
    ...kubernetes.kubeProxy,
  };
  const dialled = parseKubeconfig(health.objects?.proxyKubeconfig).server;
  const isMoving = dialled !== undefined && dialled !== urlOf(endpoint);
  const balancers = review.nodes.flatMap(({ host }) => [ids.start(balancerPod, host), ids.restart(balancerPod, host)]);
  const about = { name: "kube-proxy", summary: "apply kube-proxy", workload: kubeProxyPath };
  const adopted = describeAdoptedProxy(planning, urlOf(endpoint));
  if (adopted) return { ...about, ...adopted, needs: isMoving ? balancers : [] };
  return {
    ...about,
    inputs: toYaml({
      image: `${kubernetes.images.repository}/kube-proxy:v${version}`,
      server: urlOf(endpoint),
      configuration,
    }),
    isPresent: dialled === urlOf(endpoint),
    actions: [kubeadm(planning, ["addon", "kube-proxy"], { endpoint, documents: [configuration] })],
    needs: isMoving ? balancers : [],
  };
}

export function packagedNetwork(planning: Planning): Addon | undefined {
  const { health, api, network: whole } = planning;
  if (!whole) return undefined;
  const { nodeCount: _, ...input } = whole;
  const { network } = input;
  return {
    name: network.plugin,
    summary: `apply ${network.plugin} ${network.version}`,
    // Helm values may hold secrets, and a ConfigMap is no place for those.
    inputs: toYaml(
      network.plugin === "cilium" ? { ...input, network: { ...network, values: digestOf(network.values) } } : input,
    ),
    isPresent: health.objects?.hasNetwork ?? false,
    actions: [...networkImagesForRunningNodes(planning), { type: "apply-network", api, input: whole }],
    workload: daemonSetPath(networkDaemonSet(network)),
  };
}

/** With kubeadm's probe, a pod that is ready may stay out of its Service for ten seconds. It still has 30 s to fail. */
const eagerDns = {
  "corednsdeployment+strategic.json": JSON.stringify({
    spec: {
      template: {
        spec: { containers: [{ name: "coredns", readinessProbe: { periodSeconds: 1, failureThreshold: 30 } }] },
      },
    },
  }),
};

export function coreDns(planning: Planning): Addon {
  const { review, health, api } = planning;
  const corefile = corefileOf(review.kubernetes);
  return {
    name: "coredns",
    summary: "apply CoreDNS",
    inputs: toYaml({ image: review.kubernetes.images.coredns, corefile }),
    isPresent: health.objects?.hasDns ?? false,
    actions: [
      { type: "apply-objects", api, objects: [configMap("coredns", { Corefile: corefile })] },
      kubeadm(planning, ["addon", "coredns"], { patches: isAtLeast(review.version, "1.31") ? eagerDns : undefined }),
    ],
    workload: dnsDeploymentPath,
  };
}

/**
 * It uses only what every supported CoreDNS can read. `prefer_udp` is Kubespray's choice, and also marks the file as
 * customised: kubeadm replaces one that looks like a default with its own, which older releases cannot read.
 */
function corefileOf({ dnsDomain, upstreamDnsServers }: KubernetesSpec): string {
  return `.:53 {
    errors
    health {
        lameduck 5s
    }
    ready
    kubernetes ${dnsDomain} in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    prometheus :9153
    forward . ${upstreamDnsServers.join(" ") || "/etc/resolv.conf"} {
        prefer_udp
        max_concurrent 1000
    }
    cache 30
    loop
    reload
    loadbalance
}
`;
}

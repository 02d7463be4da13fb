import type { Endpoint } from "../../engine/channels.ts";
import { refuseIfAny } from "../../errors.ts";
import { balancerOn } from "../../kubernetes/balancer.ts";
import { componentNames } from "../../kubernetes/layout.ts";
import { folderOf, type Node } from "../../kubernetes/node.ts";
import { bringsNetwork } from "../../kubernetes/objects.ts";
import { podOf } from "../../kubernetes/plan/control-plane.ts";
import { isDrainable } from "../../kubernetes/plan/drain.ts";
import { balancerPodOf } from "../../kubernetes/plan/kubelet.ts";
import { kubeletChecks } from "../../kubernetes/plan/services.ts";
import type { KubernetesReview } from "../../kubernetes/review.ts";
import type { StaticPod } from "../../kubernetes/static-pod.ts";
import type { Observation } from "../observe.ts";
import { checkApiServers, healthyFirst } from "./nodes.ts";
import type { RestartPart, Service } from "./parts.ts";

type Kubernetes = NonNullable<Observation["kubernetes"]>;

export function kubernetesPart(kubernetes: Kubernetes, chosen: ReadonlySet<string>): RestartPart {
  const { review, health } = kubernetes;
  const api = healthyFirst(
    review.apiServers.map(({ endpoint }) => endpoint),
    health.apiServers,
  );
  refuseIfAny(checkApiServers(api, health.apiServers, chosen));
  const workers = review.nodes.filter(({ worker }) => worker).length;
  const hasNetwork = bringsNetwork(review.kubernetes.network.plugin);
  return {
    services: review.nodes.flatMap((node) => [
      runtimeOf(review, api, node),
      ...controlPlaneOf(review, api, node),
      ...balancerOf(review, node),
    ]),
    nodes: review.nodes.map(({ host, name, worker }) => ({
      host,
      name,
      api,
      drains: isDrainable(health.objects?.nodes, name),
      isOnlyWorker: worker && workers === 1,
      ready: { type: "await-cluster", api, nodes: [{ name, host }], hasNetwork, ignoresDns: review.absent.length > 0 },
    })),
    preludes: [],
  };
}

function runtimeOf(review: KubernetesReview, api: readonly Endpoint[], node: Node): Service {
  // Its own API server may be what ails it, and has its turn next.
  const checks = kubeletChecks({ review, api }, node, !node.controlPlane);
  if (node.inherited?.adopted) {
    const [restart, recovery] = [
      { type: "restart-unit", unit: "kubelet" },
      { type: "await-unit", unit: "kubelet" },
    ] as const;
    return {
      host: node.host,
      name: "kubelet",
      label: "the kubelet",
      restart: [restart],
      recovery: [recovery, ...checks],
    };
  }
  return {
    host: node.host,
    name: "containerd",
    label: "containerd, and the kubelet with it",
    restart: [{ type: "restart-unit", unit: "containerd" }],
    recovery: [{ type: "await-unit", unit: "containerd" }, { type: "await-unit", unit: "kubelet" }, ...checks],
  };
}

function controlPlaneOf(review: KubernetesReview, api: readonly Endpoint[], node: Node): readonly Service[] {
  const server = api.find(({ host }) => host === node.host);
  if (!server) return [];
  const others = api.filter((other) => other !== server);
  const { restart, recovery } = throughPods(
    node,
    componentNames.map((name) => podOf(review, node, name)),
  );
  return [
    {
      host: node.host,
      name: "control-plane",
      label: componentNames.join(", "),
      isServer: true,
      outage: others.length === 0,
      checks: [{ type: "check-api-servers", server, others }],
      restart,
      recovery: [...recovery, { type: "await-heartbeat", node: node.name, api }],
    },
  ];
}

function balancerOf({ kubernetes }: KubernetesReview, node: Node): readonly Service[] {
  const balancer = balancerOn(kubernetes, node);
  if (!balancer) return [];
  const pod = balancerPodOf(kubernetes, balancer, node);
  const label = `${balancer.type}, the local balancer of the API`;
  return [{ host: node.host, name: pod.name, label, ...throughPods(node, [pod]) }];
}

function throughPods(node: Node, pods: readonly StaticPod[]): Pick<Service, "restart" | "recovery"> {
  const onNode = { node: node.name, binDir: folderOf(node, "ctr"), pods };
  return { restart: [{ type: "run-pods", ...onNode, wait: true }], recovery: [{ type: "await-pods", ...onNode }] };
}

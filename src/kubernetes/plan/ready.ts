import { idsOf } from "../../engine/step.ts";
import { bringsNetwork, hasRegistered, whyNotReady } from "../objects.ts";
import { ids, type KubernetesStep, type Planning } from "./situation.ts";

type Wait = Extract<KubernetesStep["actions"][number], { type: "await-cluster" }>;

/** After anything has started or restarted, and for as long as the cluster is not whole. */
export function planReady(planning: Planning, steps: readonly KubernetesStep[]): readonly KubernetesStep[] {
  const wait = waitFor(planning, steps);
  const { nodes, hasNetwork } = wait;
  const awaitsDns = hasNetwork && !wait.ignoresDns;
  const { objects } = planning.health;
  const late = nodes.find(({ name }) => {
    const node = objects?.nodes.get(name);
    return hasNetwork ? whyNotReady(node) : !hasRegistered(node);
  });
  const disturbs = steps.some(({ id, impact }) => impact !== "none" || id.startsWith("start-"));
  const reason =
    (disturbs && "the run is done only then") ||
    (late && `${late.host} is not ready`) ||
    (awaitsDns && !objects?.dnsUp && "CoreDNS is not up");
  if (!reason || nodes.length === 0) return [];
  const summary = `wait until all nodes ${hasNetwork ? "are Ready" : "have registered"}${awaitsDns ? " and DNS is up" : ""}`;
  return [{ ...describeWait(planning, steps), id: "ready", summary, reason, actions: [wait] }];
}

/** The nodes that this run starts must be able to take pods before another is drained. */
export function planRoomForPods(planning: Planning, steps: readonly KubernetesStep[]): readonly KubernetesStep[] {
  const wait = waitFor(planning, steps);
  const nodes = wait.nodes.filter(({ isStarted }) => isStarted);
  if (nodes.length === 0) return [];
  return [
    {
      ...describeWait(planning, steps),
      id: "ready-for-pods",
      summary: "wait until the new nodes can take pods",
      reason: "others are about to be drained",
      actions: [{ ...wait, nodes, ignoresDns: true }],
    },
  ];
}

function waitFor({ review, api, chosen }: Planning, steps: readonly KubernetesStep[]): Wait {
  const hasNetwork = bringsNetwork(review.kubernetes.network.plugin);
  const planned = new Set(idsOf(steps));
  return {
    type: "await-cluster",
    api,
    nodes: review.nodes
      .filter(({ host }) => chosen.has(host))
      .map(({ name, host }) => ({ name, host, isStarted: planned.has(ids.start("kubelet", host)) })),
    hasNetwork,
    hasProxy: review.kubernetes.kubeProxy !== undefined,
    // Its pods may be on the node that does not answer, which Kubernetes gives five minutes to return.
    ignoresDns: review.absent.length > 0,
  };
}

/** A run that concerns one host names no other. */
function describeWait(
  { admin }: Planning,
  steps: readonly KubernetesStep[],
): Pick<KubernetesStep, "host" | "service" | "impact" | "clusterWide" | "after"> {
  const [only, ...others] = new Set(steps.map(({ host }) => host));
  const host = only !== undefined && others.length === 0 ? only : admin.host;
  return { host, service: "cluster", impact: "none", clusterWide: true, after: idsOf(steps) };
}

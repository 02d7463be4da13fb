import { idsOf } from "../../engine/step.ts";
import { compareNode, ownership } from "../../kubernetes/node-object.ts";
import { hasRegistered, whyNotReady } from "../../kubernetes/objects.ts";
import { planOwedUncordon } from "../../kubernetes/plan/drain.ts";
import type { K3sNode } from "../node.ts";
import { ids, type K3sStep, type Planning } from "./situation.ts";

export const readyStepId = "ready";

/** Each comes after the rest of its host's steps. */
export function planNodeObjects(
  planning: Planning,
  nodes: readonly K3sNode[],
  steps: readonly K3sStep[],
): readonly K3sStep[] {
  const byHost = new Map(nodes.map(({ host }): [string, K3sStep[]] => [host, []]));
  for (const step of steps) byHost.get(step.host)?.push(step);
  return nodes.flatMap((node) => {
    const own = byHost.get(node.host) ?? [];
    const uncordon = planOwedUncordon(planning.api, node, planning.health.nodes?.get(node.name), own);
    return [...planNodeObject(planning, node, own), ...uncordon];
  });
}

/** k3s sets labels and taints only when a node registers. This keeps them so, and marks the Node as kubekeel's. */
function planNodeObject({ health, review, api }: Planning, node: K3sNode, own: readonly K3sStep[]): readonly K3sStep[] {
  const { host, name, unit, labels, taints } = node;
  const wanted = { name, labels, taints, annotations: ownership(labels, taints) };
  const isForgotten = own.some(({ actions }) => actions.some(({ type }) => type === "forget-node"));
  const found = isForgotten ? undefined : health.nodes?.get(name);
  const difference = compareNode(wanted, found);
  if (!difference) return [];
  const isUnknown = !health.nodes && review.witnesses.length > 0;
  return [
    {
      id: ids.node(host),
      host,
      service: "node",
      summary: "set the Node's labels and taints",
      reason: found ? "they differ" : isUnknown ? "only if they differ: the API does not answer yet" : "it is new",
      impact: "none",
      after: idsOf(own),
      changes: found ? [{ path: `Node ${name}`, kind: "update", diff: difference.lines.join("\n") }] : [],
      actions: [
        { type: "await-node", api, node: name, unit },
        { type: "update-node", api, wanted },
      ],
    },
  ];
}

/** After anything has started or restarted, and for as long as the cluster is not whole. */
export function planReady(
  { review, health, seated, api, chosen }: Planning,
  steps: readonly K3sStep[],
): readonly K3sStep[] {
  const hasNetwork = !review.k3s.flannelOff;
  const nodes = [...review.servers, ...review.agents]
    .filter(({ host }) => chosen.has(host))
    .map(({ name, host, unit }) => ({ name, host, unit }));
  const late = nodes.find(({ name }) => {
    const node = health.nodes?.get(name);
    return hasNetwork ? whyNotReady(node) : !hasRegistered(node);
  });
  const planned = new Set(idsOf(steps));
  const disturbs = nodes.some(({ host }) => [ids.start, ids.join, ids.restart].some((id) => planned.has(id(host))));
  const reason = disturbs ? "the run is done only then" : late && `${late.host} is not ready`;
  if (!reason) return [];
  return [
    {
      id: readyStepId,
      host: seated[0].host,
      service: "cluster",
      summary: hasNetwork ? "wait until all nodes are Ready" : "wait until all nodes have registered",
      reason,
      impact: "none",
      clusterWide: true,
      after: [...planned],
      actions: [{ type: "await-cluster", api, nodes, hasNetwork, ignoresDns: true }],
    },
  ];
}

import type { Endpoint } from "../../engine/channels.ts";
import { type Step, stepId } from "../../engine/step.ts";
import type { RolloutSpec } from "../../spec/cluster.ts";
import type { DrainAction } from "../actions/drain.ts";
import { isOwedUncordon, type NodeObject, whyNotReady } from "../objects.ts";

export interface Draining {
  readonly api: readonly Endpoint[];
  readonly rollout: RolloutSpec;
}

export interface NamedNode {
  readonly host: string;
  /** The Node's name. */
  readonly name: string;
}

/** A node that is not Ready could not stop its pods, and a lone node's have nowhere to go. */
export function isDrainable(nodes: ReadonlyMap<string, NodeObject> | undefined, name: string): boolean {
  return nodes !== undefined && nodes.size > 1 && !whyNotReady(nodes.get(name));
}

export function drainStep(
  { api, rollout }: Draining,
  { host, name }: NamedNode,
  reason: string,
  { kubeletIsGone }: { readonly kubeletIsGone?: boolean } = {},
): Step<DrainAction> {
  return {
    id: stepId("drain", host),
    host,
    service: "node",
    summary: "cordon and drain the node",
    reason,
    impact: "restart",
    actions: [{ type: "drain", api, node: name, ...rollout.drain, kubeletIsGone }],
  };
}

function uncordonStep(api: readonly Endpoint[], { host, name }: NamedNode, reason: string): Step<DrainAction> {
  return {
    id: stepId("uncordon", host),
    host,
    service: "node",
    summary: "uncordon the node",
    reason,
    impact: "none",
    actions: [{ type: "uncordon", api, node: name }],
  };
}

/** One host's chain of steps, between a drain and an uncordon unless the inventory says `drain_nodes: false`. */
export function whileDrained<A>(
  draining: Draining,
  node: NamedNode,
  reason: string,
  chain: readonly Step<A>[],
): readonly Step<A | DrainAction>[] {
  if (!draining.rollout.drains || chain.length === 0) return chain;
  // No pod is moved until the host has all that the chain will use.
  const own = new Set(chain.map(({ id }) => id));
  const needs = chain.flatMap((step) => step.needs ?? []).filter((id) => !own.has(id));
  const uncordon = uncordonStep(draining.api, node, "unless someone else had cordoned it");
  return [{ ...drainStep(draining, node, reason), needs }, ...chain, uncordon];
}

/** Finishes what a run that was killed left cordoned. `planned` are the other steps, of which the host's go first. */
export function planOwedUncordon(
  api: readonly Endpoint[],
  node: NamedNode,
  found: NodeObject | undefined,
  planned: readonly Step<unknown>[],
): readonly Step<DrainAction>[] {
  if (!isOwedUncordon(found)) return [];
  const step = uncordonStep(api, node, "an earlier run cordoned it, and did not get to undo that");
  const after = planned.filter(({ host }) => host === node.host).map(({ id }) => id);
  return after.includes(step.id) ? [] : [{ ...step, after }];
}

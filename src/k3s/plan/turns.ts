import { idsOf, needing, placeAfter } from "../../engine/step.ts";
import { inTurns } from "../../engine/turns.ts";
import { isOwedUncordon } from "../../kubernetes/objects.ts";
import { isDrainable, planOwedUncordon, whileDrained } from "../../kubernetes/plan/drain.ts";
import type { Setup } from "./setup.ts";
import type { K3sStep, Planning } from "./situation.ts";

/** A host's step, with what it is for. */
export interface Turn {
  readonly setup: Setup;
  readonly step: K3sStep;
}

/** The servers' restarts one at a time, and then the agents' in batches, among the agents' other steps. */
export function planTurns(planning: Planning, servers: readonly Turn[], agents: readonly Turn[]): readonly K3sStep[] {
  const restarts = servers.map(({ step }) => step.id);
  // No kubelet may be newer than an API server.
  const upgrades = servers.filter(({ setup }) => setup.upgrades.length > 0).map(({ step }) => step.id);
  const ofAgents = agents.map(({ setup, step }) => ({ setup, step: needing(step, upgrades) }));

  // What is down comes back first. If an earlier run's setting broke it, this run ends there, and breaks no second host.
  const starts = ofAgents.filter(({ step }) => step.impact !== "restart").map(({ step }) => placeAfter(step, restarts));
  const isCordoned = ({ setup }: Turn): number => Number(isOwedUncordon(planning.health.nodes?.get(setup.node.name)));
  const workers = ofAgents
    .filter(({ step }) => step.impact === "restart")
    .sort((a, b) => isCordoned(b) - isCordoned(a))
    .map((turn) => chainOf(planning, turn).map((step) => placeAfter(step, idsOf(starts))));
  const controlPlane = servers.map((turn) => chainOf(planning, turn));
  return [...starts, ...inTurns({ controlPlane, workers }, planning.rollout.batch)];
}

/** A restart stops no pod. An upgrade is drained for, if the node's pods run and have somewhere to go. */
function chainOf(planning: Planning, { setup: { node, upgrades }, step }: Turn): readonly K3sStep[] {
  const { nodes } = planning.health;
  const found = nodes?.get(node.name);
  // Pods run on while the servers are down, and those are up again by now.
  const drains = nodes ? isDrainable(nodes, node.name) : planning.review.k3s.nodes.length > 1;
  const chain = drains && upgrades.length > 0 ? whileDrained(planning, node, "k3s is to be upgraded", [step]) : [step];
  return [...chain, ...planOwedUncordon(planning.api, node, found, chain)];
}

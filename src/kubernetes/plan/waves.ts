import { idsOf, placeAfter } from "../../engine/step.ts";
import { inTurns } from "../../engine/turns.ts";
import type { Node } from "../node.ts";
import { canReport } from "./services.ts";
import { ids, type KubernetesStep, type Planning } from "./situation.ts";

type Chain = readonly KubernetesStep[];

/**
 * The restarts among the steps, in order. Control-plane hosts go one at a time, any whose API server is unready first.
 * Then one worker, to try the change, and the other workers a fifth at a time.
 */
export function rollRestarts(planning: Planning, steps: readonly KubernetesStep[]): readonly KubernetesStep[] {
  const { review, health } = planning;
  const byHost = new Map<string, Chain>();
  for (const step of steps) {
    if (step.impact === "restart") byHost.set(step.host, [...(byHost.get(step.host) ?? []), step]);
  }
  if (byHost.size === 0) return [];
  const chainsOf = (nodes: readonly Node[]): readonly Chain[] =>
    nodes.map(({ host }) => byHost.get(host)).filter((chain) => !!chain);

  const isReady = ({ host }: Node): number => Number(!health.apiServers.get(host)?.fault);
  const controlPlane = review.apiServers.map(({ node }) => node).sort((a, b) => isReady(a) - isReady(b));
  const workers = chainsOf(review.nodes.filter((node) => !node.controlPlane));
  const first = revivals(planning, steps);
  const turns = inTurns({ controlPlane: chainsOf(controlPlane), workers }, planning.rollout.batch);
  return turns.map((step) => placeAfter(step, first));
}

/** What is down comes back first. If an earlier run's setting broke it, this run ends there, and breaks no second host. */
function revivals(planning: Planning, steps: readonly KubernetesStep[]): readonly string[] {
  const planned = new Set(idsOf(steps));
  const starts = planning.review.nodes.flatMap((node) => {
    const services = [
      ...(node.controlPlane ? ["control-plane"] : []),
      ...(canReport(planning, node) ? ["containerd", "kubelet"] : []),
    ];
    return services.map((service) => ids.start(service, node.host));
  });
  return starts.filter((id) => planned.has(id));
}

import { stagingStepId } from "../../engine/program-upgrade.ts";
import { idsOf, placeAfter, predecessorsOf, stepId } from "../../engine/step.ts";
import { inTurns } from "../../engine/turns.ts";
import type { Node } from "../node.ts";
import { isOwedUncordon } from "../objects.ts";
import { planOwedUncordon, whileDrained } from "./drain.ts";
import { canReport, isInService } from "./services.ts";
import { ids, type KubernetesStep, type Planning } from "./situation.ts";
import { controlPlaneUpgrades, whyUpgradeNode } from "./upgrade.ts";

type Chain = readonly KubernetesStep[];

const nodeUnits = ["containerd", "kubelet"];

/**
 * The restarts among the nodes' steps, and the add-ons, in order. There are two rounds through the hosts. The first has
 * what moves no pod, the control plane's upgrade included. The second, after the add-ons, upgrades each drained node.
 */
export function rollRestarts(
  planning: Planning,
  steps: readonly KubernetesStep[],
  addons: readonly KubernetesStep[],
): readonly KubernetesStep[] {
  const { nodes } = planning.review;
  const reasons = new Map(nodes.map((node) => [node.host, whyUpgradeNode(planning, node)]));
  const isOfUpgrade = ({ host, service }: KubernetesStep): boolean =>
    !!reasons.get(host) && [...nodeUnits, "node"].includes(service);
  const restarts = steps.filter(({ impact }) => impact === "restart");
  const [plain, upgrades] = [
    byHost(restarts.filter((step) => !isOfUpgrade(step))),
    byHost(restarts.filter(isOfUpgrade)),
  ];

  const planned = new Set(idsOf(steps));
  const revived = revivals(planning).filter((id) => planned.has(id));
  const isUpgrading = upgrades.size > 0 || controlPlaneUpgrades(planning).length > 0;
  const delivered = isUpgrading ? nodes.flatMap(deliveries).filter((id) => planned.has(id)) : [];

  const first = startAfter(
    round(planning, nodes, ({ host }) => plain.get(host) ?? []),
    delivered,
  ).map((step) => placeAfter(step, revived));
  // kubeadm talks to its own host's API server, so it must not run while that restarts.
  const apiRestarts = idsOf(first.filter(({ service }) => service === "control-plane"));
  const applied = addons.map((step) => placeAfter(step, apiRestarts));
  const uncordons = nodes
    .filter(({ host }) => !upgrades.has(host))
    .flatMap((node) => {
      const starts = nodeUnits.map((unit) => ids.start(unit, node.host));
      return owedUncordon(planning, node, plain.get(node.host) ?? []).map((step) => placeAfter(step, starts));
    });

  // A node that a killed run left cordoned is finished before another is taken out.
  const isCordoned = ({ name }: Node): number => Number(isOwedUncordon(planning.health.objects?.nodes.get(name)));
  const second = round(
    planning,
    nodes.toSorted((a, b) => isCordoned(b) - isCordoned(a)),
    (node) => drained(planning, node, reasons.get(node.host) ?? "", upgrades.get(node.host) ?? []),
  );
  const before = [...first, ...applied, ...uncordons];
  return [...before, ...startAfter(second, [...delivered, ...revived, ...idsOf(before)])];
}

function byHost(steps: readonly KubernetesStep[]): ReadonlyMap<string, Chain> {
  const chains = new Map<string, Chain>();
  for (const step of steps) chains.set(step.host, [...(chains.get(step.host) ?? []), step]);
  return chains;
}

/** Control-plane hosts go one at a time, any whose API server is unready first. Then the workers, in batches. */
function round({ health, rollout }: Planning, nodes: readonly Node[], chainOf: (node: Node) => Chain): Chain {
  const isReady = ({ host }: Node): number => Number(!health.apiServers.get(host)?.fault);
  const controlPlane = nodes.filter((node) => node.controlPlane).sort((a, b) => isReady(a) - isReady(b));
  const workers = nodes.filter((node) => !node.controlPlane);
  return inTurns({ controlPlane: controlPlane.map(chainOf), workers: workers.map(chainOf) }, rollout.batch);
}

/** Only the first wave is told: the others follow it anyway, and a large cluster's plan stays small. */
function startAfter(steps: Chain, earlier: readonly string[]): Chain {
  const own = new Set(idsOf(steps));
  return steps.map((step) => (predecessorsOf(step).some((id) => own.has(id)) ? step : placeAfter(step, earlier)));
}

function drained(planning: Planning, node: Node, reason: string, chain: Chain): Chain {
  if (chain.length === 0) return [];
  const whole = isInService(planning, node) ? whileDrained(planning, node, reason, chain) : chain;
  const isOnlyWorker = node.worker && !planning.review.nodes.some((other) => other.worker && other !== node);
  const marked = whole.map((step) =>
    isOnlyWorker && step.id === stepId("drain", node.host) ? { ...step, outage: true } : step,
  );
  return [...marked, ...owedUncordon(planning, node, whole)];
}

function owedUncordon({ api, health }: Planning, node: Node, chain: Chain): Chain {
  return planOwedUncordon(api, node, health.objects?.nodes.get(node.name), chain);
}

function deliveries({ host }: Node): readonly string[] {
  return [...nodeUnits.map((unit) => stagingStepId(unit, host)), ids.images(host)];
}

/** What is down comes back first. If an earlier run's setting broke it, this run ends there, and breaks no second host. */
function revivals(planning: Planning): readonly string[] {
  return planning.review.nodes.flatMap((node) => {
    const services = [...(node.controlPlane ? ["control-plane"] : []), ...(canReport(planning, node) ? nodeUnits : [])];
    return services.map((service) => ids.start(service, node.host));
  });
}

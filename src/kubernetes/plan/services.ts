import { stepId } from "../../engine/step.ts";
import { settling, type UnitReview } from "../../engine/unit-review.ts";
import { kubeletHealthUrl, whyNoIdentity } from "../kubelet.ts";
import type { Node } from "../node.ts";
import { hasRegistered, whyNotReady } from "../objects.ts";
import type { KubernetesStep, Planning } from "./situation.ts";

/** Whether pods may depend on the node. Until then nothing on it needs care, and a restart is only another start. */
export function isInService({ review, health }: Planning, node: Node): boolean {
  const found = health.objects?.nodes.get(node.name);
  // A running kubelet does not miss a certificate that was deleted under it.
  if (whyNoIdentity(review, node)) return !whyNotReady(found);
  return health.objects ? hasRegistered(found) : review.witnesses.length > 0;
}

/** In service, with a kubelet that could log in again after a restart. */
export function canReport(planning: Planning, node: Node): boolean {
  return !whyNoIdentity(planning.review, node) && isInService(planning, node);
}

export function describeStep(
  node: Node,
  verb: UnitReview["need"],
  service: string,
  { reason, changes }: Pick<UnitReview, "reason" | "changes">,
): Omit<KubernetesStep, "actions"> {
  const impact = verb === "restart" ? "restart" : "none";
  return {
    id: stepId(`${verb}-${service}`, node.host),
    host: node.host,
    service,
    summary: `${verb} ${service}`,
    reason,
    impact,
    changes,
  };
}

export interface UnitOnNode {
  readonly unit: string;
  readonly review: UnitReview;
  readonly needs: readonly string[];
  /** What shows it healthy, beyond systemd's word. */
  readonly checks?: KubernetesStep["actions"];
}

export function planUnit(
  planning: Planning,
  node: Node,
  { unit, review, needs, checks = [] }: UnitOnNode,
): KubernetesStep {
  const verb = review.need === "restart" && !isInService(planning, node) ? "start" : review.need;
  const settle = verb === "update" ? [] : settling(unit, ...checks);
  return { ...describeStep(node, verb, unit, review), needs, actions: [...review.prepare, ...review.act, ...settle] };
}

/** A kubelet that was serving must also be heard from again before the next host has its turn. */
export function kubeletChecks(
  { review, api }: Pick<Planning, "review" | "api">,
  node: Node,
  wasServing: boolean,
): KubernetesStep["actions"] {
  const url = kubeletHealthUrl(review.kubernetes, node);
  return [
    ...(url ? [{ type: "await-kubelet", url } as const] : []),
    ...(wasServing ? [{ type: "await-heartbeat", node: node.name, api } as const] : []),
  ];
}

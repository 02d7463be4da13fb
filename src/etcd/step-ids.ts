import { formedStepId } from "../engine/formed.ts";
import { stepId } from "../engine/step.ts";
import type { EtcdCluster } from "./review.ts";

export function certificatesStepId(host: string): string {
  return stepId("etcd-certificates", host);
}

export function awaitStepId(unit: string, host: string): string {
  return stepId(`await-${unit}`, host);
}

export function joinStepId(unit: string, host: string): string {
  return stepId(`join-${unit}`, host);
}

export function expelStepId(unit: string, host: string): string {
  return stepId(`expel-${unit}`, host);
}

/** The restart of an unhealthy member, which unlike any other goes before the joins. */
export function cureStepId(unit: string, host: string): string {
  return stepId(`mend-${unit}`, host);
}

/** The steps after which the members that the cluster had are up. */
export function awaitStepIds({ unit, members }: EtcdCluster): readonly string[] {
  return [...members.map(({ host }) => awaitStepId(unit, host.name)), formedStepId(unit)];
}

/** The steps after which every member of the inventory's serves. Restarts are not among them: it serves throughout those. */
export function healthyStepIds(cluster: EtcdCluster): readonly string[] {
  return [...awaitStepIds(cluster), ...cluster.members.map(({ host }) => joinStepId(cluster.unit, host.name))];
}

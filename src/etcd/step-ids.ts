import { formedStepId } from "../engine/formed.ts";
import { installStepId } from "../engine/program-review.ts";
import { stagingStepId } from "../engine/program-upgrade.ts";
import { stepId } from "../engine/step.ts";
import type { EtcdCluster } from "./review.ts";

export function certificatesStepId(host: string): string {
  return stepId("etcd-certificates", host);
}

export function imageStepId(host: string): string {
  return stepId("etcd-image", host);
}

export function v2CheckStepId(host: string): string {
  return stepId("check-etcd", host);
}

/** The steps after which the host has all that its members start from. */
export function supplyStepIds(host: string): readonly string[] {
  return [installStepId("etcd", host), stagingStepId("etcd", host), imageStepId(host), v2CheckStepId(host)];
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

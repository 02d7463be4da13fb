import { formedStepId } from "../engine/formed.ts";
import { stepId } from "../engine/step.ts";
import type { EtcdCluster } from "./review.ts";

export function certificatesStepId(host: string): string {
  return stepId("etcd-certificates", host);
}

export function awaitStepId(unit: string, host: string): string {
  return stepId(`await-${unit}`, host);
}

/** The steps after which every member of the cluster serves. Restarts are not among them: it serves throughout those. */
export function healthyStepIds({ unit, members }: EtcdCluster): readonly string[] {
  return [...members.map(({ host }) => awaitStepId(unit, host.name)), formedStepId(unit)];
}

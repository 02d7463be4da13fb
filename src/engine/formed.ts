import type { HostAction } from "./host-actions.ts";
import { type Step, stepId } from "./step.ts";

export function recordStepId(host: string): string {
  return stepId("record", host);
}

export function formedStepId(part: string): string {
  return `formed-${part}`;
}

/** Tells every host that a part of the cluster has run, so that no loss of some hosts can make it look new. */
export function planFormed(
  part: string,
  on: string,
  witnesses: readonly string[],
  needs: readonly string[],
): Step<HostAction> {
  return {
    id: formedStepId(part),
    host: on,
    service: part,
    summary: `note on all hosts that ${part} has run`,
    reason: "it must never be bootstrapped again",
    impact: "none",
    clusterWide: true,
    needs,
    after: witnesses.map(recordStepId),
    actions: [{ type: "mark-formed", part, hosts: witnesses }],
  };
}

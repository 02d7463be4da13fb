import type { Problem } from "../../errors.ts";

/** A refusal, unless it only warns. */
export interface Finding extends Problem {
  readonly onlyWarns?: boolean;
}

/** A finding that kubeadm has a check for too. Waiving kubeadm's turns it into nothing. */
export function unlessWaived(waived: readonly string[], check: string, finding: Finding): readonly Finding[] {
  if (waived.includes("all") || waived.includes(check.toLowerCase())) return [];
  return [{ ...finding, fix: `${finding.fix}; or add ${check} to kubeadm_ignore_preflight_errors` }];
}

import { KubekeelError, type Problem } from "../errors.ts";
import type { HostVariables, Inventory, Scope, Value, Variables } from "./types.ts";

/** An inventory with the run-time groups and role defaults that its playbooks add. */
interface InPlaybook {
  readonly inventory: Inventory;
  readonly scope: Scope;
}

/**
 * Renders every variable of the hosts, with no facts. Each has the value that `ansible -m debug` would show, or else,
 * where that knows no answer, the one that the playbooks would see. Each variable and cause gets one warning.
 */
export function resolveHosts(
  inventory: Inventory,
  playbook: InPlaybook,
  hosts: readonly string[],
  warn: (problem: Problem) => void,
): Record<string, Variables> {
  const noFacts = { facts: () => ({}) };
  const adHoc = inventory.variables(noFacts);
  const inPlaybook = playbook.inventory.variables({ ...playbook.scope, ...noFacts });
  // This one fails too where the others do, but can tell when it is for want of facts.
  const explaining = playbook.inventory.variables(playbook.scope);
  const reported = new Set<string>();
  const oversized = new Set<string>();
  const resolved: [string, Variables][] = [];

  for (const host of hosts.toSorted()) {
    const values: [string, Value][] = [];
    for (const name of inPlaybook(host).names().toSorted()) {
      if (oversized.has(name)) continue;
      const views = isOverridden(name, adHoc(host), inPlaybook(host)) ? [inPlaybook] : [adHoc, inPlaybook];
      const value = firstAnswer(
        name,
        [...views, explaining].map((view) => view(host)),
      );
      if (value instanceof KubekeelError) {
        const { code, at, cause, fix } = value.problems[0];
        // Reaching a limit takes time, so it is tried neither for host after host nor for variable after variable.
        if (code === "inventory-too-large" && oversized.add(name).size > 1) throw value;
        const problem = { code, at, cause: `${name} is left out: ${cause}`, fix };
        if (!reported.has(problem.cause)) warn(problem);
        reported.add(problem.cause);
      } else if (value !== undefined) {
        values.push([name, value]);
      }
    }
    if (values.length > 0) resolved.push([host, Object.fromEntries(values)]);
  }
  return Object.fromEntries(resolved);
}

function isOverridden(name: string, adHoc: HostVariables, inPlaybook: HostVariables): boolean {
  const [before, after] = [adHoc.origin(name), inPlaybook.origin(name)];
  return before?.file !== after?.file || before?.line !== after?.line;
}

/** The first value that can be had, or else the last error. */
function firstAnswer(name: string, views: readonly HostVariables[]): Value | KubekeelError | undefined {
  let failure: KubekeelError | undefined;
  for (const view of views) {
    try {
      return view.get(name);
    } catch (error) {
      if (!(error instanceof KubekeelError)) throw error;
      if (error.code === "inventory-too-large") return error;
      failure = error;
    }
  }
  return failure;
}

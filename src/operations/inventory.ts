import type { EventListener } from "../engine/events.ts";
import { KubekeelError, type Problem } from "../errors.ts";
import { loadInventory } from "../inventory/load.ts";
import type { Inventory, InventoryListing, InventoryOptions, Scope, Value, Variables } from "../inventory/types.ts";

export interface ListingOptions extends InventoryOptions {
  /** Renders templates and decrypts `!vault` values, with no SSH. A variable that fails is left out, with a warning. */
  readonly resolved?: boolean;
  /** As `--limit`. Default: all hosts. */
  readonly limit?: string;
  readonly onEvent?: EventListener;
}

/** What `ansible-inventory --list` prints. */
export async function inventory(options: ListingOptions): Promise<InventoryListing> {
  const warn = (problem: Problem): void => options.onEvent?.({ type: "warning", problem });
  const loaded = await loadInventory(options);
  for (const problem of loaded.warnings) warn(problem);

  const hosts = options.limit ? loaded.match(options.limit) : loaded.hosts;
  if (options.limit && hosts.length === 0) {
    warn({ code: "usage", cause: `no host matches ${options.limit}`, fix: "correct the pattern of --limit" });
  }
  const listing = loaded.list(hosts);
  if (!options.resolved) return listing;

  const hostvars = resolveHosts(loaded, {}, hosts, warn);
  return { ...listing, _meta: { ...listing._meta, hostvars } };
}

function resolveHosts(
  loaded: Inventory,
  scope: Scope,
  hosts: readonly string[],
  warn: (problem: Problem) => void,
): Record<string, Variables> {
  const render = rendererWithoutFacts(loaded, scope);
  const variablesOf = loaded.variables(scope);
  const reported = new Set<string>();
  const resolved: [string, Variables][] = [];

  for (const host of hosts.toSorted()) {
    const values: [string, Value][] = [];
    for (const name of variablesOf(host).names().toSorted()) {
      try {
        values.push([name, render(host, name) ?? null]);
      } catch (error) {
        if (!(error instanceof KubekeelError)) throw error;
        const { code, at, cause, fix } = error.problems[0];
        const problem = { code, at, cause: `${name} is left out: ${cause}`, fix };
        if (!reported.has(problem.cause)) warn(problem);
        reported.add(problem.cause);
      }
    }
    if (values.length > 0) resolved.push([host, Object.fromEntries(values)]);
  }
  return Object.fromEntries(resolved);
}

/** As in Ansible before it gathers any, a template with a fallback for a missing fact gives that fallback. */
function rendererWithoutFacts(loaded: Inventory, scope: Scope): (host: string, name: string) => Value | undefined {
  const factsUnknown = loaded.variables(scope);
  const factsAbsent = loaded.variables({ ...scope, facts: () => ({}) });
  return (host, name) => {
    try {
      return factsAbsent(host).get(name);
    } catch (error) {
      // This fails too, and says so if it is facts that are missing.
      factsUnknown(host).get(name);
      throw error;
    }
  };
}

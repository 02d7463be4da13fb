import type { EventListener } from "../engine/events.ts";
import type { Problem } from "../errors.ts";
import { loadInventory } from "../inventory/load.ts";
import { resolveHosts } from "../inventory/resolved.ts";
import type { InventoryListing, InventoryOptions } from "../inventory/types.ts";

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
  if (loaded.hosts.length === 0) {
    warn({
      code: "inventory-not-found",
      cause: "the inventory holds no hosts",
      fix: "check that -i names the right file",
    });
  } else if (hosts.length === 0) {
    warn({ code: "usage", cause: `no host matches ${options.limit}`, fix: "correct the pattern of --limit" });
  }
  const listing = loaded.list(hosts);
  if (!options.resolved) return listing;

  const { dialectScope } = await import("../spec/dialect.ts");
  const hostvars = resolveHosts(loaded, dialectScope(loaded), hosts, warn);
  return { ...listing, _meta: { ...listing._meta, hostvars } };
}

import type { EventListener, Plan } from "../engine/events.ts";
import type { InventoryOptions } from "../inventory/types.ts";
import type { ConnectionFlags } from "../spec/connections.ts";

export interface ClusterOptions extends InventoryOptions, ConnectionFlags {
  /** As `--limit`. Every host is still observed, so no safety check is weakened. Default: all hosts. */
  readonly limit?: string;
  /** How many hosts are worked on at once. Default: 50. */
  readonly forks?: number;
  /** Default: the library is silent. */
  readonly onEvent?: EventListener;
  /** Stops the run: no new step begins, waits end, and the call rejects with `cancelled`. */
  readonly signal?: AbortSignal;
}

export interface ChangeOptions extends ClusterOptions {
  /** Asked before anything changes, if the plan has steps. On `false` the call rejects with `declined`. Default: yes. */
  readonly confirm?: (plan: Plan) => boolean | Promise<boolean>;
}

export interface NameOptions {
  /** Which certificates, tokens or keys. Default: all. */
  readonly names?: readonly string[];
}

export interface PlanOptions extends ClusterOptions {
  /** Removes the members and nodes that have left the inventory. Default: they stay, with a warning. */
  readonly prune?: boolean;
  /** A directory, URL or bundle that replaces the upstream downloads and registries. `plan` asks it only for a channel of k3s. */
  readonly mirror?: string;
  /** Default: `kubekeel` in `env.XDG_CACHE_HOME`, or in `~/.cache`. */
  readonly cacheDir?: string;
}

export interface ApplyOptions extends PlanOptions, ChangeOptions {}

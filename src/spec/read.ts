import type { Inventory, InventoryOptions, Variables } from "../inventory/types.ts";
import type { Target } from "../ssh/types.ts";
import type { ClusterSpec, Distribution, Remembered, Role } from "./cluster.ts";
import type { ConnectionFlags } from "./connections.ts";
import type { ClusterDescription } from "./description.ts";

export interface Seen {
  readonly facts: ReadonlyMap<string, Variables>;
  readonly remembered?: Remembered;
}

export interface ClusterSource {
  readonly name: string;
  readonly distribution: Distribution;
  readonly hosts: readonly { readonly name: string; readonly roles: readonly Role[] }[];
  targets(): Target[];
  match(limit: string): readonly string[];
  secrets(): readonly string[];
  describe(): ClusterDescription;
  check(): void;
  resolve(seen: Seen): ClusterSpec;
}

export declare function readCluster(
  inventory: Inventory,
  flags: ConnectionFlags & Pick<InventoryOptions, "env" | "cwd">,
): ClusterSource;

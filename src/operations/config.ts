import { loadInventory } from "../inventory/load.ts";
import type { ClusterDescription } from "../spec/description.ts";
import { readCluster } from "../spec/read.ts";
import type { ClusterOptions } from "./options.ts";

/** The cluster as the inventory describes it, and where each setting came from. It connects to no host. */
export async function config(options: ClusterOptions): Promise<ClusterDescription> {
  return readCluster(await loadInventory(options), options).describe();
}

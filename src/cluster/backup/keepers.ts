import type { Fleet } from "../fleet.ts";
import { readAnyCluster } from "../foreign/read.ts";
import type { RecordedCluster } from "../recorded.ts";

/** The hosts that hold the data or the keys. A backup needs no worker, so none is waited for. */
export function readKeepers(fleet: Fleet): Promise<RecordedCluster> {
  const keepers = fleet.source.hosts.filter(({ roles }) => roles.some((role) => role !== "worker"));
  return readAnyCluster(fleet, new Set(keepers.map(({ name }) => name)));
}

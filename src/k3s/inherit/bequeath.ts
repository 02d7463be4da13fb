import type { HostRecord } from "../../host/record.ts";
import type { K3sInheritance } from "../../spec/inheritance/k3s.ts";
import type { Member } from "../../spec/topology.ts";

/** The host's own, or else what it copies from its peers. */
export function bequeathK3s(host: Member, records: ReadonlyMap<string, HostRecord>): K3sInheritance | undefined {
  return records.get(host.name)?.inherited?.k3s;
}

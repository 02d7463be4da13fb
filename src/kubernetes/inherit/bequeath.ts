import type { HostRecord } from "../../host/record.ts";
import type { NodeInheritance } from "../../spec/inheritance/node.ts";
import type { Member } from "../../spec/topology.ts";

/** The host's own, or else what it copies from its peers. */
export function bequeathNode(host: Member, records: ReadonlyMap<string, HostRecord>): NodeInheritance | undefined {
  return records.get(host.name)?.inherited?.node;
}

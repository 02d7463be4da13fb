import type { HostRecord } from "../../host/record.ts";
import type { EtcdInheritance } from "../../spec/inheritance/etcd.ts";
import type { Member } from "../../spec/topology.ts";

/** The host's own, or else what it copies from its peers. */
export function bequeathEtcd(host: Member, records: ReadonlyMap<string, HostRecord>): EtcdInheritance | undefined {
  return records.get(host.name)?.inherited?.etcd;
}

import { bequeathEtcd } from "../../etcd/inherit/bequeath.ts";
import type { HostRecord } from "../../host/record.ts";
import { bequeathK3s } from "../../k3s/inherit/bequeath.ts";
import { bequeathFromBackup, bequeathNode } from "../../kubernetes/inherit/bequeath.ts";
import type { Inheritance, Inheritances } from "../../spec/inheritance.ts";
import type { Member } from "../../spec/topology.ts";

/** Each host's own, and for a role that is new to it, what its peers have in common. `saved` is a backup's record. Pure. */
export function inheritancesOf(
  records: ReadonlyMap<string, HostRecord>,
  hosts: readonly Member[],
  saved?: HostRecord,
): Inheritances {
  if (records.size === 0 && saved?.inherited?.node) {
    return new Map(hosts.map((host) => [host.name, { settings: {}, node: bequeathFromBackup(host, saved) }]));
  }
  const peers = new Map([...records].filter(([, { inherited }]) => inherited));
  if (peers.size === 0) return new Map();
  return new Map(
    hosts.map((host): [string, Inheritance] => {
      const own = peers.get(host.name)?.inherited;
      const parts = {
        etcd: bequeathEtcd(host, peers),
        node: bequeathNode(host, peers),
        k3s: bequeathK3s(host, peers),
      };
      return [host.name, { settings: own?.settings ?? {}, ...parts }];
    }),
  );
}

import { bequeathEtcd } from "../../etcd/inherit/bequeath.ts";
import type { HostRecord } from "../../host/record.ts";
import { bequeathK3s } from "../../k3s/inherit/bequeath.ts";
import { bequeathFromBackup, bequeathNode } from "../../kubernetes/inherit/bequeath.ts";
import type { Inheritance, Inheritances } from "../../spec/inheritance.ts";
import type { Member } from "../../spec/topology.ts";

/**
 * Each host's own, and for a role that is new to it, what its peers have in common. `saved` is a backup's record, which
 * speaks for the servers or members when none is left. Pure.
 */
export function inheritancesOf(
  records: ReadonlyMap<string, HostRecord>,
  hosts: readonly Member[],
  saved?: HostRecord,
): Inheritances {
  if (records.size === 0 && saved?.inherited?.node) {
    return new Map(hosts.map((host) => [host.name, { settings: {}, node: bequeathFromBackup(host, saved) }]));
  }
  const peers = new Map([...records].filter(([, { inherited }]) => inherited));
  const orSaved = (isUsable: unknown, has: (layout: HostRecord["layout"]) => unknown) =>
    saved && isUsable && ![...records.values()].some(({ layout }) => has(layout))
      ? new Map([...peers, ["", saved]])
      : peers;
  const ofK3s = orSaved(saved?.inherited?.k3s, ({ k3s }) => k3s?.role === "server");
  // Static pods belong to kubeadm's layout of the nodes, which only the hosts know whole.
  const { main } = saved?.inherited?.etcd?.members ?? {};
  const ofEtcd = orSaved(main && (!main.pod || peers.size > 0), ({ members }) => members.length > 0);
  if (ofK3s.size + ofEtcd.size === 0) return new Map();
  return new Map(
    hosts.map((host): [string, Inheritance] => {
      const own = peers.get(host.name)?.inherited;
      const parts = {
        etcd: bequeathEtcd(host, ofEtcd),
        node: bequeathNode(host, peers),
        k3s: bequeathK3s(host, ofK3s),
      };
      return [host.name, { settings: own?.settings ?? {}, ...parts }];
    }),
  );
}

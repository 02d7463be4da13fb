import ipaddr from "ipaddr.js";
import type { ObservedHost } from "../../engine/observed-host.ts";
import type { InterfaceAddress } from "../../host/facts.ts";
import type { ClusterSpec } from "../../spec/cluster.ts";
import type { Finding } from "./finding.ts";

/** An adopted cluster may live on a second network with no word of that in its inventory, which a new host would miss. */
export function checkNetworkOfPeers(
  { remembered }: ClusterSpec,
  host: ObservedHost,
  hosts: readonly ObservedHost[],
): readonly Finding[] {
  const { facts, spec, name } = host;
  const address = addressOf(host);
  if (facts.record || !spec.inherited || address !== facts.defaultRoute?.address) return [];
  const peers = hosts.filter((one) => one.facts.record).map(addressOf);
  const shared = facts.addresses.filter((own) => peers.some((peer) => isOnNetwork(peer, own)));
  const [other] = shared;
  if (!other || shared.some((own) => own.address === address)) return [];
  return [
    {
      code: "setting-conflict",
      host: name,
      cause: `it would join at ${address}, its default route's address, while its peers are on the network of its ${other.address}`,
      fix: "set `ip` for it",
      // The address may have been asked for.
      onlyWarns: remembered.owned.some((setting) => setting === "ip" || setting === "etcd_address"),
    },
  ];
}

function addressOf({ layout, spec }: ObservedHost): string {
  return layout.members[0]?.address ?? spec.address;
}

function isOnNetwork(peer: string, { address, prefixLength }: InterfaceAddress): boolean {
  const { IPv4 } = ipaddr;
  return IPv4.isValid(peer) && IPv4.isValid(address) && IPv4.parse(peer).match(IPv4.parse(address), prefixLength);
}

import { isDeepStrictEqual } from "node:util";
import type { HostRecord, K3sLayout } from "../../host/record.ts";
import type { Value, Variables } from "../../inventory/types.ts";
import type { Strings } from "../../spec/cluster.ts";
import type { K3sInheritance } from "../../spec/inheritance/k3s.ts";
import { addUp } from "../../spec/k3s-options/kinds.ts";
import { options, sharedByServers } from "../../spec/k3s-options/table.ts";
import { isList } from "../../spec/kinds.ts";
import type { Member } from "../../spec/topology.ts";

interface Peer {
  readonly layout: K3sLayout;
  readonly inherited: K3sInheritance;
}

/** These say who a host is. */
export const personalKeys = /^(node-(name|ip|external-ip|(in|ex)ternal-dns)|(advertise|bind)-address)$/;

/** The host's own, or else what all its peers have in common. The first agent takes the servers for its peers. */
export function bequeathK3s(host: Member, records: ReadonlyMap<string, HostRecord>): K3sInheritance | undefined {
  const own = records.get(host.name)?.inherited?.k3s;
  const role = host.roles.includes("control-plane") ? "server" : host.roles.includes("worker") && "agent";
  const all = [...records.values()].flatMap(({ layout: { k3s: layout }, inherited: { k3s: inherited } = {} }) =>
    layout && inherited ? [{ layout, inherited }] : [],
  );
  if (own || !role || all.length === 0) return own;

  const alike = all.filter(({ layout }) => layout.role === role);
  const peers = alike.length > 0 ? alike : all;
  const agreed = <T>(pick: (inherited: K3sInheritance) => T): T | undefined => {
    const [first, ...others] = peers.map(({ inherited }) => pick(inherited));
    return others.every((other) => isDeepStrictEqual(other, first)) ? first : undefined;
  };
  const fits = ([key]: [string, Value]): boolean => {
    // One node's labels and taints may well be about that machine.
    if (/^node-(label|taint)$/.test(key)) return alike.length > 1;
    return !personalKeys.test(key) && (alike.length > 0 || options.get(key)?.serverOnly === false);
  };
  // One peer may have from the inventory what another has inherited.
  const ofCluster = alike.flatMap((peer) => Object.entries(optionsOf(peer)).filter(([key]) => key in sharedByServers));
  return {
    unit: (alike.length > 0 && agreed(({ unit }) => unit)) || (role === "server" ? "k3s" : "k3s-agent"),
    options: Object.fromEntries([...ofCluster, ...Object.entries(inCommon(peers.map(optionsOf))).filter(fits)]),
    environment: inCommon(
      peers.map(({ inherited }) => ({ ...inherited.environment, ...inherited.beside?.environment })),
    ) as Strings,
    // They name scripts, files and units that a new host lacks.
    unitSettings: [],
    registries: agreed(({ registries }) => registries),
    registration: all.find(({ inherited }) => inherited.registration)?.inherited.registration,
    isCopy: true,
  };
}

/** Without the items of lists that are about the peer itself. */
function optionsOf({ layout, inherited: { options: own, beside } }: Peer): Variables {
  const isPersonal = (item: Value): boolean =>
    /^-*(provider-id|hostname-override)=/.test(String(item)) ||
    String(item)
      .split(/[^\w.-]+/)
      .some((word) => word === layout.name || word === layout.address);
  const added = Object.entries(beside?.options ?? {}).map(([key, value]): [string, Value] => [
    key,
    addUp(own[key], value),
  ]);
  return Object.fromEntries(
    [...Object.entries(own), ...added].map(([key, value]) => [
      key,
      isList(value) ? value.filter((item) => !isPersonal(item)) : value,
    ]),
  );
}

function inCommon([first = {}, ...others]: readonly Variables[]): Variables {
  const isCommon = (key: string, item: Value): boolean => others.every((other) => [other[key]].flat().includes(item));
  return Object.fromEntries(
    Object.entries(first).flatMap(([key, value]): [string, Value][] => {
      const items = (isList(value) ? value : [value]).filter((item) => isCommon(key, item));
      return items.length === 0 ? [] : [[key, isList(value) ? items : value]];
    }),
  );
}

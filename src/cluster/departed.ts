import type { ObservedHost } from "../engine/observed-host.ts";
import type { Roster } from "../etcd/membership/roster.ts";
import { addressIn } from "../etcd/peers.ts";
import type { HostFacts } from "../host/facts.ts";
import { marks } from "../host/record.ts";
import type { K3sHealth } from "../k3s/observe.ts";
import type { Target } from "../ssh/types.ts";
import type { Fleet, Visit } from "./fleet.ts";

/** A host that the cluster knows and the inventory does not. */
export interface Trace {
  readonly name: string;
  readonly address: string;
}

export type Departed = Trace & Visit;

/** It may well be dead, and the rest of the run waits meanwhile. */
const connectTimeoutSeconds = 4;

export function tracesInEtcd(rosters: readonly Roster[]): readonly Trace[] {
  return rosters.flatMap(({ cluster, strays }) =>
    strays
      .filter(({ former, entry }) => !former && entry?.name)
      .map(({ name, peerUrls }) => ({
        name: cluster.name === "events" ? name.replace(/-events$/, "") : name,
        address: addressIn(peerUrls),
      })),
  );
}

/** k3s names a member after its node, with a random suffix. */
export function tracesInK3s(health: K3sHealth | undefined): readonly Trace[] {
  const traces = tracesInEtcd(health?.roster ? [health.roster] : []);
  return traces.map(({ name, address }) => ({ name: name.replace(/-[\da-f]{8}$/, ""), address }));
}

/** The hosts that an interrupted run took out of the cluster and did not get to clean. */
export function tracesInMarks({ facts }: ObservedHost): readonly Trace[] {
  const prefix = marks.leaving("");
  return [...facts.marks].flatMap(([mark, name]) =>
    mark.startsWith(prefix) ? [{ name, address: mark.slice(prefix.length) }] : [],
  );
}

/** Tries to log in to each as to the hosts that stay. Only a host whose record is this cluster's counts as reached. */
export async function visitDeparted(
  fleet: Fleet,
  hosts: readonly ObservedHost[],
  traces: readonly Trace[],
  { clusterId, lockHolder }: { readonly clusterId: string; readonly lockHolder?: string },
): Promise<readonly Departed[]> {
  const own = new Set(
    hosts.flatMap(({ facts, spec }) => [spec.accessAddress, ...facts.addresses.map((one) => one.address)]),
  );
  const taken = new Set(fleet.source.hosts.map(({ name }) => name));
  const distinct = new Map<string, Trace>();
  for (const { name, address } of [...traces, ...hosts.flatMap(tracesInMarks)]) {
    if (own.has(address) || distinct.has(address)) continue;
    distinct.set(address, { name: taken.has(name) ? address : name, address });
    taken.add(name);
  }
  if (distinct.size === 0) return [];

  const peer = fleet.source.targets().find(({ local }) => !local);
  const isOurs = ({ record, machineId, addresses }: HostFacts, { address }: Trace): boolean =>
    record?.cluster.id === clusterId &&
    !hosts.some(({ facts }) => facts.machineId === machineId) &&
    (addresses.some((one) => one.address === address) || JSON.stringify(record.layout).includes(`"${address}"`));
  const met = new Set<string | undefined>();
  const visits = await fleet.each([...distinct.values()], async (trace) => {
    // One host may be known by two addresses, as a member and as a node.
    const isNew = (facts: HostFacts): boolean => !met.has(facts.machineId) && Boolean(met.add(facts.machineId));
    const accepts = (facts: HostFacts): boolean => isOurs(facts, trace) && isNew(facts);
    const target = fleet.source.targetOutside(trace.name) ?? (peer && likePeer(peer, trace));
    const visit = target && (await fleet.visit({ ...target, connectTimeoutSeconds }, accepts, lockHolder));
    return { ...trace, ...visit };
  });
  return visits.toSorted((a, b) => (a.name < b.name ? -1 : 1));
}

/** The address may be a stranger's by now, so a password goes there only under a host key that is known. */
export function likePeer(peer: Target, { name, address }: Trace): Target {
  const hasPassword = peer.password !== undefined || peer.becomePassword !== undefined;
  const sshArgs = [...(hasPassword ? ["-o", "StrictHostKeyChecking=yes"] : []), ...peer.sshArgs];
  return { ...peer, name, address: peer.address === peer.name ? name : address, sshArgs };
}

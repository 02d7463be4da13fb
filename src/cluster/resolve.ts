import { lookUpChannel } from "../artifacts/k3s-channel.ts";
import { ansibleFacts } from "../host/ansible-facts.ts";
import type { HostFacts } from "../host/facts.ts";
import type { HostRecord } from "../host/record.ts";
import type { ClusterSpec } from "../spec/cluster.ts";
import type { Seen } from "../spec/read.ts";
import type { Member } from "../spec/topology.ts";
import { inheritancesOf } from "./adoption/inheritances.ts";
import type { Fleet } from "./fleet.ts";
import { recordsOf, rememberedBy } from "./identity.ts";

/** `saved` is a backup's record, for hosts that remember nothing themselves. */
export function seenIn(facts: ReadonlyMap<string, HostFacts>, hosts: readonly Member[], saved?: HostRecord): Seen {
  const records = recordsOf(facts);
  return {
    facts: new Map([...facts].map(([host, own]) => [host, ansibleFacts(own)])),
    remembered: rememberedBy(records) ?? saved?.settings,
    inherited: inheritancesOf(records, hosts, saved),
  };
}

/** Looks a channel of k3s up first, unless the hosts remember where it led. Planning needs no other download. */
export async function resolveSpec({ source, downloads }: Fleet, seen: Seen): Promise<ClusterSpec> {
  const channel = source.channel(seen);
  const release = channel && (await lookUpChannel(channel.name, { ...downloads, rewrites: channel.rewrites }));
  return source.resolve({ ...seen, release });
}

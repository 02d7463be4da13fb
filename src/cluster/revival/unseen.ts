import { type MemberHealth, probeMember } from "../../etcd/health.ts";
import type { Roster } from "../../etcd/membership/roster.ts";
import { dialSeconds } from "../../etcd/peers.ts";
import type { Examination } from "../examine.ts";
import type { Fleet } from "../fleet.ts";

/** A member that still runs, on a host that SSH does not reach. */
export interface UnseenMember {
  readonly host: string;
  readonly health: MemberHealth;
}

function silentMembers(
  { spec, hosts }: Examination,
  { cluster }: Roster,
): readonly { readonly host: string; readonly accessAddress?: string }[] {
  const own = spec.etcd.clusters.find(({ name }) => name === cluster.name)?.members;
  const servers = spec.k3s?.nodes.filter(({ role }) => role === "server") ?? [];
  return (own ?? servers).filter(({ host }) => !hosts.some(({ name }) => name === host));
}

/**
 * With every survivor stopped, none can tell that the others carry on, and a rebuilt one would expel them with all that
 * they have written since. So a survivor's host dials them where the inventory says they are.
 */
export async function findUnseen(found: Examination, roster: Roster, fleet: Fleet): Promise<readonly UnseenMember[]> {
  const [through] = roster.cluster.members;
  // The members that a survivor lists have been asked already.
  if (roster.listed || !through) return [];
  const targets = fleet.source.targets();
  const probes = silentMembers(found, roster).map(async ({ host, accessAddress }) => {
    const address =
      accessAddress ||
      found.spec.hosts.find(({ name }) => name === host)?.address ||
      targets.find(({ name }) => name === host)?.address;
    if (!address) return [];
    const health = await probeMember(fleet.channels, { ...through.endpoint, address, dialSeconds });
    return health.status ? [{ host, health }] : [];
  });
  return (await Promise.all(probes)).flat();
}

import type { ObservedHost } from "../engine/observed-host.ts";
import { formerMembers } from "../etcd/layout.ts";
import type { HostFacts } from "../host/facts.ts";
import type { Layout } from "../host/record.ts";
import type { Departed } from "./departed.ts";

/** A host that holds something which the inventory no longer gives it. */
export interface Leaver extends Pick<Layout, "members" | "node" | "k3s"> {
  readonly host: string;
  readonly facts: HostFacts;
  /** It has left the inventory altogether. */
  readonly isDeparted: boolean;
}

export function findLeavers(hosts: readonly ObservedHost[], departed: readonly Departed[]): readonly Leaver[] {
  const staying = hosts.flatMap((host): readonly Leaver[] => {
    const { name, facts, layout } = host;
    const members = formerMembers(host);
    const node = layout.node ? undefined : facts.record?.layout.node;
    const k3s = layout.k3s ? undefined : facts.record?.layout.k3s;
    return members.length > 0 || node || k3s ? [{ host: name, facts, members, node, k3s, isDeparted: false }] : [];
  });
  const gone = departed.flatMap(({ name, facts }): readonly Leaver[] => {
    if (!facts?.record) return [];
    const { members, node, k3s } = facts.record.layout;
    return [{ host: name, facts, members, node, k3s, isDeparted: true }];
  });
  return [...staying, ...gone];
}

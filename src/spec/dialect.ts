import { KubekeelError } from "../errors.ts";
import type { Inventory, Scope } from "../inventory/types.ts";
import { detectLayout, kubesprayGroups } from "./dialects/detect.ts";
import { k3sRoleDefaults } from "./dialects/k3s.ts";
import { type Layout, union } from "./dialects/layout.ts";
import { roleDefaults } from "./dialects/role-defaults.ts";

export interface DialectScope {
  readonly inventory: Inventory;
  readonly scope: Scope;
}

/** The inventory as its own tool's playbooks would see it. One in no known dialect is left as it is. */
export function dialectScope(inventory: Inventory): DialectScope {
  try {
    return scopeOf(inventory, detectLayout(inventory));
  } catch (error) {
    if (!(error instanceof KubekeelError)) throw error;
    return { inventory, scope: {} };
  }
}

export function scopeOf(inventory: Inventory, layout: Layout): DialectScope {
  if (layout.distribution === "k3s") return { inventory, scope: { defaults: k3sRoleDefaults } };
  const scope = { defaults: { ...roleDefaults(), ...layout.defaults } };
  const groups = layout.distribution === "kubernetes" ? runTimeGroups(inventory, layout) : {};
  return { inventory: Object.keys(groups).length > 0 ? inventory.withGroups(groups) : inventory, scope };
}

/** As Kubespray does, this maps old names to new and never back, so that a stale `group_vars/kube-node` stays dead. */
function runTimeGroups(inventory: Inventory, layout: Layout): Record<string, readonly string[]> {
  const hostsIn = (group: string): readonly string[] => inventory.groups.get(group) ?? [];
  const wanted: Record<string, readonly string[]> = {};
  for (const [group, olderName] of Object.entries(kubesprayGroups)) wanted[group] = hostsIn(olderName);
  const others = ["k8s-cluster", "calico_rr", "calico-rr"].flatMap(hostsIn);
  wanted.k8s_cluster = union(layout.controlPlane, layout.workers, others);

  const additions = Object.entries(wanted).map(([group, hosts]) => {
    const present = new Set(hostsIn(group));
    return [group, hosts.filter((host) => !present.has(host))] as const;
  });
  return Object.fromEntries(additions.filter(([, hosts]) => hosts.length > 0));
}

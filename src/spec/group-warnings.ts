import { distance } from "fastest-levenshtein";
import type { Problem } from "../errors.ts";
import type { Inventory } from "../inventory/types.ts";
import { kubesprayGroups } from "./dialects/detect.ts";
import type { Layout } from "./dialects/layout.ts";
import { listHosts } from "./findings.ts";
import { audiencesOf } from "./topology.ts";

/** The slips with Kubespray's groups that would leave hosts or settings out of the cluster in silence. */
export function groupWarnings(layout: Layout, inventory: Inventory): Problem[] {
  if (layout.dialect !== "kubespray") return [];
  const inCluster = new Set(audiencesOf(layout).all);
  const misspelt = misspeltGroups(inventory, inCluster);
  if (layout.distribution === "etcd") return misspelt;
  return [...misspelt, ...nodesWithNoRole(layout, inventory), ...unreadGroupVars(inventory)];
}

function misspeltGroups(inventory: Inventory, inCluster: ReadonlySet<string>): Problem[] {
  const known = ["etcd_clients", ...Object.entries(kubesprayGroups).flat()];
  return [...inventory.groups.keys()].sort().flatMap((group): Problem[] => {
    const meant = known.includes(group) ? undefined : known.find((name) => distance(name, group) <= 2);
    if (meant === undefined || inventory.groups.get(group)?.every((host) => inCluster.has(host))) return [];
    return [
      { code: "setting-misspelt", cause: `the group ${group} gives its hosts no role`, fix: `did you mean ${meant}?` },
    ];
  });
}

/** Kubespray joins every host of `k8s_cluster`, whether or not it is in `kube_node`. */
function nodesWithNoRole(layout: Layout, inventory: Inventory): Problem[] {
  const explained = new Set([...audiencesOf(layout).nodes, ...(inventory.groups.get("calico_rr") ?? [])]);
  const left = (inventory.groups.get("k8s_cluster") ?? []).filter((host) => !explained.has(host)).sort();
  if (left.length === 0) return [];
  return [
    {
      code: "setting-ignored",
      cause: `k8s_cluster alone makes no node of ${listHosts(left)}`,
      fix: "put each node in kube_node or kube_control_plane",
    },
  ];
}

/** When Kubespray renamed its groups, many inventories kept their variables under the old names. */
function unreadGroupVars(inventory: Inventory): Problem[] {
  return Object.entries(kubesprayGroups).flatMap(([group, olderName]): Problem[] => {
    const file = inventory.groups.has(olderName) ? undefined : inventory.groupVarsPath(olderName);
    if (file === undefined) return [];
    return [
      {
        code: "setting-ignored",
        at: { file },
        cause: `these variables are not read, since the inventory has no group ${olderName}`,
        fix: `move them to group_vars/${group}, or delete them`,
      },
    ];
  });
}

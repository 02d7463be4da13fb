import { isDeepStrictEqual } from "node:util";
import { KubekeelError } from "../../errors.ts";
import type { Inventory } from "../../inventory/types.ts";
import { general } from "../settings/general.ts";
import type { ValueOf } from "../settings/index.ts";
import { Clues } from "./clues.ts";
import { ansibleRoleK3s, k3sAnsible, k3sLayout, masterAndNode, namesK3sRelease } from "./k3s.ts";
import type { Layout } from "./layout.ts";

/** Kubespray's groups, each with its older name. */
export const kubesprayGroups = {
  kube_control_plane: "kube-master",
  kube_node: "kube-node",
  calico_rr: "calico-rr",
  k8s_cluster: "k8s-cluster",
} as const;

/** Throws where the inventory fits no dialect, or two. */
export function detectLayout(inventory: Inventory): Layout {
  if (inventory.hosts.length === 0) {
    throw new KubekeelError({
      code: "inventory-not-found",
      cause: "the inventory holds no hosts",
      fix: "check that -i names the right file",
    });
  }
  const clues = new Clues(inventory);
  const declared = declaredLayout(clues);
  if (declared) return declared;

  const byGroups = [kubespray, k3sAnsible, masterAndNode, openshift].flatMap((dialect) => dialect(clues) ?? []);
  if (byGroups.length > 1) {
    throw clues.unknown(`the groups fit both ${byGroups.map(({ dialect }) => dialect).join(" and ")}`);
  }
  return byGroups[0] ?? ansibleRoleK3s(clues) ?? etcdAlone(clues);
}

function declaredLayout(clues: Clues): Layout | undefined {
  const [first, ...others] = clues.read("kubekeel_groups", general.kubekeel_groups).values();
  if (!first) return undefined;
  const rival = others.find(({ value }) => !isDeepStrictEqual(value, first.value));
  if (rival) throw clues.unknown("kubekeel_groups differs between hosts", rival.origin);

  const roles = first.value as NonNullable<ValueOf<"kubekeel_groups">>;
  const named = Object.values(roles).flat();
  const missing = named.find((group) => !clues.hasGroup(group));
  if (missing !== undefined) {
    throw clues.unknown(`kubekeel_groups names ${JSON.stringify(missing)}, which is no group`, first.origin);
  }
  if (clues.hostsIn(...named).length === 0) throw clues.unknown("kubekeel_groups gives no host a role", first.origin);

  const { etcd = [], control_plane = [], worker = [], etcd_clients = [] } = roles;
  if (clues.hostsIn(...control_plane, ...worker).length > 0 && namesK3sRelease(clues)) {
    const [servers, members] = [clues.hostsIn(...control_plane), clues.hostsIn(...etcd)];
    // Servers that are their own members are what k3s does by itself.
    const apart = members.join() === servers.join() ? [] : members;
    const layout = k3sLayout("kubekeel_groups", clues, servers, clues.hostsIn(...worker), apart);
    return { ...layout, etcdClients: clues.hostsIn(...etcd_clients) };
  }
  return {
    dialect: "kubekeel_groups",
    distribution: clues.hostsIn(...control_plane, ...worker).length > 0 ? "kubernetes" : "etcd",
    members: clues.hostsIn(...etcd),
    controlPlane: clues.hostsIn(...control_plane),
    workers: clues.hostsIn(...worker),
    etcdClients: clues.hostsIn(...etcd_clients),
    defaults: {},
  };
}

function kubespray(clues: Clues): Layout | undefined {
  const controlPlaneGroups = ["kube_control_plane", kubesprayGroups.kube_control_plane];
  const controlPlane = clues.hostsIn(...controlPlaneGroups);
  const workers = clues.hostsIn("kube_node", kubesprayGroups.kube_node);
  // Other tools have a `kube_node` too, beside a control plane of another name.
  if (!clues.hasGroup(...controlPlaneGroups) || controlPlane.length + workers.length === 0) return undefined;
  return { ...etcdLayout(clues), distribution: "kubernetes", controlPlane, workers };
}

function openshift(clues: Clues): Layout | undefined {
  if (!clues.hasGroup("OSEv3")) return undefined;
  return {
    ...etcdLayout(clues),
    dialect: "openshift-ansible",
    members: clues.hostsIn("etcd", "new_etcd"),
    defaults: {
      etcd_heartbeat_interval: 500,
      etcd_election_timeout: 2500,
      etcd_quota_backend_bytes: 8_589_934_592,
      certificates_duration: 1825,
    },
  };
}

const suggestsNodes =
  /(^|[_-])(masters?|control_?-?planes?|controllers?|workers?|nodes?|minions?|agents?)($|[_-])|^(k[38]s|kube)/i;

function etcdAlone(clues: Clues): Layout {
  const layout = etcdLayout(clues);
  if (layout.members.length === 0) throw clues.unknown("the groups are those of no known dialect");

  // Building etcd alone from an inventory that means more would be a guess.
  const unexplained = clues.filledGroups().filter((group) => suggestsNodes.test(group) && !group.includes("etcd"));
  if (unexplained.length > 0) {
    throw clues.unknown(`beside etcd, the groups ${unexplained.join(", ")} fit no known dialect`);
  }
  return layout;
}

function etcdLayout(clues: Clues): Layout {
  return {
    dialect: "kubespray",
    distribution: "etcd",
    members: clues.hostsIn("etcd"),
    controlPlane: [],
    workers: [],
    etcdClients: clues.hostsIn("etcd_clients"),
    defaults: {},
  };
}

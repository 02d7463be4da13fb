import { KubekeelError, type Problem } from "../../errors.ts";
import type { Variables } from "../../inventory/types.ts";
import { text } from "../kinds.ts";
import { words } from "../unhonoured/usual.ts";
import type { Clues } from "./clues.ts";
import { type DialectName, type Layout, union } from "./layout.ts";

/** What the dialects' roles define, and so what an inventory's templates may name. */
export const k3sRoleDefaults: Variables = {
  server_group: "server",
  agent_group: "agent",
  api_port: 6443,
  k3s_https_port: 6443,
  k3s_server_location: "/var/lib/rancher/k3s",
  k3s_install_dir: "/usr/local/bin",
  systemd_dir: "/etc/systemd/system",
};

export function k3sAnsible(clues: Clues): Layout | undefined {
  const groupNamedBy = (variable: string, usual: string): string => {
    const [reading] = clues.read(variable, { kind: text }).values();
    return String(reading?.value ?? usual);
  };
  const serverGroup = groupNamedBy("server_group", "server");
  const agentGroup = groupNamedBy("agent_group", "agent");
  // Any inventory may have a group called `server`.
  const isK3s = clues.hasGroup(agentGroup, "k3s_cluster") || clues.isSet("k3s_version");
  const servers = clues.hostsIn(serverGroup);
  return isK3s && servers.length > 0 ? k3sLayout("k3s-ansible", clues, servers, clues.hostsIn(agentGroup)) : undefined;
}

/** techno-tim's playbook is a fork of the k3s-ansible of 2020, and has its groups. */
export function masterAndNode(clues: Clues): Layout | undefined {
  const servers = clues.hostsIn("master");
  if (!clues.hasGroup("k3s_cluster") || servers.length === 0) return undefined;
  const dialect = clues.isSet("apiserver_endpoint", "k3s_token") ? "techno-tim" : "k3s-ansible (2020)";
  return k3sLayout(dialect, clues, servers, clues.hostsIn("node"));
}

const roleVariables = words(`k3s_control_node k3s_primary_control_node k3s_release_version k3s_etcd_datastore k3s_server
  k3s_agent k3s_registration_address k3s_control_node_address k3s_control_token`);

export function ansibleRoleK3s(clues: Clues): Layout | undefined {
  if (!clues.isSet(...roleVariables)) return undefined;
  const marked = clues.hostsWith("k3s_control_node", true);
  const hosts = playedHosts(clues, marked);
  if (hosts.length > 1 && clues.hostsWith("k3s_build_cluster", false).length > 0) {
    throw new KubekeelError({
      code: "dialect-unknown",
      cause: "k3s_build_cluster is false, so each host is a cluster of its own",
      fix: "give each an inventory of its own",
    });
  }

  const servers = marked.length > 0 ? marked : hosts.slice(0, 1);
  const agents = union(hosts).filter((host) => !servers.includes(host));
  const layout = k3sLayout("ansible-role-k3s", clues, servers, agents);
  if (marked.length > 0 || agents.length === 0) return layout;
  const doubt: Problem = {
    code: "topology-invalid",
    host: servers[0],
    cause: "no host has k3s_control_node, so this one is the server only because it is listed first",
    fix: "set k3s_control_node: true on each server, so that reordering the inventory changes nothing",
  };
  return { ...layout, doubt };
}

/** In the inventory's order. The role runs on whatever group a playbook names, and no playbook is at hand. */
function playedHosts(clues: Clues, servers: readonly string[]): readonly string[] {
  const usual = clues.listedIn("k3s_cluster", "k3s_nodes");
  if (usual.length > 0) return usual;

  // A host that only holds the datastore is no agent.
  const members = new Set(clues.hostsIn("etcd").filter((host) => !servers.includes(host)));
  const candidates = clues.filledGroups().filter((group) => {
    const hosts = clues.hostsIn(group).filter((host) => !members.has(host));
    return hosts.length > servers.length && servers.every((server) => hosts.includes(server));
  });
  if (new Set(candidates.map((group) => clues.hostsIn(group).join())).size > 1) {
    throw clues.unknown(`any of the groups ${candidates.join(", ")} could be the k3s cluster`);
  }
  const hosts = candidates.length > 0 ? clues.listedIn(...candidates) : clues.inventory.hosts;
  return hosts.filter((host) => !members.has(host));
}

/** Whether an inventory that names its own groups is one of k3s. */
export function namesK3sRelease(clues: Clues): boolean {
  const { hosts } = clues.inventory;
  return ["k3s_version", "k3s_release_version"].some(
    (variable) =>
      clues.mentions(/^"(?!false"|")/i, hosts, [variable]) &&
      !clues.mentions(new RegExp(`\\b${variable}\\b`), hosts, ["kubekeel_ignore"]),
  );
}

const serverOptions = words(`extra_server_args server_config_yaml k3s_server extra_service_envs extra_install_envs
  k3s_service_env_vars`);

/** `etcd` has the hosts that the inventory gives to etcd. The builder refuses what contradicts this reading. */
export function k3sLayout(
  dialect: DialectName,
  clues: Clues,
  servers: readonly string[],
  agents: readonly string[],
  etcd: readonly string[] = clues.hostsIn("etcd"),
): Layout {
  const isOn = (variable: string): boolean => clues.hostsWith(variable, true).length > 0;
  const storesOutside =
    isOn("use_external_database") ||
    clues.mentions(/datastore.endpoint/i, servers, serverOptions) ||
    clues.mentions(/:\/\/|\{\{/, servers, ["k3s_datastore_endpoint"]);
  const asksToEmbed = isOn("k3s_etcd_datastore") || clues.mentions(/cluster.init(?!\W+false)/i, servers, serverOptions);
  // A group that only lists the servers again may well describe the embedded members.
  const ownEtcd = etcd.length > 0 && !(asksToEmbed && etcd.join() === servers.join());
  const embedsEtcd = !storesOutside && (servers.length > 1 || asksToEmbed);
  return {
    dialect,
    distribution: "k3s",
    members: ownEtcd ? etcd : embedsEtcd ? servers : [],
    ownEtcd,
    controlPlane: servers,
    // A server runs pods too, with no second unit.
    workers: agents.filter((host) => !servers.includes(host)),
    etcdClients: ownEtcd ? clues.hostsIn("etcd_clients") : [],
    defaults: {},
  };
}

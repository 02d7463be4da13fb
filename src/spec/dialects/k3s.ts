import { KubekeelError, type Problem } from "../../errors.ts";
import { text } from "../kinds.ts";
import type { Clues } from "./clues.ts";
import { type DialectName, type Layout, union } from "./layout.ts";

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

const roleVariables = ["k3s_control_node", "k3s_release_version", "k3s_etcd_datastore", "k3s_registration_address"];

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

  const candidates = clues.filledGroups().filter((group) => {
    const hosts = clues.hostsIn(group);
    return hosts.length > servers.length && servers.every((server) => hosts.includes(server));
  });
  if (new Set(candidates.map((group) => clues.hostsIn(group).join())).size > 1) {
    throw clues.unknown(`any of the groups ${candidates.join(", ")} could be the k3s cluster`);
  }
  return candidates.length > 0 ? clues.listedIn(...candidates) : clues.inventory.hosts;
}

function k3sLayout(dialect: DialectName, clues: Clues, servers: readonly string[], agents: readonly string[]): Layout {
  const isOn = (variable: string): boolean => clues.hostsWith(variable, true).length > 0;
  const storesOutside =
    isOn("use_external_database") ||
    clues.mentions("datastore-endpoint", servers, ["extra_server_args", "server_config_yaml", "k3s_server"]);
  const embedsEtcd = !storesOutside && (servers.length > 1 || isOn("k3s_etcd_datastore"));
  return {
    dialect,
    distribution: "k3s",
    members: embedsEtcd ? servers : clues.hostsIn("etcd"),
    controlPlane: servers,
    workers: agents,
    etcdClients: [],
    defaults: {},
  };
}

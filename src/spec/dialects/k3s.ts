import { KubekeelError } from "../../errors.ts";
import { boolean, text } from "../kinds.ts";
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

export function ansibleRoleK3s(clues: Clues): Layout | undefined {
  const marks = clues.read("k3s_control_node", { kind: boolean });
  const marked = [...marks].filter(([, { value }]) => value).map(([host]) => host);
  if (marked.length === 0 && !clues.isSet("k3s_control_node", "k3s_release_version")) return undefined;

  const hosts = playedHosts(clues, marked);
  if (marked.length === 0 && hosts.length > 1) {
    throw new KubekeelError({
      code: "dialect-unknown",
      cause: "no host has k3s_control_node, and kubekeel gives the inventory's order no meaning",
      fix: "set k3s_control_node: true on each server, or name the roles' groups in kubekeel_groups",
    });
  }
  const servers = marked.length > 0 ? marked : hosts;
  const agents = hosts.filter((host) => !servers.includes(host));
  return k3sLayout("ansible-role-k3s", clues, servers, agents);
}

/** The role runs on whatever group a playbook names, and no playbook is at hand. */
function playedHosts(clues: Clues, servers: readonly string[]): string[] {
  const usual = clues.hostsIn("k3s_cluster", "k3s_nodes");
  if (usual.length > 0) return usual;

  const candidates = clues.filledGroups().filter((group) => {
    const hosts = clues.hostsIn(group);
    return hosts.length > servers.length && servers.every((server) => hosts.includes(server));
  });
  if (new Set(candidates.map((group) => clues.hostsIn(group).join())).size > 1) {
    throw clues.unknown(`any of the groups ${candidates.join(", ")} could be the k3s cluster`);
  }
  return candidates.length > 0 ? clues.hostsIn(...candidates) : union(clues.inventory.hosts);
}

function k3sLayout(dialect: DialectName, clues: Clues, servers: readonly string[], agents: readonly string[]): Layout {
  const isOn = (variable: string): boolean =>
    [...clues.read(variable, { kind: boolean }).values()].some(({ value }) => value);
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

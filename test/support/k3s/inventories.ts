import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import type { Variables } from "../../../src/inventory/types.ts";
import type { Options } from "../cluster.ts";
import { type K3sLab, nodeConfig, serverConfig } from "./lab.ts";

export interface Shape {
  readonly servers: readonly string[];
  readonly agents: readonly string[];
  /** The members of an etcd for kubekeel to build. */
  readonly etcd?: readonly string[];
}

export const fullShape = { servers: ["node1", "node2", "node3"], agents: ["node4", "node5"] };
export const everyNode = [...fullShape.servers, ...fullShape.agents];
export const clusterPassword = "a-password-for-the-tests";

/** Nothing answers there, as at a virtual IP that a pod is yet to bring up. */
export const silentAddress = "10.77.0.250";

type Hosts = (names: readonly string[], variables?: Variables) => Variables;

function asFlags(config: Variables): string {
  return Object.entries(config)
    .flatMap(([name, values]) => [values].flat().map((value) => `'--${name}=${value}'`))
    .join(" ");
}

/** Each as its project's own sample has it. */
const dialects = {
  "k3s-ansible": ({ servers, agents }: Shape, hosts: Hosts, release: string) => ({
    children: { server: { hosts: hosts(servers) }, agent: { hosts: hosts(agents) } },
    vars: {
      k3s_version: release,
      token: clusterPassword,
      api_endpoint: "{{ hostvars[groups['server'][0]]['ansible_host'] | default(groups['server'][0]) }}",
      server_config_yaml: stringify(serverConfig),
      agent_config_yaml: stringify(nodeConfig),
    },
  }),

  // It names no token, and a channel in the place of a release.
  "ansible-role-k3s": ({ servers, agents }: Shape, hosts: Hosts) => ({
    hosts: {
      ...hosts(servers, { k3s_control_node: true, k3s_server: serverConfig }),
      ...hosts(servers.slice(-1), { k3s_control_node: true, k3s_server: serverConfig, k3s_primary_control_node: true }),
      ...hosts(agents, { k3s_agent: nodeConfig }),
    },
    vars: { k3s_release_version: "stable" },
  }),

  "techno-tim": ({ servers, agents }: Shape, hosts: Hosts, release: string) => ({
    children: { master: { hosts: hosts(servers) }, node: { hosts: hosts(agents) } },
    vars: {
      k3s_version: release,
      k3s_token: clusterPassword,
      apiserver_endpoint: silentAddress,
      k3s_node_ip: "{{ ansible_facts['eth0']['ipv4']['address'] }}",
      extra_server_args: `--node-ip={{ k3s_node_ip }} --tls-san {{ apiserver_endpoint }} ${asFlags(serverConfig)}`,
      extra_agent_args: `--node-ip={{ k3s_node_ip }} ${asFlags(nodeConfig)}`,
    },
  }),
};

export type Dialect = keyof typeof dialects;

/** A new inventory of the lab's oldest release. */
export async function k3sInventory(
  lab: K3sLab,
  dialect: Dialect,
  shape: Shape = fullShape,
  variables: Variables = {},
): Promise<Options> {
  const hosts: Hosts = (names, own) =>
    Object.fromEntries(names.map((name) => [name, { ansible_host: lab.host(name).address, ...own }]));
  const cluster = dialects[dialect](shape, hosts, lab.releases[0]);
  const ofEtcd = { etcd_version: lab.settings.etcd_version, etcd_heartbeat_interval: 100, etcd_election_timeout: 1500 };
  const groups = {
    all: { vars: { ...lab.connection, ...(shape.etcd && ofEtcd) } },
    // The hosts have no route to a registry.
    k3s_cluster: { ...cluster, vars: { ...cluster.vars, k3s_airgap: true, ...variables } },
    ...(shape.etcd && { etcd: { hosts: hosts(shape.etcd) } }),
  };
  const inventory = await mkdtemp(join(lab.scratch, "inventory-"));
  const text = stringify(groups, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false });
  await writeFile(join(inventory, "hosts.yml"), text);
  return { inventory, mirror: lab.mirror, cacheDir: join(lab.scratch, "cache"), env: process.env };
}

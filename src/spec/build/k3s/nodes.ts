import type { Value, Variables } from "../../../inventory/types.ts";
import { isDnsName } from "../../addresses.ts";
import type { HostSpec, Strings } from "../../cluster.ts";
import { union } from "../../dialects/layout.ts";
import { listHosts } from "../../findings.ts";
import { isWithin, path, taint } from "../../formats.ts";
import type { K3sNodeSpec, K3sSpec } from "../../k3s.ts";
import { isMap, Mismatch } from "../../kinds.ts";
import type { SettingsReader } from "../../reader.ts";
import { namesIn, settings } from "../../settings/index.ts";
import { k3sService } from "../../settings/k3s.ts";
import type { Context } from "../context.ts";
import { present } from "../fold.ts";
import { isDialable, loginNames } from "./endpoint.ts";
import { type Asked, isAdopting, itemsOf, serviceOf } from "./inherited.ts";
import { keptByInstaller, type NodeOptions } from "./options.ts";

const usualDataDir = "/var/lib/rancher/k3s";
const usualRegistries = "/etc/rancher/k3s/registries.yaml";

/** These follow from the cluster's state, or say where the file itself goes. */
const ownedKeys = /^(cluster-init|server|(agent-)?token(-file)?|datastore-.*|config)$/;

/** As k3s chooses it: `node-ip`, else the address of `flannel-iface`. Null while that cannot be told. */
export function askedAddress(node: NodeOptions, facts: Variables | undefined): string | null | undefined {
  const [given] = node.list("node-ip");
  const device = node.text("flannel-iface");
  if (given !== undefined || device === undefined) return given ?? (node.isKnown ? undefined : null);

  const described = facts?.[`ansible_${device.replace(/[-:]/g, "_")}`];
  const address = isMap(described) && isMap(described.ipv4) ? described.ipv4.address : undefined;
  if (typeof address === "string") return address;
  if (facts) {
    const cause = `flannel-iface is ${device}, and the host has no such interface with an IPv4 address`;
    node.refuse(["flannel-iface"], { code: "address-not-local", cause, fix: "name one that `ip address` shows there" });
  }
  return null;
}

export function installDirOf(read: SettingsReader, host: string): string {
  const { INSTALL_K3S_BIN_DIR: given, ...others } = read.get("extra_install_envs", host) ?? {};
  // The script's own switches only turn off what kubekeel does not do.
  for (const name of Object.keys(others).filter((each) => !keptByInstaller.test(each) && !/_SKIP_|_WARN$/.test(each))) {
    const cause = `${name} in extra_install_envs has no effect, since kubekeel runs no install script`;
    read.warn(["extra_install_envs"], { host, cause, fix: "remove it" });
  }
  try {
    return read.get("k3s_install_dir", host) ?? (given ? path.parse(given) : read.get("bin_dir", host));
  } catch (error) {
    if (!(error instanceof Mismatch)) throw error;
    const cause = `INSTALL_K3S_BIN_DIR in extra_install_envs is not ${error.expected}`;
    read.refuse(["extra_install_envs"], { code: "setting-invalid", host, cause, fix: "correct it" });
    return read.get("bin_dir", host);
  }
}

export function buildNodes(
  context: Context,
  nodes: readonly NodeOptions[],
  hosts: ReadonlyMap<string, HostSpec>,
  endpoint: Pick<K3sSpec, "httpsPort" | "registration">,
): K3sNodeSpec[] {
  const { read } = context;
  const primary = findPrimary(read, nodes);
  const holders = new Map<string, string>();
  const adopting = isAdopting(read);

  return nodes.map((node) => {
    const { host, role } = node;
    const { address = "", accessAddress = "", binDir = "" } = hosts.get(host) ?? {};
    const name = nodeName(context, node);
    const holder = holders.get(name) ?? host;
    holders.set(name, holder);
    if (name && holder !== host) {
      const cause = `the node name ${name} is also that of ${holder}`;
      node.refuse(["node-name"], {
        code: "host-duplicate",
        cause,
        fix: "give each host its own hostname or node-name",
      });
    }

    const dataDir = node.text("data-dir") ?? usualDataDir;
    const configFile = node.text("config") ?? "/etc/rancher/k3s/config.yaml";
    for (const other of [binDir, configFile].filter((each) => isWithin(each, dataDir))) {
      const cause = `data-dir (${dataDir}) holds ${other}, and is moved aside or deleted whole`;
      node.refuse(["data-dir"], { cause, fix: "give it a directory of its own" });
    }

    const bound = node.text("bind-address") ?? address;
    if (role === "server" && address && ![address, "0.0.0.0", "::"].includes(bound)) {
      const cause = `bind-address is ${bound}, and the server is reached at its node's address, ${address}`;
      node.refuse(["bind-address"], { cause, fix: "remove it, or make node-ip the same" });
    }

    // Each server gets its own names, and not those of whichever one `api_endpoint` picks, so that order does not matter.
    const ownNames = [...loginNames(read, host), accessAddress].filter((each) => each !== name && each !== address);
    const fixed = [endpoint.registration?.address ?? ""].filter(
      (each) => !adopting || node.list("tls-san").includes(each),
    );
    const names = [...ownNames, ...fixed, read.get("kubekeel_vip") ?? ""].filter(isDialable);
    const ofServer = { "https-listen-port": endpoint.httpsPort, "tls-san": union(names, node.list("tls-san")) };
    const config = present({
      ...Object.fromEntries(Object.entries(node.all).filter(([key]) => !ownedKeys.test(key))),
      ...(role === "server" ? ofServer : {}),
      "node-name": name,
      "node-ip": node.get("node-ip") ?? address,
      "data-dir": dataDir,
    });
    return {
      host,
      name,
      role,
      primary: host === primary,
      address,
      config: Object.fromEntries(Object.entries(config).sort(([a], [b]) => (a < b ? -1 : 1))),
      ...serviceOf(askedOf(read, node, hosts.get(host)), node.inherited, adopting),
      labels: labelsOf(node),
      taints: askedItems(node, "node-taint").map((each) => taint.parse(each)),
      installDir: binDir,
      dataDir,
      configFile,
      unit: node.inherited?.unit ?? (role === "server" ? "k3s" : "k3s-agent"),
    };
  });
}

export function askedOf(read: SettingsReader, node: NodeOptions, host: HostSpec | undefined): Asked {
  return {
    options: node.asked,
    environment: { ...host?.proxyEnvironment, ...node.environment },
    unitSettings: unitSettingsOf(read, node.host),
    registries: registriesOf(read, node),
  };
}

/** Labels and taints that were inherited are not kept up: someone may have taken them off the Node on purpose. */
function askedItems({ asked }: NodeOptions, key: string): readonly string[] {
  return itemsOf(asked[key] ?? []).map(String);
}

/** The marked server, or else the only one that the user's options would have found the cluster. */
function findPrimary(read: SettingsReader, nodes: readonly NodeOptions[]): string | undefined {
  const marked = nodes.filter(({ host }) => read.get("k3s_primary_control_node", host));
  for (const { host } of marked.filter(({ role }) => role === "agent")) {
    const cause = "k3s_primary_control_node is true for an agent";
    read.refuse(["k3s_primary_control_node"], { host, cause, fix: "set it for one of the servers, or for none" });
  }
  const servers = marked.filter(({ role }) => role === "server").map(({ host }) => host);
  if (servers.length > 1) {
    const cause = `k3s_primary_control_node is true for ${listHosts(servers)}`;
    read.refuse(["k3s_primary_control_node"], { host: servers[1], cause, fix: "set it for one server, or for none" });
  }
  const founders = nodes.filter((node) => node.get("cluster-init") === true);
  return servers[0] ?? (founders.length === 1 ? founders[0]?.host : undefined);
}

/** Empty until the host has told its name. */
function nodeName({ facts }: Context, node: NodeOptions): string {
  const own = facts.get(node.host);
  const name = node.text("node-name") ?? String(own?.ansible_nodename ?? own?.ansible_hostname ?? "").toLowerCase();
  if (own && !isDnsName(name)) {
    const cause = `the machine's name ${JSON.stringify(name)} cannot be a node's`;
    node.refuse([], { code: "setting-invalid", cause, fix: "change its hostname, or give it a node-name" });
  }
  return name;
}

const reservedLabel = /^([^/]+\.)?(kubernetes|k8s)\.io\//;
const kubeletsLabel = new RegExp(
  `^(${[
    "([^/]+\\.)?(kubelet|node)\\.kubernetes\\.io/.*",
    "(beta\\.)?kubernetes\\.io/(arch|os)|kubernetes\\.io/hostname|beta\\.kubernetes\\.io/instance-type",
    "(topology|failure-domain\\.beta)\\.kubernetes\\.io/(zone|region)",
  ].join("|")})$`,
);

function labelsOf(node: NodeOptions): Strings {
  const labels: Strings = Object.fromEntries(askedItems(node, "node-label").map((label) => label.split("=")));
  for (const key of Object.keys(labels).filter((each) => reservedLabel.test(each) && !kubeletsLabel.test(each))) {
    node.refuse(["node-label"], {
      code: "setting-invalid",
      cause: `a kubelet may not give itself the label ${key}, and would not start`,
      fix: "remove it from node-label, and set it with `kubectl label`",
    });
  }
  return labels;
}

function unitSettingsOf(read: SettingsReader, host: string): K3sNodeSpec["unitSettings"] {
  return namesIn(k3sService).flatMap((name) => {
    const [section, key = ""] = (settings[name].sets ?? "").split(".");
    const values = [(read.get(name, host) as Value | undefined) ?? []].flat();
    return values.map((value) => ({ section: section as "Unit" | "Service", key, value: String(value) }));
  });
}

function registriesOf(read: SettingsReader, node: NodeOptions): Variables | undefined {
  const { host } = node;
  const registries = read.get(read.get("custom_registries", host) ? "custom_registries_yaml" : "k3s_registries", host);
  const file = node.text("private-registry") ?? usualRegistries;
  if (registries && file !== usualRegistries) {
    const cause = `private-registry has k3s read ${file}, and the inventory's registries go to ${usualRegistries}`;
    node.refuse(["private-registry"], { cause, fix: "keep one of the two" });
  }
  return registries;
}

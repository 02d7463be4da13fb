import { isK3sChannel, k3sRepository, k3sUpdateServer, parseK3sRelease } from "../../artifacts/k3s.ts";
import type { Value } from "../../inventory/types.ts";
import { port } from "../addresses.ts";
import { path, url } from "../formats.ts";
import { commandLine, configuration, environment, registries } from "../k3s-options/kinds.ts";
import { options } from "../k3s-options/table.ts";
import { boolean, isList, type Kind, kind, listOf, Mismatch, matching, orEmpty, text } from "../kinds.ts";
import { rows } from "./setting.ts";

/** Text that has not been parsed yet, or cannot be, may hold a secret wherever one of these words stands. */
const credential = /token|password|secret(?!s-encryption)|access.key|auth\b|datastore.endpoint|[" ]-t[ =]/i;

/** ansible-role-k3s leaves a setting unset with `false`. */
function orFalse<T>(inner: Kind<T>): Kind<T | undefined> {
  const isUnset = (value: Value): boolean => value === false || /^(false)?$/i.test(String(value));
  return { label: inner.label, parse: (value) => (isUnset(value) ? undefined : inner.parse(value)) };
}

/** A variable that stands for one option. */
function option(key: string, doc: string) {
  const known = options.get(key);
  if (!known) throw new Error(`k3s has no option ${key}`);
  const usedBy = known.serverOnly ? "control-plane" : "nodes";
  return { kind: known.kind === boolean ? boolean : orFalse(known.kind), sets: key, usedBy, doc } as const;
}

/** A switch that gives an option one value. */
function switchFor(setting: `${string}=${string}`, doc: string) {
  return { kind: boolean, sets: setting, usedBy: "control-plane", doc } as const;
}

const releaseLabel = "a release such as v1.34.3+k3s1, or a channel such as stable or v1.34";
const release = kind(releaseLabel, (value) => {
  const written = text.parse(value).toLowerCase();
  if (/^v?\d+\.\d+\.\d+$/.test(written)) {
    throw new Mismatch(value, releaseLabel, { fix: "add k3s's own number, such as +k3s1" });
  }
  return parseK3sRelease(written) || isK3sChannel(written) ? written : undefined;
});

const site = kind(url.label, (value) => `${url.parse(value).replace(/\/+$/, "")}/`);
// The repository has moved, and its old address only leads to the new one.
const repository = kind(url.label, (value) =>
  site.parse(value).replace("//github.com/rancher/", "//github.com/k3s-io/"),
);

export const k3sCluster = rows(
  { scope: "cluster", usedBy: "all" },
  {
    k3s_version: {
      kind: orFalse(release),
      aliases: ["k3s_release_version"],
      usedBy: "nodes",
      unset: "the channel `stable`",
      doc: "A channel is looked up once, and the cluster keeps that release.",
    },
    cluster_context: {
      kind: matching("a name of letters, digits and ._-", /^[A-Za-z0-9][\w.-]{0,252}$/),
      doc: "The cluster's name, where `cluster_name` is unset.",
    },
    api_endpoint: {
      kind: orFalse(text),
      aliases: ["apiserver_endpoint", "k3s_registration_address", "k3s_control_node_address", "master_ip"],
      unset: "any healthy server",
      doc: "A fixed name or address to join through. One of a server means any server.",
    },
    api_port: {
      kind: port,
      aliases: ["apiserver_port"],
      unset: "`https-listen-port`",
      doc: "The port of `api_endpoint`. Without a fixed address, the servers listen on it.",
    },
    k3s_etcd_datastore: {
      kind: boolean,
      unset: "true with several servers",
      doc: "Uses embedded etcd.",
    },
    use_external_database: { kind: boolean, doc: "Insists on `datastore-endpoint`, or on the group `etcd`." },
    extra_manifests: { kind: listOf(text), doc: "Files on this machine, for the servers to apply." },
    k3s_server_manifests_templates: { kind: listOf(text), doc: "The same, as Jinja templates." },
    k3s_airgap: { kind: boolean, doc: "Gives every node the release's images." },
    airgap_dir: { kind: orEmpty(text), doc: "The same, from a directory on this machine that also has the program." },
  },
);

/** Here `sets` is the upstream prefix that the setting replaces. */
export const k3sDownloads = rows(
  { scope: "cluster", usedBy: "all" },
  {
    k3s_github_url: { kind: repository, sets: `${k3sRepository}/`, doc: "Stands in for k3s's repository." },
    k3s_api_url: { kind: site, sets: `${k3sUpdateServer}/`, doc: "Stands in for the server of channels." },
  },
);

const onServers = { usedBy: "control-plane", secret: credential } as const;

export const k3sNodes = rows(
  { scope: "host", usedBy: "nodes" },
  {
    k3s_control_node: { kind: boolean, doc: "Marks a server, for ansible-role-k3s." },
    k3s_primary_control_node: { kind: boolean, unset: "the first by name", doc: "The server that founds the cluster." },
    k3s_server: { kind: configuration, ...onServers, doc: "A server's options." },
    server_config_yaml: { kind: configuration, ...onServers, doc: "The same." },
    extra_server_args: { kind: commandLine, ...onServers, doc: "The same. Flags win, or add to a list." },
    k3s_agent: { kind: configuration, secret: credential, doc: "Options of agents and servers, over `k3s_server`." },
    agent_config_yaml: { kind: configuration, secret: credential, doc: "An agent's options." },
    extra_agent_args: { kind: commandLine, secret: credential, doc: "The same. Flags win, or add to a list." },
    k3s_registries: {
      kind: registries,
      aliases: ["registries_config_yaml"],
      secret: credential,
      doc: "The content of `registries.yaml`.",
    },
    custom_registries: { kind: boolean, doc: "Puts `custom_registries_yaml` in its place." },
    custom_registries_yaml: { kind: registries, secret: credential, doc: "That content, in techno-tim's inventories." },
    k3s_install_dir: { kind: path, unset: "`bin_dir`", doc: "Where the program and its links go." },
    k3s_service_env_vars: { kind: environment, secret: credential, doc: "The service's environment." },
    extra_service_envs: { kind: environment, secret: credential, doc: "The same." },
    proxy_env: { kind: environment, secret: credential, doc: "The same." },
    extra_install_envs: {
      kind: environment,
      secret: credential,
      doc: "Of these, `K3S_*`, `CONTAINERD_*` and proxies go to the service, and `INSTALL_K3S_BIN_DIR` counts.",
    },
  },
);

const unitNames = listOf(matching("a unit's name", /^[\w@:.\\-]+\.[a-z]+$/));
const commands = kind<readonly string[]>("a list of commands", (value) => {
  // The role's default is an empty map.
  const lines = isList(value) || typeof value === "string" ? [value].flat() : listOf(text).parse(value);
  const written = lines.map((line) => text.parse(line)).filter(Boolean);
  return written.some((line) => line.endsWith("\\")) ? undefined : written;
});

/** Here `sets` is a section and a key of the unit. */
export const k3sService = rows(
  { scope: "host", usedBy: "nodes" },
  {
    k3s_service_requires: { kind: unitNames, sets: "Unit.Requires", doc: "Units that k3s needs." },
    k3s_service_wants: { kind: unitNames, sets: "Unit.Wants", doc: "Units that start with it." },
    k3s_service_before: { kind: unitNames, sets: "Unit.Before", doc: "Units that wait for it." },
    k3s_service_after: { kind: unitNames, sets: "Unit.After", doc: "Units that it waits for." },
    k3s_service_env_file: { kind: orFalse(path), sets: "Service.EnvironmentFile", doc: "A file on the host." },
    k3s_service_exec_start_pre_vars: { kind: commands, sets: "Service.ExecStartPre", doc: "In systemd's syntax." },
    k3s_service_cpu_limit: {
      kind: matching("a percentage", /^\d+(\.\d+)?%$/),
      sets: "Service.CPUQuota",
      doc: "Its share of a processor.",
    },
    k3s_service_memory_limit: {
      kind: matching("a size such as 2G", /^(\d+(\.\d+)?[KMGT%]?|infinity)$/),
      sets: "Service.MemoryMax",
      doc: "Its memory.",
    },
  },
);

/** Here `sets` is a key of `config.yaml`. Most of these are from the first releases of ansible-role-k3s. */
export const k3sOptions = rows(
  { scope: "host", usedBy: "nodes" },
  {
    k3s_token: {
      ...option("token", "What nodes join with. Unset, a new cluster gets a random one."),
      aliases: ["k3s_control_token", "token"],
      secret: true,
    },
    k3s_https_port: option("https-listen-port", "The API's port, else 6443."),
    k3s_server_location: { ...option("data-dir", "k3s's data."), aliases: ["k3s_node_data_dir", "k3s_data_dir"] },
    k3s_config_file: option("config", "Where `config.yaml` goes."),
    k3s_debug: option("debug", "Logs more."),
    k3s_node_name: option("node-name", "The Node's name, else the machine's."),
    k3s_node_ip_address: option("node-ip", "Its address, else that of `flannel-iface`, else `ip`."),
    k3s_node_external_address: option("node-external-ip", "Its public address."),
    k3s_node_labels: option("node-label", "Its labels."),
    k3s_node_taints: option("node-taint", "Its taints."),
    k3s_bind_address: { ...option("bind-address", "What the API listens on."), usedBy: "control-plane" },
    k3s_advertise_address: option("advertise-address", "What the API tells pods to dial."),
    k3s_tls_san: option("tls-san", "More names for the API's certificate."),
    k3s_write_kubeconfig_mode: option("write-kubeconfig-mode", "The mode of the servers' admin kubeconfig."),
    k3s_cluster_cidr: option("cluster-cidr", "The pods' subnet."),
    k3s_service_cidr: option("service-cidr", "The Services' subnet."),
    k3s_cluster_dns: option("cluster-dns", "CoreDNS's address."),
    k3s_cluster_domain: option("cluster-domain", "The domain of Services and pods."),
    k3s_resolv_conf: option("resolv-conf", "The kubelet's resolver file."),
    k3s_flannel_interface: option("flannel-iface", "The interface for pods' traffic."),
    k3s_flannel_backend: option("flannel-backend", "How that traffic travels."),
    k3s_no_flannel: switchFor("flannel-backend=none", "Leaves the network plugin to you."),
    k3s_no_coredns: switchFor("disable=coredns", "Does without CoreDNS."),
    k3s_no_traefik: switchFor("disable=traefik", "Does without Traefik."),
    k3s_no_servicelb: switchFor("disable=servicelb", "Does without the Service balancer."),
    k3s_no_local_storage: switchFor("disable=local-storage", "Does without local volumes."),
    k3s_no_metrics_server: switchFor("disable=metrics-server", "Does without the metrics server."),
    k3s_disable_scheduler: option("disable-scheduler", "Does without the scheduler."),
    k3s_disable_cloud_controller: option("disable-cloud-controller", "Does without k3s's cloud controller."),
    k3s_disable_network_policy: option("disable-network-policy", "Does without its network policies."),
    k3s_disable_kube_proxy: option("disable-kube-proxy", "Does without kube-proxy."),
    k3s_default_local_storage_path: option("default-local-storage-path", "Where local volumes go."),
    k3s_datastore_endpoint: { ...option("datastore-endpoint", "An outside datastore."), secret: true },
    k3s_datastore_cafile: option("datastore-cafile", "Its CA, as a file on the servers."),
    k3s_datastore_certfile: option("datastore-certfile", "The client's certificate, likewise."),
    k3s_datastore_keyfile: option("datastore-keyfile", "Its key, likewise."),
    k3s_etcd_disable_snapshots: option("etcd-disable-snapshots", "Takes no scheduled snapshots."),
    k3s_etcd_snapshot_schedule_cron: option("etcd-snapshot-schedule-cron", "When they are taken."),
    k3s_etcd_snapshot_retention: option("etcd-snapshot-retention", "How many are kept."),
    k3s_etcd_snapshot_directory: option("etcd-snapshot-dir", "Where."),
    k3s_secrets_encryption: option("secrets-encryption", "Encrypts Secrets at rest."),
    k3s_enable_selinux: option("selinux", "Labels containers for SELinux."),
    k3s_use_docker: option("docker", "Runs pods with a Docker that you have installed."),
    k3s_private_registry: option("private-registry", "A `registries.yaml` that you have put on the host."),
    k3s_kube_apiserver_args: option("kube-apiserver-arg", "For the API server."),
    k3s_kube_scheduler_args: option("kube-scheduler-arg", "For the scheduler."),
    k3s_kube_controller_manager_args: option("kube-controller-manager-arg", "For the controller manager."),
    k3s_kube_cloud_controller_manager_args: option("kube-cloud-controller-manager-arg", "For the cloud controller."),
    k3s_kubelet_args: option("kubelet-arg", "For the kubelet."),
    k3s_kube_proxy_args: option("kube-proxy-arg", "For kube-proxy."),
  },
);

export const k3s = { ...k3sCluster, ...k3sDownloads, ...k3sNodes, ...k3sService, ...k3sOptions };

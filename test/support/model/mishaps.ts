import type { ModelCluster } from "./cluster.ts";
import { pods } from "./services.ts";

const etcdEdits = [{ etcd_heartbeat_interval: 200 }, { etcd_cert_alt_names: ["etcd.example.org"] }];
const kubernetesEdits = [
  { event_ttl_duration: "2h" },
  { kube_controller_node_monitor_period: "6s" },
  { kubelet_max_pods: 50 },
  { https_proxy: "http://user:hunter22@proxy.example.org:3128" },
  { kubernetes_audit: true },
  { loadbalancer_apiserver_type: "haproxy" },
  { supplementary_addresses_in_ssl_keys: ["api.example.org"] },
  { node_labels: { tier: "gold" } },
  { kube_proxy_mode: "iptables" },
];

/** Does something to the cluster or its inventory, and tells what. */
export type Mishap = (cluster: ModelCluster, pick: <T>(items: readonly T[]) => T) => string[];

const editSetting: Mishap = (cluster, pick) => {
  const edit = pick([...etcdEdits, ...(cluster.inventory.groups.kube_node ? kubernetesEdits : [])]);
  cluster.set(edit);
  return [`set ${JSON.stringify(edit)}`];
};

const addWorker: Mishap = (cluster) => {
  const { groups } = cluster.inventory;
  if (!groups.kube_node || groups.kube_node.includes("f")) return [];
  cluster.inventory = { ...cluster.inventory, groups: { ...groups, kube_node: [...groups.kube_node, "f"] } };
  return ["add the worker f"];
};

const stopUnit: Mishap = ({ world }, pick) => {
  const host = pick(world.all());
  const unit = host && pick([...host.services.keys()].filter((name) => !pods.includes(name)));
  if (!unit) return [];
  host.update(unit, { phase: "stopped" });
  return [`stop ${host.name} ${unit}`];
};

const crashHost: Mishap = ({ world }, pick) => {
  const host = pick(world.all());
  if (!host) return [];
  for (const name of host.services.keys()) host.update(name, { phase: "stopped" });
  return [`stop everything on ${host.name}`];
};

/** Never the last copy of a shared secret: losing that is a refusal, which the scenarios cover. */
const deleteFile: Mishap = ({ world }, pick) => {
  const host = pick(world.all());
  const path = host && pick([...host.ledger].filter((one) => host.files.has(one)));
  const isShared = /\/(ca|sa|front-proxy-ca|ca-key)\.|secrets_encryption/.test(path);
  if (!path || (isShared && world.all().filter(({ files }) => files.has(path)).length < 2)) return [];
  host.files.delete(path);
  return [`delete ${host.name} ${path}`];
};

const powerCut: Mishap = ({ world }) => {
  for (const host of world.all()) {
    for (const path of host.filesIn("/run/kubekeel")) host.files.delete(path);
    for (const [name, { enabled }] of host.services) host.update(name, { phase: enabled ? "launched" : "stopped" });
  }
  return ["cut the power of all hosts"];
};

const revertSetting: Mishap = (cluster, pick) => {
  const edited = [...etcdEdits, ...kubernetesEdits].flatMap(Object.keys);
  const name = pick(edited.filter((one) => one in cluster.inventory.variables));
  if (!name) return [];
  cluster.unset(name);
  return [`unset ${name}`];
};

export const mishaps = [
  ...[editSetting, editSetting, editSetting, editSetting, revertSetting, addWorker],
  ...[stopUnit, deleteFile, deleteFile, crashHost, powerCut],
];

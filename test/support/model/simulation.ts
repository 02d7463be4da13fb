import { KubekeelError } from "../../../src/errors.ts";
import { type ApplyOptions, ModelCluster } from "./cluster.ts";
import type { ModelInventory } from "./inventory.ts";
import { pods } from "./services.ts";

const members = ["a", "b", "c"];
const kubernetes = { etcd: members, kube_control_plane: members, kube_node: ["d", "e"] };

const inventories: readonly ModelInventory[] = [
  { groups: { etcd: members, etcd_clients: ["d"] }, variables: { etcd_events_cluster_enabled: true } },
  { groups: { etcd: [...members, "d", "e"] }, variables: {} },
  {
    groups: kubernetes,
    variables: { kube_network_plugin: "bridge", kube_token_auth: true, kube_encrypt_secret_data: true },
  },
  {
    groups: { etcd: ["x", "y", "z"], kube_control_plane: ["a", "b"], kube_node: ["b", "d"] },
    variables: { kube_network_plugin: "calico", calico_datastore: "etcd", kube_version: "1.30.14" },
  },
];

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

/** mulberry32 */
function randomFrom(seed: number): (below: number) => number {
  let state = Math.imul(seed, 0x9e3779b9);
  return (below) => {
    state += 0x6d2b79f5;
    let bits = Math.imul(state ^ (state >>> 15), state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) % below;
  };
}

/**
 * A cluster, new or running, meets mishaps and runs that are killed. No run may break a rule, and a last one must leave
 * nothing to do. Gives what happened, and the faults.
 */
export async function simulate(seed: number, tamper?: ApplyOptions["tamper"]) {
  const random = randomFrom(seed);
  const pick = <T>(items: readonly T[]): T => items[random(items.length)];
  const inventory = pick(inventories);
  const isNew = random(20) === 0;
  const cluster = isNew ? new ModelCluster(inventory) : await ModelCluster.built(inventory);
  const story = [`${isNew ? "new" : "running"} ${JSON.stringify(inventory)}`];
  const faults: string[] = [];

  const apply = async (actionsUntilKill: number) => {
    let left = actionsUntilKill;
    let killed = "";
    const killsAfter = (action, { id }) => {
      if (left-- === 0) killed = ` killed in ${id} at ${action}`;
      return killed !== "";
    };
    const { run, failures } = await cluster.apply({ killsAfter, delay: () => random(12), tamper });
    story.push(`apply${killed}`);
    faults.push(...run.rules.breaches);
    for (const { code, cause } of failures) if (code !== "cancelled") faults.push(`the run failed: ${code}: ${cause}`);
  };

  try {
    for (let round = 1 + random(2); round > 0; round--) {
      for (let count = 1 + random(3); count > 0; count--) story.push(...pick(mishaps)(cluster, pick));
      cluster.world.settle();
      await apply(random(isNew ? 250 : 45));
    }
    await apply(Number.POSITIVE_INFINITY);
    faults.push(...(await cluster.leftToDo()));
  } catch (error) {
    faults.push(error instanceof KubekeelError ? `refused: ${error.code}: ${error.message}` : error.stack);
  }
  return { story, faults };
}

type Mishap = (cluster: ModelCluster, pick: <T>(items: readonly T[]) => T) => string[];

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

const mishaps = [
  ...[editSetting, editSetting, editSetting, editSetting, revertSetting, addWorker],
  ...[stopUnit, deleteFile, deleteFile, crashHost, powerCut],
];

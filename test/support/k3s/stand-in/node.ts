// The Node object and its lease, as k3s's kubelet keeps them. Nothing runs pods.
import { existsSync, readdirSync } from "node:fs";
import { type Api, type ApiObject, tolerating } from "./https.ts";
import type { Machine } from "./machine.ts";
import { fatal, release, repeat, until } from "./process.ts";
import { sha256 } from "./token.ts";

export const leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

const heartbeatMs = 5_000;
const architecture = process.arch === "x64" ? "amd64" : process.arch;

type Condition = readonly [status: string, reason: string, message: string];

const ready: Condition = ["True", "KubeletReady", "kubelet is posting ready status"];
const noNetwork: Condition = [
  "False",
  "KubeletNotReady",
  "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized",
];

export async function setCondition(api: Api, node: ApiObject, type: string, condition: Condition): Promise<void> {
  const [status, reason, message] = condition;
  if (node.status.conditions?.some((found: ApiObject) => found.type === type && found.reason === reason)) return;
  const now = new Date().toISOString();
  const conditions = [{ type, status, reason, message, lastHeartbeatTime: now, lastTransitionTime: now }];
  await api("PATCH", `/api/v1/nodes/${node.metadata.name}/status`, { status: { conditions } });
}

/** Resolves once the Node is there. One that is deleted later comes back only with a restart. */
export async function runNode(machine: Machine, api: Api, hasFlannel: boolean): Promise<void> {
  const { name, address, settings } = machine;
  const path = `/api/v1/nodes/${name}`;
  const metadata = { name, labels: labelsOf(machine), annotations: annotationsOf(machine) };
  const status = {
    addresses: [
      { type: "InternalIP", address },
      { type: "Hostname", address: name },
    ],
    nodeInfo: { kubeletVersion: release, operatingSystem: "linux", architecture },
  };
  const taints = settings.items("node-taint").map((taint) => {
    const [, key, value, effect] = /^([^=:]+)(?:=([^:]*))?:(\w+)$/.exec(taint) ?? fatal(`invalid taint spec: ${taint}`);
    return { key, value, effect };
  });
  await until(`Unable to register node ${name}`, async () => {
    // Taints count only for a new Node.
    await api("POST", "/api/v1/nodes", { metadata, spec: { taints }, status }).catch(tolerating(409));
    await api("PATCH", path, { metadata });
    await api("PATCH", `${path}/status`, { status });
  });

  repeat("Error updating node status", heartbeatMs, async () => {
    const node = await api("GET", path);
    const renewTime = new Date().toISOString().replace("Z", "000Z");
    const lease = { metadata: { name }, spec: { holderIdentity: name, leaseDurationSeconds: 40, renewTime } };
    if (!(await api("PATCH", `${leases}/${name}`, lease).catch(tolerating(404)))) await api("POST", leases, lease);
    await setCondition(api, node, "Ready", hasFlannel || hasOtherNetwork() ? ready : noNetwork);
  });
}

function hasOtherNetwork(): boolean {
  return existsSync("/etc/cni/net.d") && readdirSync("/etc/cni/net.d").length > 0;
}

function labelsOf({ name, settings }: Machine): Record<string, string> {
  const own = settings.items("node-label").map((label) => [label.replace(/=.*/, ""), label.replace(/^[^=]*=?/, "")]);
  const reserved = own.filter(([key = ""]) => /^node-role\.kubernetes\.io\//.test(key)).map(([key]) => key);
  if (reserved.length > 0) {
    fatal(`kubelet exited: unknown 'kubernetes.io' or 'k8s.io' labels specified with --node-labels: [${reserved}]`);
  }
  return {
    "kubernetes.io/hostname": name,
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": architecture,
    "node.kubernetes.io/instance-type": "k3s",
    ...Object.fromEntries(own),
  };
}

function annotationsOf({ name, address, settings }: Machine): Record<string, string> {
  const shown = (key: string, value?: string) =>
    /(token|datastore.endpoint|s3-\w+-key)$/i.test(key) ? "********" : value;
  const args = JSON.stringify([
    process.argv[3],
    ...settings.given.flatMap(([key, value]) => [`--${key}`, shown(key, value)]),
  ]);
  const variables = Object.entries(process.env).filter(([key]) => key.startsWith("K3S_"));
  const env = JSON.stringify(Object.fromEntries(variables.map(([key, value]) => [key, shown(key, value)])));
  return {
    "k3s.io/hostname": name,
    "k3s.io/internal-ip": address,
    "k3s.io/node-args": args,
    "k3s.io/node-env": env,
    "k3s.io/node-config-hash": sha256(args + env),
  };
}

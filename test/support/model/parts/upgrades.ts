import { compareReleases } from "../../../../src/artifacts/upgrade-paths.ts";
import { KubekeelError } from "../../../../src/errors.ts";
import { markPath } from "../../../../src/host/files.ts";
import { marks } from "../../../../src/host/record.ts";
import { nodesPath } from "../../../../src/kubernetes/objects.ts";
import { isReporting } from "../api.ts";
import type { Host } from "../host.ts";
import type { Part } from "../parts.ts";
import { manifestOf, pods, runningVersion } from "../services.ts";
import type { World } from "../world.ts";

const podsPath = "/api/v1/namespaces/default/pods";
const rbac = "/apis/rbac.authorization.k8s.io/v1";
const components = pods.filter((pod) => pod !== "api-balancer");

const shelved = ({ folder, name }, version: string) => `${folder}/.${name}.versions/${version}/${name}`;

export const handlers: Part["handlers"] = (run, host) => ({
  "stage-program"({ installation }) {
    host.put(shelved(installation, installation.version), installation.version, 0o755);
  },
  "activate-program"({ installation, keep }) {
    const { name, version, folder } = installation;
    const path = `${folder}/${name}`;
    const isStaged = host.files.has(shelved(installation, version));
    run.demand("command-failed", isStaged || host.read(path) === version);
    if (!isStaged) return;
    if (keep && host.files.has(path) && !host.files.has(shelved(installation, keep)))
      host.put(shelved(installation, keep), keep, 0o755);
    run.write(host, path, { content: version, mode: 0o755 });
    host.put(markPath(marks.program(name)), `${version}\n${version.length} 0 ${path}\n`);
    for (const file of [...host.files.keys()]) {
      if (file.startsWith(`${folder}/.${name}.versions/`) && file !== shelved(installation, keep))
        host.files.delete(file);
    }
    // From here on a crash would start it.
    const behind = name === "kubelet" && serverBehind(run.world.all(), version);
    if (behind)
      run.rules.breaches.push(`${host.name} got a kubelet that is newer than the API server on ${behind.name}`);
  },
});

function serverBehind(hosts: readonly Host[], version?: string): Host | undefined {
  return hosts.find((host) => {
    const own = version && host.isUp("kube-apiserver") && runningVersion(host, "kube-apiserver");
    return own && compareReleases(own, version) < 0;
  });
}

const podsOf = (world: World) => [...world.objects].filter(([path]) => path.startsWith(podsPath));

export const serve: Part["serve"] = (world, { method, path, query }) => {
  if (path === rbac) return { body: { resources: [{ name: "clusterrolebindings", kind: "ClusterRoleBinding" }] } };
  if (path === "/api/v1/pods") {
    const isAsked = ({ spec }) => query.get("fieldSelector") === `spec.nodeName=${spec.nodeName}`;
    return { body: { items: podsOf(world).flatMap(([, pod]) => (isAsked(pod) ? [pod] : [])) } };
  }
  const evicted = method === "POST" && path.endsWith("/eviction") && path.replace(/\/eviction$/, "");
  if (!evicted || !world.objects.has(evicted)) return undefined;
  if (world.objects.get(evicted).metadata.labels.kind === "guarded") {
    const causes = [{ reason: "DisruptionBudget", message: "The disruption budget web needs 1 healthy pods" }];
    return { status: 429, body: { message: "Cannot evict pod", details: { causes } } };
  }
  return { body: world.patch(evicted, { metadata: { deletionTimestamp: "now" } }) };
};

/** Kubelets end the evicted pods, and the skew policy is watched. */
export const reconcile: Part["reconcile"] = (world) => {
  for (const [path, { metadata, spec }] of podsOf(world)) {
    if (metadata.deletionTimestamp && isReporting(world, world.host(spec.nodeName))) world.objects.delete(path);
  }
  for (const host of world.all()) {
    if (!host.services.has("kubelet")) continue;
    // A control-plane host's own services talk to its own API server alone.
    const servers =
      host.services.has("kube-apiserver") || host.files.has("/etc/kubernetes/pki/ca.key") ? [host] : world.all();
    for (const service of ["kubelet", "kube-controller-manager", "kube-scheduler"]) {
      const behind = host.isUp(service) && serverBehind(servers, runningVersion(host, service));
      const breach = behind && `${service} on ${host.name} is newer than the API server on ${behind.name}`;
      if (breach && !world.breaches.includes(breach)) world.breaches.push(breach);
    }
  }
};

const podKinds = {
  plain: {},
  guarded: {},
  daemon: { metadata: { ownerReferences: [{ kind: "DaemonSet", controller: true }] } },
  static: { metadata: { annotations: { "kubernetes.io/config.mirror": "1" } } },
  finished: { status: { phase: "Succeeded" } },
};

export const commands: Part["commands"] = {
  /** `run-pods HOST KINDS`: one of each kind. A `guarded` one has a budget with no room. */
  "run-pods"({ world }, nodeName, kinds) {
    for (const kind of kinds.split(",")) {
      const name = `${kind}-${nodeName}`;
      const metadata = { name, namespace: "default", uid: name, labels: { kind } };
      const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
      world.patch(`${podsPath}/${name}`, { metadata, spec: { nodeName }, status });
      world.patch(`${podsPath}/${name}`, podKinds[kind]);
    }
  },
  "lift-budgets"({ world }) {
    for (const [path] of podsOf(world)) world.patch(path, { metadata: { labels: { kind: "plain" } } });
  },
  "pods-left": ({ world }) => [["pods:", ...podsOf(world).map(([, { metadata }]) => metadata.name)].join(" ")],
  "boot-with-cgroup-v1"({ world }, name) {
    world.host(name).quirks = { ...world.host(name).quirks, cgroupVersion: 1 };
  },
  "cordon-by-hand": ({ world }, name) => void world.patch(`${nodesPath}/${name}`, { spec: { unschedulable: true } }),
  /** `foreign-node NAME VERSION [control-plane]` */
  "foreign-node"({ world }, name, version, role) {
    const labels = role ? { [`node-role.kubernetes.io/${role}`]: "" } : {};
    const status = { nodeInfo: { kubeletVersion: `v${version}` }, conditions: [{ type: "Ready", status: "True" }] };
    world.patch(`${nodesPath}/${name}`, { metadata: { name, labels }, status });
  },
  /** `kubeadm-upgrade HOSTS VERSION` changes the control plane's manifests, as that command does. */
  "kubeadm-upgrade"({ world }, names, version) {
    for (const host of names.split(",").map((name) => world.host(name))) {
      for (const path of components.map(manifestOf))
        host.put(path, host.read(path).replace(/:v[\d.]+"/, `:v${version}"`));
    }
    world.settle();
  },
  /** What runs, with the hosts that run the same on one line. */
  "running-versions"({ world }) {
    const lines = new Map<string, string[]>();
    for (const host of world.all()) {
      const services = ["kube-apiserver", "kubelet", "containerd"].filter((service) => host.isUp(service));
      const line = services.map((service) => `${service} ${runningVersion(host, service)}`).join(", ");
      if (line) lines.set(line, [...(lines.get(line) ?? []), host.name]);
    }
    return [...lines].map(([line, hosts]) => `${hosts.join(" ")}: ${line}`);
  },
  "plan-notes": async (cluster) => (await cluster.plan()).notes,
  /** The words of the plan's refusal. */
  async refusal(cluster) {
    const error = await cluster.plan().catch((thrown) => thrown);
    if (!(error instanceof KubekeelError)) return ["FAULT it was not refused"];
    return error.problems.flatMap(({ code, cause, fix }) => [`${code}: ${cause}`, `  ${fix}`]);
  },
};

import { nodesPath } from "../../../../src/kubernetes/objects.ts";
import { apiHealth, isReporting } from "../api.ts";
import type { Host } from "../host.ts";
import type { Part } from "../parts.ts";
import { documentsOf, etcdUnits, kubeletCertificate, manifestOf, pods } from "../services.ts";
import type { World } from "../world.ts";

const kubeletKubeconfig = "/etc/kubernetes/kubelet.conf";
const components = pods.filter((pod) => pod !== "api-balancer");

/** The API servers that a running kubelet can get to, as it and its balancer were started. Undefined with an outside balancer. */
function serversKnownTo(world: World, host: Host): Host[] | undefined {
  const [config] = documentsOf(host.service("kubelet").loaded?.get(kubeletKubeconfig) ?? "");
  const address = new URL(config?.clusters[0].cluster.server ?? "https://unknown").hostname;
  if (address !== "127.0.0.1") return world.holderOf(address) && [world.holderOf(address)];
  const balanced = [...(host.service("api-balancer").loaded?.values() ?? [])].join("");
  return world
    .all()
    .filter((peer) => peer === host || [peer.address, ...peer.aliases].some((one) => balanced.includes(` ${one}:`)));
}

export const handlers: Part["handlers"] = (run, host) => {
  const { world } = run;
  const retire = (service: string) => {
    if (host.service(service).phase !== "stopped") run.stop(host, service);
    host.services.delete(service);
  };
  const stopControlPlane = () => {
    const stays = (server: Host) => server !== host && !apiHealth(world, server).fault;
    if (!apiHealth(world, host).fault) {
      if (!world.all().some(stays)) run.rules.breaches.push(`the last ready API server, on ${host.name}, was stopped`);
      for (const client of world.all().filter((one) => one !== host && isReporting(world, one))) {
        if (serversKnownTo(world, client)?.some(stays) === false)
          run.rules.breaches.push(`${client.name} was left with only the API server on ${host.name}`);
      }
    }
    for (const pod of components) {
      host.files.delete(manifestOf(pod));
      if (host.services.delete(pod)) run.note(`stopped ${pod} on`, host.name);
    }
  };
  return {
    "stop-control-plane": stopControlPlane,
    "remove-node"({ node }) {
      const found = world.objects.get(`${nodesPath}/${node.name}`);
      if (found && !found.spec?.unschedulable)
        run.rules.breaches.push(`${host.name} was stopped before it was drained`);
      stopControlPlane();
      for (const service of ["kubelet", "api-balancer", "kubekeel-pod-network"]) retire(service);
      const servesEtcd = etcdUnits.some((unit) => host.read(`/etc/${unit}-container.sh`)?.includes(" in containerd,"));
      if (!servesEtcd) retire("containerd");
      for (const path of [kubeletKubeconfig, kubeletCertificate]) host.files.delete(path);
      host.hasImages = false;
    },
    "change-routes"({ drop }) {
      if (drop.length > 0) run.note(`dropped the route to ${drop.join(" ")} on`, host.name);
    },
    "release-files"({ paths }) {
      for (const path of paths) {
        host.files.delete(path);
        run.offerKill();
      }
      for (const path of paths) host.ledger.delete(path);
    },
  };
};

/** Each kubelet reports the address that it was started with. */
export const reconcile: Part["reconcile"] = (world) => {
  for (const host of world.all()) {
    const unit = host.service("kubelet").loaded?.get("/etc/systemd/system/kubelet.service");
    const path = `${nodesPath}/${host.name}`;
    const status = unit && host.isUp("kubelet") && world.objects.get(path)?.status;
    const address = status && /--node-ip=([\d.]+)/.exec(unit)?.[1];
    if (address && status.addresses?.[0].address !== address)
      world.patch(path, { status: { addresses: [{ type: "InternalIP", address }] } });
  }
};

export const serve: Part["serve"] = (world, { method, path, body }) => {
  const [, lease] = /\/kube-node-lease\/leases\/(.+)$/.exec(path) ?? [];
  if (lease && world.hosts.has(lease)) {
    const renewed = isReporting(world, world.host(lease)) ? world.now : 0;
    return { body: { spec: { renewTime: new Date(renewed).toISOString(), leaseDurationSeconds: 40 } } };
  }
  if (method === "PATCH" && path.startsWith(nodesPath) && path.endsWith("/status"))
    return { body: world.patch(path.replace(/\/status$/, ""), body) };
  return undefined;
};

export const commands: Part["commands"] = {
  /** The cluster's Nodes. */
  nodes: ({ world }) =>
    [...world.objects]
      .filter(([path]) => path.startsWith(nodesPath))
      .map(([, { metadata, spec }]) =>
        [
          `Node ${metadata.name}`,
          spec?.podCIDR,
          "node-role.kubernetes.io/control-plane" in (metadata.labels ?? {}) && "control-plane",
          spec?.unschedulable && "cordoned",
        ]
          .filter(Boolean)
          .join(" "),
      )
      .sort(),
  /** A Node that something other than kubekeel has added. */
  "add-node": ({ world }, name) => void world.patch(`${nodesPath}/${name}`, { metadata: { name } }),
  /** `grep HOST PATTERN TEXT`: the lines with that text, in the files whose paths match. */
  grep: ({ world }, name, pattern, text) =>
    [...world.host(name).files.keys()]
      .filter((path) => new RegExp(pattern).test(path))
      .flatMap((path) => (world.host(name).read(path) ?? "").split("\n").filter((line) => new RegExp(text).test(line)))
      .map((line) => `${name}: ${line.trim().replace(/^\w{20,},/, "TOKEN,")}`),
  /** `files HOST PATTERN` */
  files: ({ world }, name, pattern) =>
    [...world.host(name).files.keys()]
      .filter((path) => new RegExp(pattern).test(path))
      .map((path) => `${name} has ${path}`)
      .sort(),
  /** `alias HOST ADDRESS` gives it a second address. */
  alias({ world }, name, address) {
    world.host(name).aliases = [...world.host(name).aliases, address];
  },
};

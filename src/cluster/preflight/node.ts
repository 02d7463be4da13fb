import { dirname } from "node:path/posix";
import { kubernetesTraits } from "../../artifacts/versions.ts";
import { isRunning } from "../../host/state.ts";
import { paths } from "../../kubernetes/layout.ts";
import type { Node } from "../../kubernetes/node.ts";
import { bringsNetwork } from "../../kubernetes/objects.ts";
import { contains } from "../../kubernetes/subnets.ts";
import type { ClusterSpec } from "../../spec/cluster.ts";
import { type Finding, unlessWaived } from "./finding.ts";
import { isNew } from "./ports.ts";

/** Whether a host that has never been a node can become one. */
export function checkNewNode(spec: ClusterSpec, node: Node, nodes: readonly Node[]): readonly Finding[] {
  const plugin = spec.kubernetes?.network.plugin ?? "none";
  const findings = [
    ...checkSize(spec, node),
    ...checkSystem(spec, node),
    ...checkCgroups(spec, node),
    ...checkRuntime(node),
    ...checkLeftovers(node, bringsNetwork(plugin)),
    ...(plugin === "bridge" ? checkOneLink(node, nodes) : []),
  ];
  return findings.map((finding) => ({ ...finding, host: node.host }));
}

/** A worker that joins the control plane. */
export function checkPromotion(spec: ClusterSpec, node: Node): readonly Finding[] {
  const isPromoted = node.controlPlane && node.observed.facts.record?.layout.node?.controlPlane === false;
  return isPromoted ? checkSize(spec, node).map((finding) => ({ ...finding, host: node.host })) : [];
}

function checkSize({ waivedChecks }: ClusterSpec, { controlPlane, observed }: Node): readonly Finding[] {
  const { processors, memoryMb } = observed.facts;
  const leastMb = controlPlane ? 1700 : 900;
  const tooSmall = (check: string, cause: string): readonly Finding[] =>
    unlessWaived(waivedChecks, check, { code: "host-too-small", cause, fix: "make the host larger" });
  return [
    ...(controlPlane && processors < 2 ? tooSmall("NumCPU", "it has 1 processor, and a control plane needs 2") : []),
    ...(memoryMb < leastMb ? tooSmall("Mem", `it has ${memoryMb} MB of memory, and needs ${leastMb}`) : []),
  ];
}

function checkSystem({ waivedChecks }: ClusterSpec, { observed }: Node): readonly Finding[] {
  const { swapOn, selinuxEnforcing } = observed.facts;
  const findings: Finding[] = [];
  if (swapOn && observed.needs.kernel?.swapOff) {
    const cause = "swap is on, and will be turned off for good";
    const fix = "to keep it, set kubelet_fail_swap_on to false";
    findings.push(...unlessWaived(waivedChecks, "Swap", { code: "swap-enabled", cause, fix, onlyWarns: true }));
  }
  if (selinuxEnforcing) {
    const cause = "SELinux is enforcing; kubekeel leaves it so, but installs no policy and has no container labelled";
    const fix = "if pods are denied access, set it to permissive";
    findings.push({ code: "selinux-enforcing", cause, fix, onlyWarns: true });
  }
  return findings;
}

/** For a node that is new, or is to get another kubelet. */
export function checkCgroups({ versions }: ClusterSpec, { host, observed, kubeletConfig }: Node): readonly Finding[] {
  const refusesCgroupV1 = kubernetesTraits(versions.kubernetes).refusesCgroupV1 && kubeletConfig.failCgroupV1 !== false;
  if (observed.facts.cgroupVersion !== 1 || !refusesCgroupV1) return [];
  const cause = `it uses cgroup v1, on which kubelet ${versions.kubernetes} will not start`;
  const fix = "boot it with cgroup v2, or set kubelet_fail_cgroup_v1 to false";
  return [{ code: "host-unsupported", host, cause, fix }];
}

export function checkRuntime({ observed, containerd }: Pick<Node, "observed" | "containerd">): readonly Finding[] {
  const { rootDir, stateDir } = containerd;
  // What lies in /run would not outlive a reboot either.
  const stores = [rootDir, ...(stateDir.startsWith("/run/") ? [] : [stateDir])];
  const filled = stores.find((store) => observed.filledStores.has(store));
  if (!isNew(observed, "containerd") || !(filled || isRunning(observed, "containerd"))) return [];
  const store = filled ?? rootDir;
  const cause = `it has a containerd of its own, which kubekeel would replace, and whose ${store} a reset would empty`;
  return [{ code: "host-occupied", cause, fix: `uninstall that containerd (and Docker), and move ${store} away` }];
}

/** `kubeadm reset` leaves both kinds behind, and each would silently win over what kubekeel writes. */
function checkLeftovers({ observed }: Node, ownsNetwork: boolean): readonly Finding[] {
  const foreign = [...observed.stats.keys()].filter((path) => !observed.facts.ownFiles.has(path));
  const within = (folders: readonly string[], ending: RegExp): readonly string[] =>
    foreign.filter((path) => folders.includes(dirname(path)) && ending.test(path));
  const inTheWay = (path: string, what: string): Finding => ({
    code: "host-occupied",
    cause: `${path} would take the place of ${what}`,
    fix: "uninstall the package that it belongs to, or move it away",
  });
  const networks = ownsNetwork ? within([paths.cniConfigs], /\.(conf|conflist|json)$/) : [];
  return [
    ...within(paths.kubeletDropIns, /kubeadm\.conf$/).map((path) => inTheWay(path, "kubekeel's kubelet")),
    ...networks.map((path) => inTheWay(path, "the cluster's pod network")),
  ];
}

function checkOneLink({ observed }: Node, nodes: readonly Node[]): readonly Finding[] {
  const links = observed.facts.addresses.map(({ address, prefixLength }) => `${address}/${prefixLength}`);
  const far = nodes.find((peer) => !links.some((link) => contains(link, peer.observed.spec.address)));
  if (!far) return [];
  const cause = `the bridge network needs all nodes on one link, and ${far.host} (${far.observed.spec.address}) is not on this one's`;
  return [{ code: "peer-unreachable", cause, fix: "set kube_network_plugin to calico, flannel or cilium" }];
}

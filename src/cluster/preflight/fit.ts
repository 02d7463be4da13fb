import { etcdHazard, isAtLeast, kubeadmEtcdFloor } from "../../artifacts/versions.ts";
import type { ObservedHost } from "../../engine/observed-host.ts";
import { warnOfEditedSources } from "../../etcd/inherit/source.ts";
import { hasStore } from "../../etcd/store.ts";
import { installedVersion } from "../../host/programs.ts";
import { isRunning } from "../../host/state.ts";
import { type Node, nodesOf } from "../../kubernetes/node.ts";
import { componentVersion, upgradesOf } from "../../kubernetes/programs.ts";
import type { ClusterSpec } from "../../spec/cluster.ts";
import { checkContainers } from "./containers.ts";
import { type Finding, unlessWaived } from "./finding.ts";
import { checkK3sCgroups, checkNewK3sNode } from "./k3s.ts";
import { checkCgroups, checkNewNode, checkPromotion } from "./node.ts";
import { checkNetworkOfPeers } from "./peer-network.ts";
import { isNew, portsOn } from "./ports.ts";

/** Whether the hosts can carry what the spec puts on them. What a host already runs is not asked about again. */
export function checkFit(spec: ClusterSpec, hosts: readonly ObservedHost[]): readonly Finding[] {
  const nodes = spec.kubernetes ? nodesOf(spec.kubernetes, hosts) : [];
  const newNodes = nodes.filter(({ observed }) => isNew(observed, "kubelet"));
  const upgraded = nodes.filter(
    (node) => !isNew(node.observed, "kubelet") && upgradesOf(node, "kubelet", spec.versions).length > 0,
  );
  return [
    ...checkEtcdVersion(spec, hosts, nodes),
    ...hosts.flatMap((host) => [
      ...checkAddresses(host),
      ...checkNetworkOfPeers(spec, host, hosts),
      ...warnOfEditedSources(host).map((problem) => ({ ...problem, onlyWarns: true })),
      ...checkPorts(spec, host),
      ...checkDisks(host),
      ...checkModules(host),
      ...(host.layout.k3s && isNew(host, host.layout.k3s.unit) ? checkNewK3sNode(host) : []),
      ...checkK3sCgroups(spec, host),
    ]),
    ...checkContainers(spec, hosts),
    ...newNodes.flatMap((node) => checkNewNode(spec, node, nodes)),
    ...nodes.filter(({ observed }) => !isNew(observed, "kubelet")).flatMap((node) => checkPromotion(spec, node)),
    ...upgraded.flatMap((node) => checkCgroups(spec, node)),
  ];
}

function checkEtcdVersion(
  { versions, waivedChecks }: ClusterSpec,
  hosts: readonly ObservedHost[],
  nodes: readonly Node[],
): readonly Finding[] {
  const findings: Finding[] = [];
  const hazard = etcdHazard(versions.etcd);
  if (hazard) {
    const hasNewMember = hosts.some((host) => host.layout.members.some((member) => !hasStore(host, member)));
    const cause = `etcd ${versions.etcd} is known to corrupt data: ${hazard}`;
    findings.push({
      code: "version-unsafe",
      cause,
      fix: "set etcd_version to a later patch release",
      onlyWarns: !hasNewMember,
    });
  }
  const floor = kubeadmEtcdFloor(versions.kubernetes);
  const isNewCluster = nodes.length > 0 && nodes.every(({ observed }) => isNew(observed, "kubelet"));
  const isRising = nodes.some(
    (node) => !isAtLeast(componentVersion(node, "kube-apiserver") ?? versions.kubernetes, versions.kubernetes),
  );
  if ((isNewCluster || isRising) && !isAtLeast(versions.etcd, floor)) {
    const cause = `kubeadm ${versions.kubernetes} wants etcd ${floor} or newer, not ${versions.etcd}`;
    findings.push(
      ...unlessWaived(waivedChecks, "ExternalEtcdVersion", {
        code: "version-unsupported",
        cause,
        fix: "raise etcd_version",
      }),
    );
  }
  return findings;
}

export function checkAddresses({ name, layout, facts }: ObservedHost): readonly Finding[] {
  const own = facts.addresses.map(({ address }) => address);
  const wanted = new Set([...layout.members, layout.node, layout.k3s].flatMap((part) => part?.address ?? []));
  return [...wanted]
    .filter((address) => !own.includes(address) && !address.startsWith("127.") && address !== "0.0.0.0")
    .map((address) => ({
      code: "address-not-local",
      host: name,
      cause: `it is to listen on ${address}, but has only ${own.join(", ") || "loopback"}`,
      fix: "set `ip` to one of its own addresses; one that is translated to it belongs in `access_ip`",
    }));
}

function checkPorts(spec: ClusterSpec, host: ObservedHost): readonly Finding[] {
  const ports = portsOn(spec, host).filter(({ unit }) => isNew(host, unit));
  const taken = ports
    .filter(({ port }) => host.facts.listeningPorts.has(port))
    .flatMap(({ port, user }) =>
      unlessWaived(spec.waivedChecks, `Port-${port}`, {
        code: "port-in-use",
        host: host.name,
        cause: `${user} needs port ${port}, and something listens there`,
        fix: `stop what \`ss -ltnp 'sport = ${port}'\` shows`,
      }),
    );
  const firewall = ["firewalld", "ufw"].find((unit) => isRunning(host, unit) && (unit !== "ufw" || isUfwOn(host)));
  const open = ports.filter(({ isLocal }) => !isLocal).map(({ port, protocol = "tcp" }) => `${port}/${protocol}`);
  if (!firewall || open.length === 0) return taken;
  const ofPods = spec.k3s ? `, and let in all from ${spec.k3s.podSubnet} and ${spec.k3s.serviceSubnet}` : "";
  const fix = `let the other hosts reach ${open.join(", ")}${ofPods}; kubekeel changes no firewall`;
  return [...taken, { code: "firewall-active", host: host.name, cause: `${firewall} is active`, fix, onlyWarns: true }];
}

export const firewallQuestions = { units: ["firewalld", "ufw"], files: ["/etc/ufw/ufw.conf"] } as const;

/** Its unit is active on every Ubuntu, whether or not it filters. */
function isUfwOn({ files }: ObservedHost): boolean {
  return /^ENABLED=yes/m.test(files.get(firewallQuestions.files[0]) ?? "");
}

function checkDisks(host: ObservedHost): readonly Finding[] {
  const { layout, facts } = host;
  const demands: readonly [path: string | undefined, megabytes: number][] = [
    ...layout.members
      .filter((member) => isNew(host, member.unit))
      .map(({ dataDir }): [string, number] => [dataDir, 512]),
    [layout.members.length > 0 && !installedVersion(facts, "etcd") ? layout.binDir : undefined, 128],
    [layout.node && !installedVersion(facts, "kubelet") ? layout.binDir : undefined, 512],
    [isNew(host, "kubelet") ? layout.node?.containerdRootDir : undefined, 2048],
    [layout.k3s && !installedVersion(facts, "k3s") ? layout.binDir : undefined, 128],
    [layout.k3s && isNew(host, layout.k3s.unit) ? layout.k3s.dataDir : undefined, 1024],
  ];
  const needed = new Map<string, { freeMb: number; neededMb: number }>();
  for (const [path, megabytes] of demands) {
    const disk = path && host.disks.get(path);
    if (!disk) continue;
    needed.set(disk.mountPoint, { ...disk, neededMb: (needed.get(disk.mountPoint)?.neededMb ?? 0) + megabytes });
  }
  return [...needed]
    .filter(([, { freeMb, neededMb }]) => freeMb < neededMb)
    .map(([mountPoint, { freeMb, neededMb }]) => ({
      code: "disk-full",
      host: host.name,
      cause: `${mountPoint} has ${freeMb} MB free, and needs ${neededMb}`,
      fix: "free some space there",
    }));
}

function checkModules({ name, modules }: ObservedHost): readonly Finding[] {
  const missing = [...modules].filter(([, state]) => state === "missing").map(([module]) => module);
  if (missing.length === 0) return [];
  const otherMode = missing.includes("ip_vs") ? ", or set kube_proxy_mode to nftables or iptables" : "";
  const fix = `install the kernel's extra modules${otherMode}`;
  return [{ code: "host-unsupported", host: name, cause: `its kernel lacks ${missing.join(", ")}`, fix }];
}

import { kubernetesTraits } from "../../artifacts/versions.ts";
import type { ObservedHost } from "../../engine/observed-host.ts";
import { presentVersion } from "../../host/programs.ts";
import { embeddedPorts } from "../../k3s/layout.ts";
import type { ClusterSpec } from "../../spec/cluster.ts";
import type { K3sSpec } from "../../spec/k3s.ts";
import { type Finding, unlessWaived } from "./finding.ts";
import type { Port } from "./ports.ts";

const flannelPorts: Readonly<Record<string, number>> = { vxlan: 8472, "wireguard-native": 51820 };

export function k3sPortsOn({ datastore }: K3sSpec, { layout: { k3s } }: ObservedHost): readonly Port[] {
  if (!k3s) return [];
  const ofEtcd = datastore.kind === "embedded-etcd" ? Object.values(embeddedPorts) : [];
  const ofServer = [{ port: k3s.httpsPort, user: "the API" }, ...ofEtcd.map((port) => ({ port, user: "etcd" }))];
  const flannel = flannelPorts[k3s.flannel];
  const ports = [
    { port: 10250, user: "kubelet" },
    ...(k3s.role === "server" ? ofServer : []),
    ...(flannel ? [{ port: flannel, protocol: "udp" as const, user: "flannel" }] : []),
  ];
  return ports.map((port) => ({ ...port, unit: k3s.unit }));
}

/** Whether a host that has never been a node of k3s can become one. */
export function checkNewK3sNode({ name: host, facts, units }: ObservedHost): readonly Finding[] {
  const findings: Finding[] = [];
  if (units.get("nm-cloud-setup")?.enabled) {
    const cause = "nm-cloud-setup is enabled, and its routes would take the pods' traffic off the host";
    findings.push({ code: "host-occupied", host, cause, fix: "disable its service and its timer, and reboot" });
  }
  if (facts.selinuxEnforcing) {
    const cause = "SELinux is enforcing; kubekeel leaves it so, but installs no policy and labels no file";
    const fix = "install k3s-selinux first; if pods are denied access, run `restorecon` on k3s and its data directory";
    findings.push({ code: "selinux-enforcing", host, cause, fix, onlyWarns: true });
  }
  return findings;
}

/** For a host that is to get its first release of those that refuse cgroup v1. There is no way back from an upgrade. */
export function checkK3sCgroups({ k3s, versions, waivedChecks }: ClusterSpec, host: ObservedHost): readonly Finding[] {
  const node = k3s?.nodes.find((one) => one.host === host.name);
  if (!k3s || !node || host.facts.cgroupVersion !== 1) return [];
  const refuses = (release = "1.0.0"): boolean => kubernetesTraits(release.replace(/[-+].*/, "")).refusesCgroupV1;
  const isAllowed = [node.config["kubelet-arg"]].flat().some((flag) => /^-*fail-cgroupv1=false$/.test(String(flag)));
  if (isAllowed || !refuses(versions.kubernetes) || refuses(presentVersion(host, "k3s"))) return [];
  return unlessWaived(waivedChecks, "SystemVerification", {
    code: "host-unsupported",
    host: host.name,
    cause: `it uses cgroup v1, on which k3s ${k3s.version} will not start`,
    fix: "boot it with cgroup v2, or give it the kubelet-arg fail-cgroupv1=false",
  });
}

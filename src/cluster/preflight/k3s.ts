import type { ObservedHost } from "../../engine/observed-host.ts";
import { embeddedPorts } from "../../k3s/layout.ts";
import type { K3sSpec } from "../../spec/k3s.ts";
import type { Finding } from "./finding.ts";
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
    const cause = "SELinux is enforcing; kubekeel leaves it so, but installs no policy";
    findings.push({ code: "selinux-enforcing", host, cause, fix: "install k3s-selinux first", onlyWarns: true });
  }
  return findings;
}

import type { Problem } from "../errors.ts";
import type { Role } from "./cluster.ts";
import { type Layout, union } from "./dialects/layout.ts";
import type { Audience } from "./settings/setting.ts";

export interface Member {
  readonly name: string;
  readonly roles: readonly Role[];
}

export function audiencesOf(layout: Layout): Record<Audience, readonly string[]> {
  const { members, controlPlane, workers, etcdClients } = layout;
  return {
    all: union(members, controlPlane, workers, etcdClients),
    members,
    "control-plane": controlPlane,
    nodes: union(controlPlane, workers),
  };
}

export function hostsOf(layout: Layout): Member[] {
  const holders = [
    ["etcd", new Set(layout.members)],
    ["control-plane", new Set(layout.controlPlane)],
    ["worker", new Set(layout.workers)],
  ] as const;
  return audiencesOf(layout).all.map((name) => ({
    name,
    roles: holders.filter(([, hosts]) => hosts.has(name)).map(([role]) => role),
  }));
}

export function topologyRefusals(layout: Layout): Problem[] {
  const isDeclared = layout.dialect === "kubekeel_groups";
  const problems = audiencesOf(layout).all.flatMap(checkHostName);
  if (layout.distribution === "k3s" && !layout.ownEtcd && layout.etcdClients.length > 0) {
    problems.push({
      code: "topology-invalid",
      cause: "there are etcd_clients, but no etcd that kubekeel builds",
      fix: "remove them, or give etcd hosts of its own",
    });
  }
  if (layout.doubt) problems.push(layout.doubt);
  if (layout.members.length === 0 && layout.distribution !== "k3s") {
    problems.push({
      code: "topology-invalid",
      cause: "no host is an etcd member",
      fix: isDeclared
        ? "give kubekeel_groups an `etcd` entry; the control plane's group will do"
        : "put one, three or five hosts in the group `etcd`; the control-plane hosts will do",
    });
  }
  if (layout.distribution !== "etcd" && layout.controlPlane.length === 0) {
    problems.push({
      code: "topology-invalid",
      cause: "there are workers, but no control-plane host",
      fix: isDeclared ? "give kubekeel_groups a `control_plane` entry" : "put a host in the group `kube_control_plane`",
    });
  }
  return problems;
}

function checkHostName(host: string): Problem[] {
  if (/^\w[\w.-]{0,199}$/.test(host)) return [];
  return [
    {
      code: "inventory-invalid",
      cause: `the host name ${JSON.stringify(host)} cannot be part of a file's name or a certificate`,
      fix: "name the host with at most 200 letters, digits and ._-, and give its address in ansible_host",
    },
  ];
}

export function topologyWarnings(layout: Layout): Problem[] {
  const size = layout.members.length;
  if (size === 0 || size % 2 === 1) return [];
  return [
    {
      code: "topology-fragile",
      cause: `${size} etcd members tolerate no more failures than ${size - 1}`,
      fix: `use ${size - 1} or ${size + 1}`,
    },
  ];
}

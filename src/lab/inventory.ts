import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import type { Variables } from "../inventory/types.ts";
import { connectionVariables } from "./access.ts";
import { type Lab, labFile } from "./layout.ts";
import type { Mirror } from "./mirror.ts";
import type { Member, Role } from "./request.ts";

const groups: Readonly<Record<Role, string>> = {
  etcd: "etcd",
  "control-plane": "kube_control_plane",
  worker: "kube_node",
};

/** The versions that the mirror has, and what Kubernetes needs on hosts that share a kernel and have no route out. */
export function labSettings({ versions }: Mirror): Variables {
  if (!versions.kube_version) return versions;
  const minor = Number(versions.kube_version.split(".")[1]);
  return {
    ...versions,
    kube_network_plugin: "bridge",
    loadbalancer_apiserver_type: "haproxy",
    // The kernel's configuration cannot be read, and Debian's etcd is older than kubeadm likes.
    kubeadm_ignore_preflight_errors: ["SystemVerification", "ExternalEtcdVersion"],
    // The machine may not let a host lower an OOM score.
    containerd_extra_runtime_args: { restrict_oom_score_adj: true },
    kube_proxy_oom_score_adj: 0,
    kubelet_config_extra_args: {
      oomScoreAdj: 0,
      // The disk is the machine's, and an image that is collected cannot be pulled again.
      imageGCHighThresholdPercent: 100,
      evictionHard: { "nodefs.available": "0%", "imagefs.available": "0%" },
    },
    kube_proxy_mode: minor >= 31 ? "nftables" : "iptables",
    // Zero leaves the kernel's connection tracking as it is.
    kube_proxy_conntrack_max_per_core: 0,
    kube_proxy_conntrack_tcp_established_timeout: "0s",
    kube_proxy_conntrack_tcp_close_wait_timeout: "0s",
  };
}

export function hostsFile(members: readonly Member[]): string {
  const sections = [["[all]", ...members.map((host) => `${host.name} ansible_host=${host.address}`)]];
  for (const [role, group] of Object.entries(groups)) {
    const names = members.filter((host) => host.roles.some((own) => own === role)).map((host) => host.name);
    if (names.length > 0) sections.push([`[${group}]`, ...names]);
  }
  return `${sections.map((lines) => lines.join("\n")).join("\n\n")}\n`;
}

export async function writeInventory(lab: Lab, members: readonly Member[], mirror: Mirror): Promise<void> {
  const inventory = labFile(lab, "inventory");
  const variables = join(inventory, "group_vars", "all");
  const notice = "# `kubekeel lab up` rewrites this file. Put your own settings in another.\n";
  const yaml = (values: Variables): string => notice + stringify(values, { version: "1.1", lineWidth: 0 });
  await mkdir(variables, { recursive: true });
  await writeFile(join(inventory, "hosts.ini"), notice + hostsFile(members));
  // Files are read in the order of their names, so these lose to any of the user's.
  await writeFile(join(variables, "00-connection.yml"), yaml(connectionVariables(lab)));
  await writeFile(join(variables, "00-lab.yml"), yaml(labSettings(mirror)));
}

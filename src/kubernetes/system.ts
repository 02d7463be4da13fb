import type { SystemNeeds } from "../engine/system-review.ts";
import type { KubernetesSpec, NodeSpec } from "../spec/cluster.ts";

const ipvsModules = ["ip_vs", "ip_vs_rr", "ip_vs_wrr", "ip_vs_sh"];

/** What Kubernetes needs of the system beneath it. */
export function systemNeeds({ kubeProxy, outsideBalancer, network }: KubernetesSpec, node: NodeSpec): SystemNeeds {
  const { name, address } = outsideBalancer ?? {};
  return {
    commands: ["tar", "gzip", "curl", "iptables", "conntrack", "modprobe"],
    kernel: {
      modules: ["overlay", "br_netfilter", "nf_conntrack", ...(kubeProxy?.mode === "ipvs" ? ipvsModules : [])],
      sysctls: { "net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1" },
      swapOff: node.kubeletConfig.failSwapOn !== false,
    },
    extraSysctls: node.sysctls,
    unmanagedLinks: [
      ...(network.plugin === "calico" ? ["cali*", "tunl*", "vxlan.calico"] : []),
      ...(kubeProxy?.mode === "ipvs" ? ["kube-ipvs0"] : []),
    ],
    hostsEntry: name && address && name !== address ? `${address} ${name}` : undefined,
  };
}

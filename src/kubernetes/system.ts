import type { SystemNeeds } from "../engine/system-review.ts";
import type { KubernetesSpec, NodeSpec } from "../spec/cluster.ts";

const ipvsModules = ["ip_vs", "ip_vs_rr", "ip_vs_wrr", "ip_vs_sh"];

/** What Kubernetes needs of the system beneath it. */
export function systemNeeds(
  { kubeProxy, outsideBalancer, network, inherited }: KubernetesSpec,
  node: NodeSpec,
): SystemNeeds {
  const { name, address } = outsideBalancer ?? {};
  const hostsEntry = name && address && name !== address ? `${address} ${name}` : undefined;
  if (node.inherited?.adopted) return adoptedNeeds(node, name === inherited?.endpoint.host ? undefined : hostsEntry);
  const mode = kubeProxy && (kubeProxy.mode ?? inherited?.proxyMode);
  return {
    commands: ["tar", "gzip", "curl", "iptables", "conntrack", "modprobe"],
    kernel: {
      modules: ["overlay", "br_netfilter", "nf_conntrack", ...(mode === "ipvs" ? ipvsModules : [])],
      sysctls: { "net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1" },
      swapOff: node.kubeletConfig.failSwapOn !== false,
    },
    extraSysctls: node.sysctls,
    unmanagedLinks: [
      ...(network.plugin === "calico" ? ["cali*", "tunl*", "vxlan.calico"] : []),
      ...(mode === "ipvs" ? ["kube-ipvs0"] : []),
    ],
    hostsEntry,
  };
}

/** The other tool has set the system up, so only what the inventory adds is done. The waits use `curl`. */
function adoptedNeeds({ sysctls }: NodeSpec, hostsEntry: string | undefined): SystemNeeds {
  if (!hostsEntry && Object.keys(sysctls).length === 0) return { commands: ["curl"] };
  return {
    commands: ["curl"],
    kernel: { modules: [], sysctls: {}, swapOff: false },
    extraSysctls: sysctls,
    hostsEntry,
  };
}

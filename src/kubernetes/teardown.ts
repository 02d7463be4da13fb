import { launcherPath, unitNames } from "../etcd/layout.ts";
import { ctr } from "../host/images.ts";
import { type NodeLayout, replacedDir } from "../host/record.ts";
import { sh } from "../ssh/quote.ts";
import { paths } from "./layout.ts";
import { bridgeUnit } from "./network/bridge.ts";

// Scripts that run after `teardownFunctions`.

/** What the kubelet, the runtime and the network plugins make for themselves. */
const podState = [
  paths.kubeletDir,
  "/var/log/pods",
  "/var/lib/cni",
  "/var/lib/calico",
  "/run/flannel",
  "/run/calico",
  "/run/cilium",
];
const inhibitorConfig = "/etc/systemd/logind.conf.d/99-kubelet.conf";
const pluginConfigs = ["10-calico.conflist", "calico-kubeconfig", "10-flannel.conflist", "05-cilium.conflist"];
const podLinks = [
  "cni0",
  "kube-ipvs0",
  "flannel.1",
  "flannel-v6.1",
  "flannel-wg",
  "vxlan.calico",
  "cilium_host",
  "cilium_net",
  "cilium_vxlan",
  "cilium_geneve",
];

const launchers = Object.values(unitNames).map((unit) => launcherPath({ unit }));

/** The runtime and its images are not kubekeel's, so only the kubelet's containers go. */
function adoptedNodeScript(runtimeDir: string): string {
  return `
own kubelet || exit 0
halt kubelet
pods() { ${ctr(runtimeDir)} "$@" 2>/dev/null || true; }
systemctl kill --signal=KILL kubepods.slice 2>/dev/null || true
for id in $(pods tasks ls -q); do pods tasks rm --force "$id"; done
for id in $(pods containers ls -q); do pods containers rm "$id"; done
systemctl stop kubepods.slice 2>/dev/null || true
${sh`rm -f ${[paths.kubeletKubeconfig, replacedDir + paths.kubeletClient]}`}
`;
}

export function nodeScript({ containerdRootDir, containerdStateDir, podSubnet, runtimeDir }: NodeLayout): string {
  if (runtimeDir) return adoptedNodeScript(runtimeDir) + podTracesScript(podSubnet);
  return (
    sh`
if own ${bridgeUnit}; then halt ${bridgeUnit}; fi
own containerd || exit 0
if own kubelet; then halt kubelet; fi
systemctl kill --signal=KILL kubepods.slice 2>/dev/null || true
# A member of etcd may still need it, and then it goes with the last of the host's files.
grep -qs '^# etcd .* in containerd,' ${launchers} || remove_containerd ${[containerdRootDir, containerdStateDir]}
systemctl stop kubepods.slice 2>/dev/null || true
# A worker that joined the control plane had these from its kubelet, so they are nothing to put back.
rm -f ${[paths.kubeletKubeconfig, replacedDir + paths.kubeletKubeconfig, replacedDir + paths.kubeletClient]}
` + podTracesScript(podSubnet)
  );
}

/** Once no pod runs: deletes their state, and that in `more` folders, and their links, routes and rules. */
export function podTracesScript(podSubnet: string, more: readonly string[] = []): string {
  return sh`
folders=(${[...podState, ...more]})
for folder in "\${folders[@]}"; do unmount_below "$folder"; done
for folder in "\${folders[@]}"; do empty "$folder"; done
rm -f /var/log/containers/*.log ${[inhibitorConfig, ...pluginConfigs.map((name) => `${paths.cniConfigs}/${name}`)]}

for namespace in /run/netns/cni-*; do [[ ! -e $namespace ]] || ip netns delete "\${namespace##*/}"; done
for link in ${podLinks}; do ip link delete $link 2>/dev/null || true; done
[[ -z ${podSubnet} ]] || ip route flush root ${podSubnet} 2>/dev/null || true
for family in ip ip6; do
  nft delete table $family kube-proxy 2>/dev/null || true
  rules=$("$family"tables-save 2>/dev/null) || continue
  printf '%s\\n' "$rules" | grep -vE '(^:|-[Ajg] )(KUBE-|KUBEKEEL-|CNI-|FLANNEL-|cali-|CILIUM_)' | "$family"tables-restore || true
done
`;
}

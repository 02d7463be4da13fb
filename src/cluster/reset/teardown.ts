import { bootstrapFile, launcherPath, unitNames } from "../../etcd/layout.ts";
import { changing, markPath } from "../../host/files.ts";
import {
  ledgerPath,
  type MemberLayout,
  marks,
  type NodeLayout,
  recordDir,
  recordPath,
  replacedDir,
} from "../../host/record.ts";
import { mustRun } from "../../host/script.ts";
import { hostsLineScript } from "../../host/system.ts";
import { paths } from "../../kubernetes/layout.ts";
import { bridgeUnit } from "../../kubernetes/network/bridge.ts";
import { sh } from "../../ssh/quote.ts";
import type { Connection } from "../../ssh/types.ts";
import type { ResetAction } from "./plan.ts";

/**
 * `own UNIT` is true only of a unit that kubekeel wrote: a run may have died after the record and before the unit, and
 * what it never set up is not its to delete. `empty` refuses rather than delete through a mount, which `-xdev` alone
 * would do for a bind mount from the same disk.
 */
const functions = `${changing}${sh`
own() { grep -qsxF "/etc/systemd/system/$1.service" ${ledgerPath}; }
halt() {
  systemctl disable --quiet "$1" 2>/dev/null || true
  [[ $(systemctl show -p LoadState --value "$1") == not-found ]] || systemctl stop "$1"
  systemctl reset-failed "$1" 2>/dev/null || true
}
mounts_below() {
  local point top=$(realpath -m -- "$1")
  while read -r _ _ _ _ point _; do
    printf -v point %b "\${point//\\\\/\\\\0}"
    [[ $point != "$top"/* ]] || printf '%s\\0' "$point"
  done </proc/self/mountinfo | sort -rz
}
unmount_below() {
  local point
  while IFS= read -r -d '' point; do timeout 20 umount -- "$point" || umount --lazy -- "$point" || true; done < <(mounts_below "$1")
}
empty() {
  [[ -d $1 ]] || return 0
  local left=$(mounts_below "$1" | tr '\\0' ' ')
  [[ -z $left ]] || { echo "$1 was not emptied: something is mounted at $left" >&2; return 1; }
  find "$1/" -xdev -mindepth 1 -delete
  rmdir -- "$1" 2>/dev/null || true
}
# Its shims are in its unit, so this needs no working runtime.
remove_containerd() {
  local folder
  systemctl kill --signal=KILL containerd 2>/dev/null || true
  halt containerd
  for folder; do unmount_below "$folder"; done
  for folder; do empty "$folder"; done
}
`}`;

export async function tearDown(connection: Connection, action: ResetAction): Promise<void> {
  await mustRun(connection, "reset it", functions + scriptOf(action));
}

function scriptOf(action: ResetAction): string {
  switch (action.type) {
    case "remove-member":
      return memberScript(action.member);
    case "remove-node":
      return nodeScript(action.node);
    case "remove-files":
      return hostsLineScript() + containerdScript + filesScript;
  }
}

/** One rename takes the data away, so a kill never leaves half a store that etcd might start on. */
function memberScript(member: MemberLayout): string {
  return sh`
own ${member.unit} || exit 0
halt ${member.unit}
# The two differ until a move of the data has been finished.
for data in ${member.dataDir} $(cat ${markPath(marks.store(member.unit))} 2>/dev/null); do
  empty "$data/.member.kubekeel"
  empty "$data/member.reset"
  [[ ! -d $data/member ]] || mv -T -- "$data/member" "$data/member.reset"
  empty "$data/member.reset"
  rmdir -- "$data" 2>/dev/null || true
done
rm -f ${bootstrapFile(member)}
`;
}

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
  "flannel-wg",
  "vxlan.calico",
  "cilium_host",
  "cilium_net",
  "cilium_vxlan",
  "cilium_geneve",
];

const launchers = Object.values(unitNames).map((unit) => launcherPath({ unit }));

function nodeScript({ containerdRootDir, containerdStateDir, podSubnet }: NodeLayout): string {
  return sh`
if own ${bridgeUnit}; then halt ${bridgeUnit}; fi
own containerd || exit 0
if own kubelet; then halt kubelet; fi
systemctl kill --signal=KILL kubepods.slice 2>/dev/null || true
# A member of etcd may still need it, and then it goes with the last of the host's files.
grep -qs '^# etcd .* in containerd,' ${launchers} || remove_containerd ${[containerdRootDir, containerdStateDir]}
systemctl stop kubepods.slice 2>/dev/null || true

folders=(${podState})
for folder in "\${folders[@]}"; do unmount_below "$folder"; done
for folder in "\${folders[@]}"; do empty "$folder"; done
rm -f /var/log/containers/*.log ${[paths.kubeletKubeconfig, inhibitorConfig, ...pluginConfigs.map((name) => `${paths.cniConfigs}/${name}`)]}

for namespace in /run/netns/cni-*; do [[ ! -e $namespace ]] || ip netns delete "\${namespace##*/}"; done
for link in ${podLinks}; do ip link delete $link 2>/dev/null || true; done
ip route flush root ${podSubnet} 2>/dev/null || true
for family in ip ip6; do
  nft delete table $family kube-proxy 2>/dev/null || true
  rules=$("$family"tables-save 2>/dev/null) || continue
  printf '%s\\n' "$rules" | grep -vE '(^:|-[Ajg] )(KUBE-|KUBEKEEL-|CNI-|FLANNEL-|cali-|CILIUM_)' | "$family"tables-restore || true
done
`;
}

/** One that was there for etcd, if only before a migration, is in no record: its configuration says where its state is. */
const containerdScript = sh`
if own containerd && grep -qs '^# Written by kubekeel' ${paths.containerdConfig}; then
  remove_containerd $(sed -nE '/^\\[/q; s/^(root|state) = "(.*)"$/\\2/p' ${paths.containerdConfig})
fi
`;

/** The record goes last, so that an interrupted reset can be run again. */
const filesScript = sh`
ledger=${ledgerPath} replaced=${replacedDir}
if [[ -e $ledger ]]; then
  while IFS= read -r path; do
    [[ $path != */ ]] || continue
    rm -f -- "$path" "\${path%/*}/.\${path##*/}.kubekeel"
    [[ ! -e $replaced$path && ! -L $replaced$path ]] || cp -aT -- "$replaced$path" "$path"
  done <$ledger
  sort -r $ledger | while IFS= read -r path; do [[ $path != */ ]] || rmdir -- "$path" 2>/dev/null || true; done
  rm -- $ledger
fi
[[ ! -d /run/systemd/system ]] || systemctl daemon-reload
find ${recordDir} -xdev -mindepth 1 ! -path ${recordPath} -delete
rm -r ${recordDir}
`;

import type { Recipe } from "./cache.ts";
import { gateway, loginUser } from "./layout.ts";

const packages = [
  ...["systemd", "systemd-sysv", "dbus", "openssh-server", "sudo"],
  ...["iproute2", "iptables", "nftables", "conntrack", "kmod", "procps"],
  ...["ca-certificates", "curl", "openssl"],
  // For etcd in a container. Hosts cannot install packages.
  ...["podman", "crun", "netavark"],
  // For scheduled backups.
  "age",
  // For the API's virtual IP.
  "keepalived",
  // For Ansible, which can be pointed at the same hosts.
  "python3",
];

/** These would change the shared kernel, or fail for want of hardware or a route out. */
const maskedUnits = [
  ...["systemd-udevd.service", "systemd-modules-load.service", "systemd-sysctl.service", "systemd-pstore.service"],
  ...["systemd-binfmt.service", "proc-sys-fs-binfmt_misc.automount", "systemd-journald-audit.socket"],
  ...["getty.target", "console-getty.service"],
  ...["sys-kernel-debug.mount", "sys-kernel-tracing.mount", "sys-kernel-config.mount"],
  ...["dev-hugepages.mount", "sys-fs-fuse-connections.mount"],
  ...["apt-daily.timer", "apt-daily-upgrade.timer", "fstrim.timer"],
  ...["netavark-dhcp-proxy.service", "netavark-dhcp-proxy.socket"],
];

/** The read-only root that all hosts share. It holds no key and no identity. */
export const baseImage: Recipe = {
  name: "debian-13",
  title: "the Debian 13 base image",
  script: `
mmdebstrap --quiet --variant=minbase --include=${packages.join(",")} trixie "$out" "$debian"
cd "$out"
chmod 755 .
for unit in ${maskedUnits.join(" ")}; do ln -sf /dev/null "etc/systemd/system/$unit"; done

# containerd would take podman's network for that of the pods.
rm -rf etc/cni

: >etc/machine-id
rm -f etc/ssh/ssh_host_* etc/resolv.conf
echo 'HostKey /etc/ssh/ssh_host_ed25519_key' >etc/ssh/sshd_config.d/host-key.conf
echo 'nameserver ${gateway}' >etc/resolv.conf

chroot . useradd --create-home --shell /bin/bash --password '*' ${loginUser}
echo '${loginUser} ALL=(ALL) NOPASSWD: ALL' >etc/sudoers.d/${loginUser}
chmod 440 etc/sudoers.d/${loginUser}
`,
};

import type { Admission } from "./cage.ts";
import { bash, type Command } from "./commands.ts";
import { loginUser } from "./layout.ts";

/** A host cannot load modules, so its `modprobe` is told that the shared kernel has these built in. */
export const kernelModules = ["overlay", "bridge", "veth", "br_netfilter", "nf_conntrack", "nf_tables", "vxlan"];

// The cgroup namespace takes its root from where the process is, so it is made after the move.
const joinCgroups = `
while read -r cgroup; do echo 0 >"$cgroup/cgroup.procs"; done <<<"$cgroups"
exec unshare --cgroup "$@"
`;

// Relative paths, since a comma or colon in the lab's own would break overlay's options.
const mountDisk = `
mount --make-rprivate /
mkdir -p "$disk"/{upper,work,root}
cd "$disk"
[[ -d base ]] || ln -sfn "$base" base
mount -t overlay -o lowerdir=base,upperdir=upper,workdir=work overlay root
# An overlay cannot be the upper layer of another.
for name in containerd containers kubelet; do
  mkdir -p "$name" "root/var/lib/$name"
  mount --bind "$name" "root/var/lib/$name"
done
mount -t tmpfs -o mode=755 tmpfs root/run
`;

const mountDevices = `
mount -t tmpfs -o mode=755 tmpfs root/dev
for name in null zero full random urandom tty; do
  touch "root/dev/$name"
  mount --bind "/dev/$name" "root/dev/$name"
done
mkdir root/dev/{pts,shm}
mount -t devpts -o newinstance,ptmxmode=666,gid=5,mode=620 devpts root/dev/pts
ln -s pts/ptmx root/dev/ptmx
ln -s null root/dev/kmsg

# systemd drops a device rule in silence where it cannot enforce it. No driver has this number.
mknod root/dev/probe b 60 0
if [[ $(head -c0 root/dev/probe 2>&1) != *'not permitted'* ]]; then
  echo 'the cgroup does not deny block devices' >&2
  exit 1
fi
rm root/dev/probe
`;

const mountKernel = `
mount -t sysfs -o ro sysfs root/sys
mount -t proc proc root/proc
mount --bind root/proc/sys root/proc/sys
mount --bind root/proc/sys/net root/proc/sys/net
mount -o remount,bind,ro root/proc/sys
[[ ! -e /proc/sysrq-trigger ]] || mount --bind -o ro root/proc/sysrq-trigger root/proc/sysrq-trigger

# stand_in PATH <CONTENT: a plain file in the place of one under /proc.
stand_in() {
  mkdir -p "$(dirname "root/run/proc/$1")"
  cat >"root/run/proc/$1"
  mount --bind "root/run/proc/$1" "root/proc/$1"
}
# kubelet insists on setting these, which are the whole machine's.
for name in sys/vm/{overcommit_memory,panic_on_oom} sys/kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
  stand_in "$name" <"/proc/$name"
done
# The machine's swap is not the host's to use, or to turn off.
[[ ! -e /proc/swaps ]] || stand_in swaps <<<"$(head -n1 /proc/swaps)"
`;

// Files are written from inside, where a link that the host made cannot lead to the machine's own.
const enterRoot = `
host_key=$(<"$host_key_file")
authorized_key=$(<"$authorized_key_file")
cd root
mkdir -p .old
pivot_root . .old
hash -r
umount --lazy /.old
rmdir /.old
mount --make-rshared /
`;

const provision = `
if [[ ! -e /var/lib/provisioned ]]; then
  echo "$host_name" >/etc/hostname
  printf '127.0.0.1 localhost %s\\n::1 localhost\\n' "$host_name" >/etc/hosts
  (umask 077 && echo "$host_key" >/etc/ssh/ssh_host_ed25519_key)
  for home in /root /home/${loginUser}; do
    mkdir -p -m 700 "$home/.ssh"
    echo "$authorized_key" >"$home/.ssh/authorized_keys"
    chown -R --reference="$home" "$home/.ssh"
  done
  touch /var/lib/provisioned
fi

modules=/usr/lib/modules/$(uname -r)
mkdir -p "$modules"
printf 'kernel/%s.ko\\n' ${kernelModules.join(" ")} >"$modules/modules.builtin"
depmod 2>/dev/null
`;

const startInit = `
exec env -i container=kubekeel-lab /usr/bin/setpriv --bounding-set=-sys_module,-sys_time,-sys_boot,-sys_rawio \\
  /sbin/init "$@"
`;

/**
 * Becomes a host's PID 1, in new namespaces, and stays as long as the host does.
 * It reads `$cgroups`, `$disk`, `$base`, `$host_name`, `$host_key_file` and `$authorized_key_file`.
 */
export function bootCommand({ mountScript, initArguments }: Admission): Command {
  const script = [mountDisk, mountDevices, mountKernel, mountScript, enterRoot, provision, startInit].join("\n");
  return [
    "unshare",
    ...["--mount", "--pid", "--uts", "--ipc", "--fork"],
    ...[...bash(joinCgroups), "join-cgroups"],
    ...[...bash(script), "boot", ...initArguments],
  ];
}

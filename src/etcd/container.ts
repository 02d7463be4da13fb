import { dirname } from "node:path/posix";
import { ctr } from "../host/images.ts";
import type { MemberLayout } from "../host/record.ts";
import { commandLine, managedNotice } from "../host/unit-file.ts";
import type { EtcdContainerSpec, EtcdRuntime } from "../spec/cluster.ts";
import { sh } from "../ssh/quote.ts";
import { launcherPath } from "./layout.ts";
import { podScript, podSections } from "./static-pod.ts";

/** Not the kubelet's, which collects the images that no pod uses. */
export const containerNamespace = "etcd";

/** What a launcher starts. */
export interface Launch extends Pick<EtcdContainerSpec, "runtime" | "image"> {
  readonly version: string;
}

/** The settings of a member's unit that differ in a container. No runtime tells systemd when etcd is ready. */
export function containerSections(member: MemberLayout, runtime: EtcdRuntime) {
  const launch = ["/bin/bash", "-e", launcherPath(member)];
  if (runtime === "kubeadm") return podSections(launch);
  // Wanted, not required: a restart of the daemon must not become one of the member.
  const daemon = runtime === "podman" ? [] : [`${runtime}.service`];
  return {
    unit: { Wants: ["network-online.target", ...daemon], After: daemon },
    service: {
      Type: "simple",
      ExecStart: commandLine(...launch),
      ExecStopPost: `-${commandLine(...launch, "remove")}`,
      RuntimeDirectory: `${member.unit}-container`,
      RuntimeDirectoryMode: "0700",
      SyslogIdentifier: member.unit,
      KillMode: "mixed",
    },
  };
}

/**
 * The unit's main process. It hands on the variables that systemd has read, bootstrap flags included: a runtime given
 * the same files would take their quotes for part of the values.
 */
export function launcher(member: MemberLayout, binDir: string, { runtime, image, version }: Launch): string {
  const heading = `${managedNotice}# etcd ${version} in ${runtime}, from ${image}`;
  if (runtime === "kubeadm") return `${heading}\n${podScript(member, image)}`;
  const { remove, run } = runtime === "containerd" ? throughContainerd(binDir) : throughEngine(runtime, member);
  const certificates = mountedFolder(member);
  return `${heading}
${sh`name=${member.unit} image=${image} certificates=${certificates} state=${`/run/${member.unit}-container`}`}

${remove}
remove >/dev/null 2>&1 || true
[[ $1 != remove ]] || exit 0

mkdir -p -m 700 "$ETCD_DATA_DIR"
for variable in "\${!ETCD_@}"; do printf '%s=%s\\n' "$variable" "\${!variable}"; done >"$state/environment"
${run}
`;
}

/** The one folder that a container sees beside its data. Without TLS any will do. */
export function mountedFolder({ authorityFile, plaintext }: Pick<MemberLayout, "authorityFile" | "plaintext">): string {
  return plaintext ? "/etc/ssl" : dirname(authorityFile);
}

export function parseLauncher(text = ""): Launch | undefined {
  const [, version, runtime, image] =
    /^# etcd (\S+) in (containerd|podman|docker|kubeadm), from (\S+)$/m.exec(text) ?? [];
  return version && image ? { version, runtime: runtime as EtcdRuntime, image } : undefined;
}

interface Scripts {
  readonly remove: string;
  readonly run: string;
}

function throughEngine(runtime: "podman" | "docker", { inherited }: MemberLayout): Scripts {
  // An adopted host may have a docker from before 20.10, which lacks the flag.
  const pull = inherited && runtime === "docker" ? "" : " --pull never";
  const own = runtime === "podman" ? "--cgroups no-conmon --ulimit host" : '--ulimit "nofile=$(ulimit -Hn)"';
  return {
    remove: `remove() { ${runtime} rm --force "$name"; }`,
    run: `exec ${runtime} run --name "$name"${pull} --network host --user 0:0 --log-driver none \\
  --security-opt label=disable ${own} --env-file "$state/environment" \\
  --volume "$ETCD_DATA_DIR:$ETCD_DATA_DIR" --volume "$certificates:$certificates:ro" --entrypoint etcd "$image"`,
  };
}

/** An attached `ctr run` ends when containerd restarts, so the launcher watches and signals the process itself. */
function throughContainerd(binDir: string): Scripts {
  const client = ctr(binDir, containerNamespace);
  return {
    remove: `remove() {
  systemctl is-active --quiet containerd || return
  ${client} tasks delete --force "$name"
  ${client} containers delete "$name"
  ${client} snapshots remove "$name"
}`,
    run: `mkfifo "$state/log"
cat <>"$state/log" &
trap "kill $!" EXIT
stop() { stopping=1; [[ ! -s $state/pid ]] || kill "$(<"$state/pid")" || true; }
trap stop TERM
${client} run --detach --net-host --user 0:0 \\
  --env-file "$state/environment" --pid-file "$state/pid" --log-uri "file://$state/log" \\
  --mount "type=bind,src=$ETCD_DATA_DIR,dst=$ETCD_DATA_DIR,options=rbind:rw" \\
  --mount "type=bind,src=$certificates,dst=$certificates,options=rbind:ro" "$image" "$name" etcd
pid=$(<"$state/pid")
# ctr allows 1,024 open files, and not every release has a flag for that.
prlimit --pid "$pid" --nofile="$(ulimit -Hn)" || true
tail --pid "$pid" --sleep-interval 0.1 --follow /dev/null &
wait $! || wait $!
[[ $stopping ]]`,
  };
}

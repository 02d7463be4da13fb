// What runs on a host, whoever put it there. A process tells what is in force; its files only what was meant.

import { posix } from "node:path";
import type { Strings } from "../spec/cluster.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import { type Mount, parseMounts, pathOnHost } from "./mounts.ts";
import { gatherReport, parseProperties, type Report } from "./report.ts";

/** As the kernel names them, which cuts at 15 characters. */
const programs = ["etcd", "kube-apiserver", "kube-controller", "kubelet"] as const;

export interface Process {
  readonly program: (typeof programs)[number];
  /** Without the program's own name. They may hold secrets. */
  readonly args: readonly string[];
  /** Only etcd's variables. */
  readonly environment: Strings;
  readonly setting: "host" | "container" | "pod";
  readonly unit?: string;
  readonly environmentFiles: readonly string[];
  /** Only of a kubelet that root runs on the host itself: no other program is safe to run and ask. */
  readonly version?: string;
  /** Its program's file, with " (deleted)" at the end if that has been replaced. */
  readonly executable: string;
  /** Only for an etcd that docker or podman runs. */
  readonly container?: { readonly engine: string; readonly image: string };
  /** The file of its unit, and the drop-ins. */
  readonly unitFiles: readonly string[];
  /** Takes a path as the process would. Undefined if only its container has the file. */
  onHost(path: string): string | undefined;
}

/** k3s overwrites its arguments and environment to hide its token, so its unit must speak for it. */
export interface K3sUnit {
  readonly unit: string;
  readonly args: readonly string[];
  readonly environmentFiles: readonly string[];
  readonly version?: string;
}

export interface Running {
  readonly processes: readonly Process[];
  readonly k3s: readonly K3sUnit[];
}

/** Prints the `/proc/PID/comm` of each. */
export const findProcesses = `grep -lsxE '${programs.join("|")}' /proc/[0-9]*/comm`;

export const findK3sUnits = "systemctl list-units --plain --no-legend --type=service --state=active,activating 'k3s*'";

/** Only k3s itself is asked for its version: a script such as `k3s-killall.sh` would ignore the flag, and do its work. */
export const describeK3sUnits = `
for unit in $(${findK3sUnits} | cut -d ' ' -f 1); do
  shown=$(systemctl show -p Id,EnvironmentFiles,ExecStart -- "$unit")
  [[ $shown =~ path=(/[^\\ ]*/k3s[^\\ /]*)\\  ]] || continue
  entry k3s "$unit"; echo "$shown"
  program=\${BASH_REMATCH[1]}
  [[ $program =~ /k3s(-v?[0-9][^/]*|-arm64|-armhf)?$ ]] || continue
  entry version "$unit"; timeout 10 "$program" --version
done 2>/dev/null
`;

const unitProperties = "Id,EnvironmentFiles,FragmentPath,DropInPaths";

const script = `
set +e
entry mounts; cat /proc/1/mountinfo
for comm in $(${findProcesses}); do
  proc=\${comm%/comm}
  # One with a network of its own is somebody's workload.
  [[ $proc/ns/net -ef /proc/1/ns/net ]] || continue
  # Any user can give a program such a name.
  [[ -O $proc ]] || ! grep -q /user.slice/ "$proc/cgroup" || continue
  # Kubespray's wrapper for a container is a script called etcd.
  [[ ! $(readlink "$proc/exe") =~ /(ba|da)?sh( |$) ]] || continue
  entry program "$proc"; cat "$comm"
  entry args "$proc"; base64 -w0 <"$proc/cmdline"
  entry environment "$proc"; grep -z ^ETCD_ "$proc/environ" | base64 -w0
  entry executable "$proc"; readlink "$proc/exe"
  entry cwd "$proc"; readlink "$proc/cwd"
  entry mounts "$proc"; cat "$proc/mountinfo"
  entry cgroup "$proc"; cat "$proc/cgroup"
  [[ $proc/root -ef / ]] || entry contained "$proc"
  unit=$(grep -o '[^/]*\\.service' "$proc/cgroup" | tail -n 1)
  [[ -z $unit ]] || { entry unit "$proc"; systemctl show -p ${unitProperties} -- "$unit"; }
  [[ $(<"$comm") != etcd || $proc/root -ef / ]] || grep -q kubepods "$proc/cgroup" || contained=1
  [[ $(<"$comm") != kubelet || ! -O $proc || ! $proc/root -ef / ]] || { entry version "$proc"; timeout 10 "$proc/exe" --version; }
done 2>/dev/null
if [[ \${contained-} ]]; then
  for engine in docker podman; do
    [[ $engine != docker ]] || systemctl is-active --quiet docker || continue
    for id in $(timeout 10 $engine ps --quiet); do
      read -r pid image < <(timeout 10 $engine inspect --format '{{.State.Pid}} {{.Config.Image}}' "$id")
      entry container "/proc/$pid"; echo "$engine $image"
    done
  done
  # A container is in no unit's cgroup, but the unit that started it has read the same variables, or runs runc.
  for unit in $(systemctl list-units --plain --no-legend --type=service --state=active 'etcd*' | cut -d ' ' -f 1); do
    main=$(systemctl show -p MainPID "$unit" | cut -d = -f 2)
    [[ $main != 0 ]] || continue
    children=$(grep -lsP "^PPid:\\t$main$" /proc/[0-9]*/status | sed s/status/environ/)
    name=$(cat "/proc/$main/environ" $children | grep -z -m 1 ^ETCD_NAME= | tr -d '\\0')
    [[ -z $name ]] || { entry starter "\${name#*=}"; systemctl show -p ${unitProperties} -- "$unit"; }
  done
fi 2>/dev/null
${describeK3sUnits}
true
`;

export async function findRunning(connection: Connection, options: RunOptions): Promise<Running> {
  return parseRunning(await gatherReport(connection, script, { ...options, purpose: "see what runs" }));
}

export function parseRunning(report: Report): Running {
  const mounts = parseMounts(report.text("mounts"));
  return {
    processes: [...report.all("program").keys()].flatMap((proc) => parseProcess(report, proc, mounts)),
    k3s: [...report.all("k3s")].map(([unit, shown]) => ({
      unit: unit.replace(/\.service$/, ""),
      args: (/argv\[\]=(.*?) ; ignore_errors=/.exec(shown)?.[1] ?? "").split(/\s+/).slice(1),
      environmentFiles: environmentFilesIn(shown),
      version: /\d\S*\+k3s\d+/.exec(report.text("version", unit))?.[0],
    })),
  };
}

function parseProcess(report: Report, proc: string, hostMounts: readonly Mount[]): readonly Process[] {
  const words = (kind: string): readonly string[] =>
    Buffer.from(report.text(kind, proc), "base64").toString().split("\0").slice(0, -1);
  const program = programs.find((one) => one === report.text("program", proc));
  const [name, ...args] = words("args");
  // It ended while it was looked at.
  if (!program || name === undefined) return [];
  // Calico's `kube-controllers` begins alike.
  if (program === "kube-controller" && !name.endsWith("kube-controller-manager")) return [];

  const [mounts, cwd] = [parseMounts(report.text("mounts", proc)), report.text("cwd", proc)];
  const environment = Object.fromEntries(words("environment").map((pair) => pair.split(/=(.*)/s, 2)));
  const isPod = report.text("cgroup", proc).includes("kubepods");
  const setting = isPod ? "pod" : report.all("contained").has(proc) ? "container" : "host";
  const starter = setting === "container" ? report.text("starter", environment.ETCD_NAME) : "";
  const shown = starter || report.text("unit", proc);
  const { Id: id = "", FragmentPath: fragment = "", DropInPaths: dropIns = "" } = parseProperties(shown);
  const unit = /^(.+)\.service$/.exec(id)?.[1];
  const [engine, image] = report.text("container", proc).split(" ");
  return [
    {
      program,
      args,
      environment,
      setting,
      // A runtime with the cgroupfs driver keeps all its containers beneath its own unit.
      unit: isPod || /^(containerd|docker|crio)$/.test(unit ?? "") ? undefined : unit,
      environmentFiles: environmentFilesIn(shown),
      unitFiles: [fragment, ...dropIns.split(" ")].filter(Boolean),
      executable: report.text("executable", proc),
      ...(engine && image && { container: { engine, image } }),
      version: /\d+\.\d+\.\d+/.exec(report.text("version", proc))?.[0],
      onHost: (path) => pathOnHost(posix.resolve("/", cwd, path), mounts, hostMounts),
    },
  ];
}

function environmentFilesIn(shown: string): readonly string[] {
  return [...shown.matchAll(/^EnvironmentFiles?=(.+) \(ignore_errors=/gm)].map(([, path = ""]) => path);
}

/** Go's flags, by name: `--name=value`, `--name value`, or a bare `--name`, which is true. The last one counts. */
export function flagsOf(args: readonly string[]): Strings {
  const pairs = args.flatMap((word, index) => {
    const [, name, value] = /^--?([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    const next = args[index + 1];
    return name ? [[name, value ?? (next === undefined || next.startsWith("-") ? "true" : next)]] : [];
  });
  return Object.fromEntries(pairs);
}

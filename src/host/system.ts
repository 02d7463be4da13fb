import { sh } from "../ssh/quote.ts";
import type { Connection } from "../ssh/types.ts";
import type { HostFacts } from "./facts.ts";
import { changing } from "./files.ts";
import { mustRun } from "./script.ts";

type Strings = Readonly<Record<string, string>>;

/** The commands whose package has another name. */
const packageNames: Readonly<Record<string, Partial<Record<HostFacts["os"]["family"], string>>>> = {
  modprobe: { debian: "kmod", rhel: "kmod" },
  conntrack: { rhel: "conntrack-tools" },
};

export function missingPackages({ commands, os }: HostFacts, needed: readonly string[]): readonly string[] {
  return needed.filter((name) => !commands.has(name)).map((name) => packageNames[name]?.[os.family] ?? name);
}

/** Exports variables such as the proxy's, in both cases: programs disagree on which they read. */
export function exporting(environment: Strings): string {
  const lines = Object.entries(environment).map(
    ([name, value]) => sh`export ${`${name}=${value}`} ${`${name.toLowerCase()}=${value}`}\n`,
  );
  return lines.join("");
}

export async function installPackages(
  connection: Connection,
  packages: readonly string[],
  proxy: Strings,
): Promise<void> {
  const install = sh`
if type -P apt-get >/dev/null; then
  # A new host is often busy with its unattended upgrades. needrestart must not restart a running member.
  export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
  apt-get -qq update || true
  apt-get -qq -o DPkg::Lock::Timeout=240 install -y --no-install-recommends ${packages}
else
  "$(type -P dnf || type -P yum)" -q install -y ${packages}
fi
`;
  // In a session of its own, with its output in a file: a lost connection must not cut the package manager off half-way.
  const detached = sh`log=/run/kubekeel.packages; setsid --wait bash -c ${install} >$log 2>&1 || { cat $log >&2; exit 1; }`;
  const script = changing + exporting(proxy) + detached;
  await mustRun(connection, `install ${packages.join(", ")}`, script, { timeoutMs: 600_000 });
}

export interface KernelSettings {
  readonly modules: readonly string[];
  readonly sysctls: Strings;
  readonly swapOff: boolean;
}

export function sysctlPath(name: string): string {
  // As in sysctl.d: where a name has both, slashes stand for the dots inside an interface's name.
  return `/proc/sys/${/^[^.]*\//.test(name) ? name : name.replace(/[./]/g, (mark) => (mark === "." ? "/" : "."))}`;
}

export async function configureKernel(connection: Connection, settings: KernelSettings): Promise<void> {
  const script = [
    ...settings.modules.map((module) => sh`[[ -d /sys/module/${module} ]] || modprobe ${module}`),
    ...Object.entries(settings.sysctls).map(([name, value]) => sh`printf '%s\\n' ${value} >${sysctlPath(name)}`),
    ...(settings.swapOff ? ["swapoff --all"] : []),
  ];
  await mustRun(connection, "set its kernel up", changing + script.join("\n"));
}

export const hostsFile = "/etc/hosts";
export const hostsLineTag = "# kubekeel";

/** Others write this file too, so kubekeel owns one line of it, not the file. With no `line`, that one is removed. */
export function hostsLineScript(line?: string): string {
  return sh`
if grep -qs ${` ${hostsLineTag}$`} ${hostsFile} || [[ -n ${line ?? ""} ]]; then
  staged=/etc/.hosts.kubekeel
  cp -a ${hostsFile} $staged
  { grep -v ${` ${hostsLineTag}$`} ${hostsFile} || [[ $? == 1 ]]; [[ -z ${line ?? ""} ]] || echo ${line ?? ""}; } >$staged
  sync $staged
  mv -f $staged ${hostsFile}
fi
`;
}

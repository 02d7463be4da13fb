import type { Connection, RunOptions } from "../ssh/types.ts";
import { findK3sUnits, findProcesses } from "./processes.ts";
import { type HostRecord, ledgerPath, marks, marksDir, parseRecord, recordPath } from "./record.ts";
import { gatherReport, parseProperties, type Report } from "./report.ts";
import { linesOf } from "./script.ts";

/** What can be asked of a host before the spec is known: the spec's templates may need it. */
export interface HostFacts {
  readonly hostname: string;
  readonly machineId: string;
  readonly os: { readonly id: string; readonly version: string; readonly family: "debian" | "rhel" | "other" };
  readonly kernel: string;
  /** The C library's version. */
  readonly glibc?: string;
  /** As `uname -m` prints it. */
  readonly machine: string;
  readonly processors: number;
  readonly memoryMb: number;
  readonly hasSystemd: boolean;
  readonly cgroupVersion: 1 | 2;
  readonly swapOn: boolean;
  readonly selinuxEnforcing: boolean;
  /** Which of the commands that kubekeel cares about are installed. */
  readonly commands: ReadonlySet<string>;
  /** How far the host's clock is ahead of this machine's. The round trip leaves a range. */
  readonly clockAheadMs: { readonly least: number; readonly most: number };
  readonly addresses: readonly InterfaceAddress[];
  readonly defaultRoute?: { readonly interface: string; readonly address: string; readonly gateway?: string };
  readonly listeningPorts: ReadonlySet<number>;
  /** The file that names the real upstream servers, where `/etc/resolv.conf` names a local stub. */
  readonly resolvConf: string;
  readonly record?: HostRecord;
  /** It has no record, or is being adopted, and runs etcd, a part of Kubernetes or k3s. */
  readonly runsServices: boolean;
  readonly marks: ReadonlyMap<string, string>;
  /** The paths that kubekeel has written. */
  readonly ownFiles: ReadonlySet<string>;
}

export interface InterfaceAddress {
  readonly interface: string;
  readonly address: string;
  readonly prefixLength: number;
}

const commands = "ip flock tar gzip curl age iptables conntrack modprobe keepalived podman docker apt-get dnf yum";
const resolvedUpstreams = "/run/systemd/resolve/resolv.conf";

const script = `
entry time; date +%s%3N
entry uname; uname -nrm
entry glibc; getconf GNU_LIBC_VERSION 2>/dev/null || true
entry processors; nproc
entry commands; for name in ${commands}; do type -P "$name" >/dev/null && echo "$name"; done
entry addresses; ip -o addr show scope global 2>/dev/null || true
# A look-up in the routing table: nothing is sent.
entry route; ip -o -4 route get 198.51.100.1 2>/dev/null || true
entry listening; grep -hs ' 0A ' /proc/net/tcp /proc/net/tcp6 || true
for path in /run/systemd/system /sys/fs/cgroup/cgroup.controllers ${resolvedUpstreams}; do
  [[ ! -e $path ]] || entry exists "$path"
done
file /etc/{os-release,machine-id,resolv.conf} /proc/{meminfo,swaps} /sys/fs/selinux/enforce
[[ -e ${recordPath} && ! -e ${marksDir}/${marks.adopting} ]] || { entry services; ${findProcesses} || true; ${findK3sUnits} 2>/dev/null || true; }
file ${recordPath} ${ledgerPath} ${marksDir}/*
`;

export async function gatherFacts(connection: Connection, options: RunOptions): Promise<HostFacts> {
  const asked = Date.now();
  const report = await gatherReport(connection, script, options);
  return parseFacts(connection.host, report, { asked, answered: Date.now() });
}

export function parseFacts(host: string, report: Report, time: { asked: number; answered: number }): HostFacts {
  const file = (path: string): string => report.text("file", path);
  const exists = (path: string): boolean => report.all("exists").has(path);
  const [hostname = "", kernel = "", machine = ""] = report.text("uname").split(" ");
  const clock = Number(report.text("time"));
  const record = report.all("file").get(recordPath);
  const usesStub = /^nameserver\s+127\./m.test(file("/etc/resolv.conf")) && exists(resolvedUpstreams);
  return {
    hostname,
    kernel,
    machine,
    glibc: /[\d.]+/.exec(report.text("glibc"))?.[0],
    machineId: file("/etc/machine-id"),
    os: parseOs(file("/etc/os-release")),
    processors: Number(report.text("processors")),
    memoryMb: Math.floor(Number(/^MemTotal:\s+(\d+)/m.exec(file("/proc/meminfo"))?.[1]) / 1024),
    hasSystemd: exists("/run/systemd/system"),
    cgroupVersion: exists("/sys/fs/cgroup/cgroup.controllers") ? 2 : 1,
    swapOn: linesOf(file("/proc/swaps")).length > 1,
    selinuxEnforcing: file("/sys/fs/selinux/enforce") === "1",
    commands: new Set(linesOf(report.text("commands"))),
    clockAheadMs: { least: clock - time.answered, most: clock - time.asked },
    addresses: parseAddresses(report.text("addresses")),
    defaultRoute: parseRoute(report.text("route")),
    listeningPorts: parseListeningPorts(report.text("listening")),
    resolvConf: usesStub ? resolvedUpstreams : "/etc/resolv.conf",
    record: record === undefined ? undefined : parseRecord(host, record),
    runsServices: report.text("services") !== "",
    marks: new Map(
      [...report.all("file")]
        .filter(([path]) => path.startsWith(`${marksDir}/`))
        .map(([path, text]) => [path.slice(marksDir.length + 1), text]),
    ),
    ownFiles: new Set(linesOf(file(ledgerPath))),
  };
}

function parseOs(release: string): HostFacts["os"] {
  const { ID: id = "unknown", ID_LIKE: like = "", VERSION_ID: version = "" } = parseProperties(release);
  const kin = [id, ...like.split(" ")];
  if (kin.includes("debian") || kin.includes("ubuntu")) return { id, version, family: "debian" };
  return { id, version, family: ["rhel", "fedora", "centos"].some((name) => kin.includes(name)) ? "rhel" : "other" };
}

function parseAddresses(text: string): readonly InterfaceAddress[] {
  const lines = text.matchAll(/^\d+: (\S+)\s+inet6? ([\da-f.:]+)(?: peer [\da-f.:]+)?(?:\/(\d+))?/gm);
  return [...lines].map(([, name = "", address = "", prefix = "32"]) => ({
    interface: name,
    address,
    prefixLength: Number(prefix),
  }));
}

function parseRoute(text: string): HostFacts["defaultRoute"] {
  const [gateway, name, address] = ["via", "dev", "src"].map((word) => new RegExp(` ${word} (\\S+)`).exec(text)?.[1]);
  return name && address ? { interface: name, address, gateway } : undefined;
}

function parseListeningPorts(text: string): ReadonlySet<number> {
  return new Set(
    [...text.matchAll(/^\s*\d+: [\dA-F]+:([\dA-F]{4}) /gm)].map(([, port = ""]) => Number.parseInt(port, 16)),
  );
}

import { sh } from "../ssh/quote.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import type { HostFacts } from "./facts.ts";
import { installedFiles } from "./programs.ts";
import { gatherReport, parseProperties, type Report } from "./report.ts";
import { linesOf } from "./script.ts";

/** What a planner wants to know about a host. */
export interface Questions {
  readonly files?: readonly string[];
  /** Each file directly inside is read. */
  readonly folders?: readonly string[];
  /** Folders of which only the `.crt` files are read. */
  readonly certificates?: readonly string[];
  /** Folders whose files are too large to read: each gets a `stats` entry only. */
  readonly listings?: readonly string[];
  /** Paths that may be too large to read: each gets a `stats` entry, and one in `links` if it is a link. */
  readonly entries?: readonly string[];
  /** Folders of which it only matters whether they hold anything. */
  readonly stores?: readonly string[];
  /** Paths, existing or not, whose file system's free space matters. */
  readonly disks?: readonly string[];
  readonly units?: readonly string[];
  readonly modules?: readonly string[];
}

export interface HostState {
  readonly name: string;
  readonly facts: HostFacts;
  readonly files: ReadonlyMap<string, string>;
  readonly stats: ReadonlyMap<string, FileStat>;
  /** What each installed program that someone has replaced says its version is, by path. */
  readonly reportedVersions: ReadonlyMap<string, string>;
  readonly links: ReadonlyMap<string, string>;
  readonly filledStores: ReadonlySet<string>;
  readonly disks: ReadonlyMap<string, Disk>;
  readonly units: ReadonlyMap<string, UnitState>;
  readonly modules: ReadonlyMap<string, "loaded" | "available" | "missing">;
}

export interface FileStat {
  readonly mode: number;
  readonly size: number;
  readonly modified: number;
}

export interface Disk {
  readonly mountPoint: string;
  readonly freeMb: number;
}

export interface UnitState {
  /** `activating` covers both a service that waits for its peers and one between two crashes. */
  readonly activity: "active" | "activating" | "stopped";
  readonly enabled: boolean;
}

export async function examineHost(
  connection: Connection,
  facts: HostFacts,
  questions: readonly Questions[],
  options: RunOptions,
): Promise<HostState> {
  const asked = (kind: keyof Questions): readonly string[] => [...new Set(questions.flatMap((one) => one[kind] ?? []))];
  const units = facts.hasSystemd ? asked("units") : [];
  const programs = installedFiles(facts);
  const script = sh`
paths=(${asked("files")})
for folder in ${asked("folders")}; do paths+=("$folder"/*); done
for folder in ${asked("certificates")}; do paths+=("$folder"/*.crt); done
file "\${paths[@]}"
paths+=(${asked("entries")})
for path in "\${paths[@]}"; do [[ ! -L $path ]] || { entry link "$path"; readlink "$path"; }; done
for folder in ${asked("listings")}; do paths+=("$folder"/*); done
stats=$(stat -L -c '%a %s %Y %n' -- / "\${paths[@]}" ${programs.map(({ path }) => path)} 2>/dev/null || true)
entry stats; printf %s "$stats"
for stamp in ${programs.filter(({ isMain }) => isMain).map(({ size, modified, path }) => `${size} ${modified} ${path}`)}; do
  [[ $stats != *" $stamp"* ]] || continue
  entry version "\${stamp#* * }"
  for flags in --version 'version --client' version; do timeout 10 "\${stamp#* * }" $flags 2>/dev/null && break; done
done
for store in ${asked("stores")}; do
  for inside in "$store"/*; do [[ $inside == */lost+found ]] || { entry filled "$store"; break; }; done
done
for path in ${asked("disks")}; do
  entry disk "$path"
  while [[ ! -e $path/ ]]; do path=\${path%/*}; done
  df -m --output=avail,target "$path/"
done
units=(${units})
entry units; ((\${#units[@]} == 0)) || systemctl show -p Id,ActiveState,UnitFileState -- "\${units[@]}"
for module in ${asked("modules")}; do
  entry module "$module"
  [[ -d /sys/module/$module ]] || ! type -P modprobe >/dev/null || modprobe --dry-run --verbose "$module" 2>/dev/null || echo missing
done
`;
  return parseState(connection.host, facts, await gatherReport(connection, script, options));
}

export function parseState(name: string, facts: HostFacts, report: Report): HostState {
  const each = <T>(kind: string, parse: (text: string) => T): ReadonlyMap<string, T> =>
    new Map([...report.all(kind)].map(([key, text]) => [key, parse(text.trim())]));
  return {
    name,
    facts,
    files: report.all("file"),
    stats: new Map(linesOf(report.text("stats")).map(parseStat)),
    reportedVersions: new Map([...report.all("version")].flatMap(parseVersion)),
    links: each("link", (target) => target),
    filledStores: new Set(report.all("filled").keys()),
    disks: each("disk", parseDisk),
    units: new Map(report.text("units").split("\n\n").map(parseUnit)),
    modules: each("module", parseModule),
  };
}

function parseStat(line: string): [string, FileStat] {
  const [mode = "", size, modified, ...path] = line.split(" ");
  return [path.join(" "), { mode: Number.parseInt(mode, 8), size: Number(size), modified: Number(modified) }];
}

function parseVersion([path, text]: readonly [string, string]): readonly [string, string][] {
  const version = /\d+\.\d+\.\d+(?:(?:-rc\d+)?\+k3s\d+)?/.exec(text)?.[0];
  return version ? [[path, version]] : [];
}

function parseDisk(text: string): Disk {
  const [, free, mountPoint = "/"] = /^\s*(\d+) +(.*)$/m.exec(text) ?? [];
  return { mountPoint, freeMb: Number(free) };
}

function parseUnit(text: string): [string, UnitState] {
  const { Id: id = "", ActiveState: state, UnitFileState: file } = parseProperties(text);
  const activity = state === "active" || state === "activating" ? state : "stopped";
  return [id.replace(/\.service$/, ""), { activity, enabled: file === "enabled" }];
}

/** A dry run prints the `insmod` that it would do, and nothing for a module that is loaded or built in. */
function parseModule(text: string): "loaded" | "available" | "missing" {
  if (text.endsWith("missing")) return "missing";
  return text.includes("insmod") ? "available" : "loaded";
}

export function isRunning(host: HostState, unit: string): boolean {
  return host.units.get(unit)?.activity === "active";
}

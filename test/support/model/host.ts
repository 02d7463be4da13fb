import { posix } from "node:path";
import type { HostFacts } from "../../../src/host/facts.ts";
import { marksDir, parseRecord, recordDir, recordPath } from "../../../src/host/record.ts";
import type { HostState, Questions, UnitState } from "../../../src/host/state.ts";
import type { EtcdData } from "./etcd.ts";
import type { K3sProcess } from "./k3s/unit.ts";
import { memo } from "./memo.ts";
import type { EtcdProcess } from "./services.ts";

export type Entry = { readonly content: string; readonly mode: number } | { readonly linkTo: string };

/** A systemd unit or a static pod. It is replaced, never changed, so that copies of a host may share it. */
export interface Service {
  /** `launched` keeps trying until it has what it needs; `starting` has read its files and does not serve yet. */
  readonly phase: "stopped" | "launched" | "starting" | "up";
  readonly enabled?: boolean;
  /** The files that it reads only once, as they were then. */
  readonly loaded?: ReadonlyMap<string, string>;
  /** Something that kubekeel cannot mend keeps it from serving, restarts or not. */
  readonly broken?: boolean;
  /** For etcd: how it was last started. */
  readonly process?: EtcdProcess;
  readonly k3s?: K3sProcess;
}

const recordIn = memo(parseRecord);
const absent: Service = { phase: "stopped" };

export class Host {
  readonly name: string;
  address: string;
  /** More addresses on the same interface. */
  aliases: readonly string[] = [];
  isOn = true;
  /** It will never be on again. */
  isScrapped = false;
  /** Only the operator's way to it is cut. */
  refusesSsh = false;
  /** Hosts on different sides of a partition cannot talk. The operator reaches all. */
  side = 0;
  onlineSince = 0;
  boots = 0;
  files = new Map<string, Entry>();
  ledger = new Set<string>();
  services = new Map<string, Service>();
  /** By the folder of the log. */
  etcdData = new Map<string, EtcdData>();
  hasImages = false;
  modules: readonly string[] = [];
  /** Laid over the facts of a sound Debian host. */
  quirks: Partial<HostFacts> = {};

  constructor(name: string, address: string) {
    this.name = name;
    this.address = address;
  }

  copy(): Host {
    return Object.assign(new Host(this.name, this.address), this, {
      files: new Map(this.files),
      ledger: new Set(this.ledger),
      services: new Map(this.services),
      etcdData: new Map(this.etcdData),
    });
  }

  get answersSsh(): boolean {
    return this.isOn && !this.refusesSsh;
  }

  holds(address: string): boolean {
    return address === this.address || this.aliases.includes(address);
  }

  powerOff(): void {
    this.isOn = false;
    this.boots++;
    for (const path of this.files.keys()) if (path.startsWith("/run/")) this.files.delete(path);
    for (const name of this.services.keys()) this.update(name, { phase: "stopped" });
  }

  powerOn(): void {
    if (this.isOn || this.isScrapped) return;
    this.isOn = true;
    for (const [name, { enabled }] of this.services) if (enabled) this.update(name, { phase: "launched" });
  }

  read(path: string): string | undefined {
    const entry = this.#follow(path);
    return entry?.content;
  }

  #follow(path: string) {
    const entry = this.files.get(path);
    return entry && "linkTo" in entry ? this.#follow(posix.resolve(posix.dirname(path), entry.linkTo)) : entry;
  }

  /** As someone other than kubekeel writes it. */
  put(path: string, content: string, mode = 0o600): void {
    this.files.set(path, { content, mode });
  }

  claim(path: string, entry: Entry): void {
    if (!path.startsWith(`${recordDir}/`)) this.ledger.add(path);
    this.files.set(path, entry);
  }

  filesIn(folder: string): string[] {
    const isInside = (path: string) => path.startsWith(`${folder}/`) && !path.includes("/", folder.length + 1);
    return [...this.files.keys()].filter(isInside);
  }

  service(name: string): Service {
    return this.services.get(name) ?? absent;
  }

  update(name: string, change: Partial<Service>): void {
    this.services.set(name, { ...this.service(name), ...change });
  }

  isUp(name: string): boolean {
    const { phase, broken } = this.service(name);
    return phase === "up" && !broken;
  }

  facts(): HostFacts {
    const record = this.read(recordPath);
    return {
      hostname: this.name,
      machineId: `machine-${this.name}`,
      os: { id: "debian", version: "13", family: "debian" },
      kernel: "6.12.0",
      machine: "x86_64",
      processors: 4,
      memoryMb: 8000,
      hasSystemd: true,
      cgroupVersion: 2,
      swapOn: false,
      selinuxEnforcing: false,
      commands: new Set("ip flock tar gzip curl iptables conntrack modprobe apt-get".split(" ")),
      clockAheadMs: { least: -10, most: 10 },
      addresses: [this.address, ...this.aliases].map((address) => ({ interface: "eth0", address, prefixLength: 24 })),
      defaultRoute: { interface: "eth0", address: this.address },
      listeningPorts: new Set(this.isUp("kube-apiserver") ? [6443] : []),
      resolvConf: "/etc/resolv.conf",
      record: record === undefined ? undefined : recordIn(this.name, record),
      marks: new Map(this.filesIn(marksDir).map((path) => [posix.basename(path), this.read(path) ?? ""])),
      ownFiles: new Set(this.ledger),
      ...this.quirks,
    };
  }

  /** It tells only what is asked, so a planner that forgets to ask never converges here either. */
  answer(facts: HostFacts, questions: readonly Questions[]): HostState {
    const asked = (kind: keyof Questions) => questions.flatMap((one) => one[kind] ?? []);
    const each = <T>(keys: readonly string[], value: (key: string) => T | undefined) =>
      new Map(keys.map((key) => [key, value(key)] as [string, T]).filter(([, found]) => found !== undefined));
    const certificates = asked("certificates").flatMap((folder) =>
      this.filesIn(folder).filter((path) => path.endsWith(".crt")),
    );
    const paths = [...asked("files"), ...certificates, ...asked("folders").flatMap((folder) => this.filesIn(folder))];
    const programs = [...this.files.keys()].filter((path) => this.#follow(path)?.mode === 0o755);
    const listed = asked("listings").flatMap((folder) => this.filesIn(folder));
    const isFilled = (store: string) =>
      /\/\.?member\b|\/wal$/.test(store) ? this.etcdData.has(store) : this.hasImages;
    return {
      name: this.name,
      facts,
      files: each(paths, (path) => this.read(path)),
      stats: each([...paths, ...asked("entries"), ...listed, ...programs], (path) => {
        const entry = this.#follow(path);
        return entry && { mode: entry.mode, size: entry.content.length, modified: 0 };
      }),
      // A program's file holds its version, and one that was replaced by hand says so.
      reportedVersions: each(programs, (path) => /^(.*) by hand$/.exec(this.read(path))?.[1]),
      links: each([...paths, ...asked("entries")], (path) => (this.files.get(path) as { linkTo?: string })?.linkTo),
      filledStores: new Set(asked("stores").filter(isFilled)),
      disks: each(asked("disks"), () => ({ mountPoint: "/", freeMb: 50_000 })),
      units: each(asked("units"), (unit): UnitState => {
        const { phase, enabled = false } = this.service(unit);
        return { enabled, activity: phase === "up" ? "active" : phase === "stopped" ? "stopped" : "activating" };
      }),
      modules: each(asked("modules"), (module) => (this.modules.includes(module) ? "loaded" : "available")),
    };
  }
}

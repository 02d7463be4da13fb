import { KubekeelError } from "../../../src/errors.ts";
import type { Target } from "../../../src/ssh/types.ts";
import { reconcile } from "./api.ts";
import { ModelConnection } from "./connection.ts";
import { advance, openData, publish, type Raft } from "./etcd.ts";
import { Host } from "./host.ts";
import { fromParts, ownUnit } from "./parts.ts";
import { addressIn, etcdProcess, etcdUnits, filesReadOnce, manifestOf, pods } from "./services.ts";

/** Hosts and what runs on them, in memory. */
export class World {
  hosts = new Map<string, Host>();
  /** The API's objects by their paths. Each is replaced, never changed. */
  objects = new Map();
  /** The etcd clusters by their IDs. */
  rafts = new Map<string, Raft>();
  /** For parts to keep what they need. Each value is replaced, never changed. */
  notes = new Map<string, unknown>();
  keysMade = new Map<string, number>();
  /** Harm that has come about, whoever's doing it was. */
  breaches: string[] = [];
  /** In milliseconds. */
  now = 0;

  copy(): World {
    return Object.assign(new World(), {
      hosts: new Map(this.all().map((host) => [host.name, host.copy()])),
      objects: new Map(this.objects),
      rafts: new Map([...this.rafts].map(([id, raft]) => [id, { ...raft, confirmed: { ...raft.confirmed } }])),
      notes: new Map(this.notes),
      keysMade: new Map(this.keysMade),
      now: this.now,
    });
  }

  /** A name that is new is a bare machine. */
  host(name: string): Host {
    if (!this.hosts.has(name)) {
      const number = /^[a-z]$/.test(name) ? name.charCodeAt(0) - 96 : 30 + this.hosts.size;
      this.hosts.set(name, new Host(name, `192.0.2.${number}`));
    }
    return this.hosts.get(name);
  }

  /** The same machine, with an empty disk. */
  reinstall(name: string): void {
    const old = this.host(name);
    const { address, aliases, side } = old;
    old.powerOff();
    this.hosts.set(name, Object.assign(new Host(name, address), { aliases, side }));
  }

  holderOf(address: string): Host | undefined {
    for (const host of this.hosts.values()) if (host.isOn && host.holds(address)) return host;
    return undefined;
  }

  nameAt(url: string): string {
    return this.all().find((host) => host.holds(addressIn(url)))?.name ?? url;
  }

  canTalk(one: Host, other: Host): boolean {
    return one.isOn && other.isOn && one.side === other.side;
  }

  /** Where a connection from that host arrives. */
  dial(from: Host, address: string): Host | undefined {
    const host = address === "127.0.0.1" ? from : this.holderOf(address);
    return host && this.canTalk(from, host) ? host : undefined;
  }

  /** Puts the hosts on that side of a partition. Side 0 is everybody else's. */
  partition(hosts: readonly Host[], side: number): void {
    for (const host of hosts) if (host.side !== side) Object.assign(host, { side, onlineSince: this.now });
  }

  /** A login's address is a machine's name, or one of its addresses. */
  connect({ name, address }: Target): ModelConnection {
    const machine = /^[\d.]+$/.test(address) ? this.holderOf(address) : this.hosts.get(address);
    if (machine?.answersSsh) return new ModelConnection(this, name, machine);
    throw new KubekeelError({ code: "host-unreachable", host: name, cause: "no route to host", fix: "" });
  }

  all(): Host[] {
    return [...this.hosts.values()];
  }

  patch(path: string, change: object): object {
    this.objects.set(path, mergePatch(this.objects.get(path), change));
    return this.objects.get(path);
  }

  /** What systemd and the kubelet do at once: a service that was launched reads its files as soon as it has them. */
  supervise(host: Host): void {
    const runsPods = host.isUp("kubelet") && host.isUp("containerd");
    for (const pod of runsPods ? pods : []) {
      const manifest = host.read(manifestOf(pod));
      const { phase, loaded } = host.service(pod);
      if (manifest === undefined && phase !== "stopped") host.update(pod, { phase: "stopped" });
      const isDue = phase === "stopped" || manifest !== loaded?.get(manifestOf(pod));
      if (manifest !== undefined && isDue) host.update(pod, { phase: "launched" });
    }
    for (const [name, { phase }] of host.services) {
      if (phase !== "launched" || (pods.includes(name) && !runsPods)) continue;
      if (ownUnit(name)) {
        ownUnit(name).launch(this, host, name);
        continue;
      }
      const loaded = new Map(filesReadOnce(host, name).map((path) => [path, host.read(path)]));
      if ([...loaded.values()].includes(undefined)) continue;
      const process = etcdUnits.includes(name) ? etcdProcess(host, name, this.now) : undefined;
      if (etcdUnits.includes(name) && !(process && openData(this, host, name, process))) continue;
      host.update(name, { phase: "starting", loaded, process });
    }
  }

  /** A start takes until somebody waits for it, which leaves a missing wait the longest time to do harm. */
  finishStart(host: Host, name: string): boolean {
    this.supervise(host);
    this.#comeUp(host, name);
    return host.isUp(name);
  }

  #comeUp(host: Host, name: string): void {
    const { phase, broken } = host.service(name);
    if (phase !== "starting") return;
    const isReady = ownUnit(name)?.comeUp ?? (etcdUnits.includes(name) ? publish : () => true);
    if (broken || isReady(this, host, name)) host.update(name, { phase: "up" });
  }

  /** All that can come up does. */
  settle(): void {
    const hosts = this.all();
    for (const host of hosts) this.supervise(host);
    for (const host of hosts) {
      for (const unit of host.services.keys()) this.#comeUp(host, unit);
      if (!host.services.has("kubelet")) continue;
      this.supervise(host);
      for (const pod of pods) this.#comeUp(host, pod);
    }
    advance(this);
    reconcile(this);
    for (const more of fromParts("reconcile")) more(this);
  }

  pass(ms: number): void {
    this.now += ms;
    this.settle();
  }

  /** The services of these hosts that run on other files than the ones that are there now. */
  staleServices(hosts: readonly Host[]): string[] {
    return hosts.flatMap((host) =>
      [...host.services].flatMap(([name, { phase, loaded, enabled }]) => {
        if (phase === "stopped" && enabled === false) return [];
        if (phase !== "up") return [`${name} on ${host.name} is not running`];
        const stale = [...(loaded ?? [])].filter(
          ([path, content]) => host.read(path) !== content && host.read(path) !== inUsualPlace(host, content),
        );
        return stale.map(([path]) => `${name} on ${host.name} runs an old ${path}`);
      }),
    );
  }
}

/** A unit that names a staged etcd means the same as one that names its usual place, once that has the same program. */
function inUsualPlace(host: Host, unit: string): string {
  return unit.replace(/(?<=^ExecStart=)(.+)\/\.etcd\.versions\/.+\/etcd$/m, (staged, folder) =>
    host.read(staged) === host.read(`${folder}/etcd`) ? `${folder}/etcd` : staged,
  );
}

/** RFC 7386. */
export function mergePatch(target, patch) {
  if (typeof patch !== "object" || Array.isArray(patch)) return patch;
  const merged = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else if (value !== undefined) merged[key] = mergePatch(merged[key], value);
  }
  return merged;
}

import { reconcile } from "./api.ts";
import { hasQuorum, openData } from "./etcd.ts";
import { Host } from "./host.ts";
import { etcdUnits, filesReadOnce, manifestOf, pods } from "./services.ts";

/** Hosts and what runs on them, in memory. */
export class World {
  hosts = new Map<string, Host>();
  /** The API's objects by their paths. Each is replaced, never changed. */
  objects = new Map();
  /** For each etcd unit, the host that leads while it is up. */
  leaders = new Map<string, string>();

  copy(): World {
    return Object.assign(new World(), {
      hosts: new Map(this.all().map((host) => [host.name, host.copy()])),
      objects: new Map(this.objects),
      leaders: new Map(this.leaders),
    });
  }

  /** A name that is new is a bare machine. */
  host(name: string): Host {
    const host = this.hosts.get(name) ?? new Host(name, `192.0.2.${this.hosts.size + 1}`);
    this.hosts.set(name, host);
    return host;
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
      const loaded = new Map(filesReadOnce(host, name).map((path) => [path, host.read(path)]));
      const canStart = ![...loaded.values()].includes(undefined) && (!etcdUnits.includes(name) || openData(host, name));
      if (canStart) host.update(name, { phase: "starting", loaded });
    }
  }

  /** A start takes until somebody waits for it, which leaves a missing wait the longest time to do harm. */
  finishStart(host: Host, name: string): boolean {
    this.supervise(host);
    const votes = (peer: Host) => peer.isUp(name) || peer.service(name).phase === "starting";
    const isPossible = !etcdUnits.includes(name) || hasQuorum(this, host, name, votes);
    if (host.service(name).phase === "starting" && isPossible) host.update(name, { phase: "up" });
    return host.isUp(name);
  }

  /** Time passes, and all that can come up does. */
  settle(): void {
    for (const host of this.all()) {
      for (const unit of [...host.services.keys()]) this.finishStart(host, unit);
      for (const pod of pods) this.finishStart(host, pod);
    }
    reconcile(this);
  }

  /** The services that run on other files than the ones that their hosts have now. */
  staleServices(): string[] {
    return this.all().flatMap((host) =>
      [...host.services].flatMap(([name, { phase, loaded }]) => {
        if (phase !== "up") return [`${name} on ${host.name} is not running`];
        const stale = [...(loaded ?? [])].filter(([path, content]) => host.read(path) !== content);
        return stale.map(([path]) => `${name} on ${host.name} runs an old ${path}`);
      }),
    );
  }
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

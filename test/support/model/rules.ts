import type { Plan } from "../../../src/engine/events.ts";
import { marks, marksDir } from "../../../src/host/record.ts";
import { apiHealth, isReporting } from "./api.ts";
import { leaderOf, peersOf } from "./etcd.ts";
import type { Host } from "./host.ts";
import { etcdUnits, manifestOf } from "./services.ts";
import type { World } from "./world.ts";

/** Watches one run, and notes each rule of the design that it breaks. */
export class Rules {
  readonly breaches: string[] = [];
  readonly snapshots = new Set<string>();
  readonly #world: World;
  /** Nothing depends on a part that had never run when the run began. */
  readonly #formed: readonly string[];
  readonly #reporting: readonly Host[];

  constructor(world: World) {
    this.#reporting = world.all().filter((host) => isReporting(world, host));
    this.#world = world;
    this.#formed = [...etcdUnits, "kubernetes"].filter((part) =>
      world.all().some((host) => host.files.has(`${marksDir}/${marks.formed(part)}`)),
    );
  }

  /** Just before a service that is up is restarted. */
  checkRestart(host: Host, service: string): void {
    const world = this.#world;
    const breach = (circumstance: string) => this.breaches.push(`${service} on ${host.name} restarted ${circumstance}`);
    const checkCare = (snapshot: string, peers: readonly Host[]) => {
      if (!this.snapshots.has(snapshot)) breach("before a snapshot");
      for (const peer of peers) if (!peer.isUp(service)) breach(`while that on ${peer.name} was down`);
    };

    if (etcdUnits.includes(service) && this.#formed.includes(service)) {
      const peers = peersOf(world, host, service);
      checkCare(service, peers);
      if (peers.length > 1 && leaderOf(world, host, service) === host) breach("as the leader");
    }
    if (!this.#formed.includes("kubernetes")) return;
    if (service === "kube-apiserver" && !apiHealth(world, host).fault) {
      checkCare(
        "etcd",
        world.all().filter((peer) => peer.files.has(manifestOf(service))),
      );
    }
    if (["kubelet", "containerd"].includes(service) && this.#reporting.includes(host)) checkCare("etcd", []);
  }

  checkWrite(host: Host, roles: readonly string[], path: string, content: string): void {
    const keyHolder = path.endsWith("/ca-key.pem") ? "etcd" : /(ca|sa)\.key$/.test(path) && "control-plane";
    if (keyHolder && !roles.includes(keyHolder)) this.breaches.push(`${host.name} got ${path}`);
    const isSecret = secretsIn(path, content).length > 0;
    if (isSecret && host.files.get(path)?.mode !== 0o600) this.breaches.push(`others can read ${path} on ${host.name}`);
  }

  /** After the run, when the secrets that it made are known too. */
  checkShown(plan: Plan): void {
    const shown = JSON.stringify(plan);
    for (const host of this.#world.all()) {
      for (const path of host.files.keys()) {
        const isShown = secretsIn(path, host.read(path) ?? "").some((secret) => shown.includes(secret));
        if (isShown) this.breaches.push(`the plan shows the secret in ${path}`);
      }
    }
  }
}

const secretPatterns = [
  /PRIVATE KEY-----\n.*\n(.{20})/,
  /client-key-data: .{100}(.{20})/,
  /secret: "(.+)"/,
  /_PROXY="?\w+:\/\/\w+:(\w+)@/,
];

function secretsIn(path: string, content: string): string[] {
  if (path.includes("/tokens/")) return content.match(/^\w+/gm) ?? [];
  return secretPatterns.flatMap((pattern) => pattern.exec(content)?.[1] ?? []);
}

import type { ClusterStep } from "../../../src/cluster/plan.ts";
import type { Plan } from "../../../src/engine/events.ts";
import { marks, marksDir } from "../../../src/host/record.ts";
import type { ClusterSource } from "../../../src/spec/read.ts";
import { apiHealth, isApiUp, isReporting } from "./api.ts";
import { answersClients, following, type Listed, type Raft, raftOf, votersOf, working } from "./etcd.ts";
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
  /** A host that has left the inventory may be down for good. */
  readonly #controlPlane: readonly string[];
  readonly #reporting: readonly Host[];
  /** The running steps, each with whether a mishap has come since it began, which it could not know of. */
  readonly #steps = new Map<ClusterStep, boolean>();
  #quorate: readonly Raft[] = [];
  #stores: readonly string[] = [];
  #hasApi = false;
  readonly #wasQuorate: readonly string[];

  constructor(world: World, hosts: ClusterSource["hosts"]) {
    this.#controlPlane = hosts.filter(({ roles }) => roles.includes("control-plane")).map(({ name }) => name);
    this.#reporting = world.all().filter((host) => isReporting(world, host));
    this.#world = world;
    this.#formed = [...etcdUnits, "kubernetes", "k3s"].filter((part) =>
      world.all().some((host) => host.files.has(`${marksDir}/${marks.formed(part)}`)),
    );
    this.excuse();
    this.#wasQuorate = this.#quorate.map(({ unit }) => unit);
  }

  begin(step: ClusterStep): void {
    this.#steps.set(step, false);
  }

  end(step: ClusterStep): void {
    this.#steps.delete(step);
  }

  /** The world is as it is through no fault of the run's. */
  excuse(): void {
    for (const step of this.#steps.keys()) this.#steps.set(step, true);
    this.#quorate = this.#findQuorate();
    this.#stores = this.#findStores();
    this.#hasApi = this.#findApi();
  }

  #findApi(): boolean {
    return this.#formed.some((part) => !etcdUnits.includes(part)) && isApiUp(this.#world);
  }

  #findQuorate(): Raft[] {
    const rafts = [...this.#world.rafts.values()];
    return rafts.filter((raft) => this.#formed.includes(raft.unit) && working(this.#world, raft).length > 0);
  }

  #findStores(): string[] {
    const stores = [];
    for (const { name, etcdData } of this.#world.hosts.values()) {
      for (const { memberId } of etcdData.values()) stores.push(`${memberId} on ${name}`);
    }
    return stores;
  }

  #couldNotKnow(unit?: string): boolean {
    return [...this.#steps].some(([step, isExcused]) => isExcused && (!unit || step.service === unit));
  }

  /** After each action, and each change of etcd's. */
  checkWorld(): void {
    const [quorate, stores, hasApi] = [this.#findQuorate(), this.#findStores(), this.#findApi()];
    const during = () => `during ${[...this.#steps.keys()].map(({ id }) => id).join(" ")}`;
    // In a cold start some members may find each other before the last has been started.
    const isColdStart = ({ id, service }) => /^start-(etcd|k3s)/.test(id) && !this.#wasQuorate.includes(service);
    const isShown = () => [...this.#steps.keys()].some((step) => step.outage || isColdStart(step));
    for (const { unit } of this.#quorate.filter((raft) => !quorate.includes(raft))) {
      if (!isShown() && !this.#couldNotKnow(unit)) this.breaches.push(`${unit} lost its quorum ${during()}`);
    }
    if (this.#hasApi && !hasApi && !isShown() && !this.#couldNotKnow())
      this.breaches.push(`the API stopped serving ${during()}`);
    for (const store of this.#stores)
      if (!stores.includes(store)) this.breaches.push(`the data of ${store} was deleted`);
    this.#quorate = quorate;
    this.#stores = stores;
    this.#hasApi = hasApi;
  }

  /** Just before etcd changes its list to `members`. */
  checkReconfiguration(raft: Raft, members: readonly Listed[], subject: string): void {
    const breach = (text: string) => this.breaches.push(`${raft.unit}: ${subject} ${text}`);
    const before = votersOf(raft.members);
    const [gained] = votersOf(members).filter(({ id }) => !before.some((old) => old.id === id));
    const [lost] = before.filter(({ id }) => !members.some((kept) => kept.id === id));
    if (gained && !raft.members.some(({ id }) => id === gained.id)) breach("became a voter without being a learner");
    if (!lost) return;
    if (!this.snapshots.has(raft.unit)) breach("was removed before a snapshot");
    // One that no client can reach is rightly taken for dead. That the others have a quorum is checked anyway.
    if (!working(this.#world, raft).some((peer) => peer.id === lost.id && answersClients(peer))) return;
    this.#checkVoter(raft, lost.id, (circumstance) => breach(`was removed ${circumstance}`));
  }

  /** A voter that serves is disturbed only as a follower, and while all others serve. */
  #checkVoter(raft: Raft, id: string, breach: (circumstance: string) => void): void {
    const serving = working(this.#world, raft).map((peer) => peer.id);
    if (!serving.includes(id) || this.#couldNotKnow(raft.unit)) return;
    const voters = votersOf(raft.members);
    for (const other of voters)
      if (!serving.includes(other.id)) breach(`while ${other.name || "a new voter"} was down`);
    if (voters.length > 1 && following(this.#world, raft)[0].id === id) breach("as the leader");
  }

  /** Just before a service that is up is restarted or stopped. */
  checkRestart(host: Host, service: string): void {
    const world = this.#world;
    const breach = (circumstance: string) => this.breaches.push(`${service} on ${host.name} restarted ${circumstance}`);
    const checkCare = (snapshot: string | false, peers: readonly Host[]) => {
      if (snapshot && !this.snapshots.has(snapshot)) breach("before a snapshot");
      if (this.#couldNotKnow()) return;
      for (const peer of peers) if (!peer.isUp(service)) breach(`while that on ${peer.name} was down`);
    };

    const raft = this.#formed.includes(service) && raftOf(world, host, service);
    const voter = raft && working(world, raft).find((peer) => peer.host === host);
    if (voter) {
      checkCare(service, []);
      this.#checkVoter(raft, voter.id, breach);
    }
    if (service === "k3s" && !voter && this.#formed.includes("k3s") && !apiHealth(world, host).fault) {
      const { store, options } = host.service(service).k3s;
      // Whoever runs an outside database saves it.
      const ownStore =
        store === "sqlite" ? "k3s" : String(options["datastore-endpoint"]).startsWith("https:") && "etcd";
      checkCare(
        ownStore,
        world.all().filter((peer) => this.#controlPlane.includes(peer.name) && peer.service("k3s").k3s),
      );
    }
    if (!this.#formed.includes("kubernetes")) return;
    if (service === "kube-apiserver" && !apiHealth(world, host).fault) {
      checkCare(
        "etcd",
        world.all().filter((peer) => this.#controlPlane.includes(peer.name) && peer.files.has(manifestOf(service))),
      );
    }
    if (["kubelet", "containerd"].includes(service) && this.#reporting.includes(host)) checkCare("etcd", []);
  }

  checkWrite(host: Host, roles: readonly string[], path: string, content: string): void {
    const keyHolder = /\/ca(-next)?-key\.pem$/.test(path)
      ? "etcd"
      : /(ca|sa)(-next|-signer)?\.key$/.test(path) && "control-plane";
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
  /password: "?(\w+)/,
  /datastore-endpoint: "?\w+:\/\/\w+:(\w+)@/,
  /_PROXY="?\w+:\/\/\w+:(\w+)@/,
];

function secretsIn(path: string, content: string): string[] {
  if (path.includes("/tokens/")) return content.match(/^\w+/gm) ?? [];
  if (/\/(cluster|agent)-token$/.test(path)) return content.match(/[^:\s]+$/m) ?? [];
  return secretPatterns.flatMap((pattern) => pattern.exec(content)?.[1] ?? []);
}

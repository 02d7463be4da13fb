// A server's member of the embedded etcd.

import { randomBytes } from "node:crypto";
import { existsSync, renameSync, rmSync } from "node:fs";
import { restoreSnapshot } from "./bootstrap.ts";
import type { Certificates } from "./certificates.ts";
import { type Datastore, databasePath } from "./datastore.ts";
import { Etcd, type Member } from "./etcd-client.ts";
import type { Supervisor } from "./https.ts";
import { type Machine, remembered, write } from "./machine.ts";
import { failing, fatal, launch, log, until } from "./process.ts";

const localUrl = "https://127.0.0.1:2379";

/** After which k3s's controllers lose their leases, and it exits. */
const leaseLossMs = 10_000;

export class EmbeddedMember implements Datastore {
  readonly name: string;

  readonly apiFlags: Datastore["apiFlags"];
  readonly #machine: Machine;
  readonly #certificates: Certificates;
  readonly #peerUrl: string;
  #client: Etcd | undefined;

  constructor(machine: Machine, certificates: Certificates) {
    this.#machine = machine;
    this.#certificates = certificates;
    this.#peerUrl = `https://${machine.address}:2380`;
    if (existsSync(this.#path("tombstone"))) {
      log("info", "tombstone file has been detected, removing data dir to rejoin the cluster");
      renameSync(this.#path(""), databasePath(machine, `etcd-backup-${Math.floor(Date.now() / 1000)}`));
    }
    this.name = remembered(this.#path("name"), () => `${machine.name}-${randomBytes(4).toString("hex")}`);

    this.apiFlags = {
      "etcd-servers": localUrl,
      "etcd-cafile": certificates.path("etcd/server-ca.crt"),
      "etcd-certfile": certificates.path("etcd/client.crt"),
      "etcd-keyfile": certificates.path("etcd/client.key"),
    };
  }

  /** A restore has its certificates only once it has read the snapshot. */
  get client(): Etcd {
    this.#client ??= this.clientOf([localUrl]);
    return this.#client;
  }

  clientOf(urls: readonly string[]): Etcd {
    return new Etcd(urls, this.#certificates.credentials("etcd/client", "etcd/server-ca"));
  }

  /** Founds a cluster, unless there is data, which then decides. Resolves when the member votes. */
  async start(): Promise<void> {
    await this.#run([`${this.name}=${this.#peerUrl}`], "new");
  }

  restore(snapshot: string): void {
    const own = [`--name=${this.name}`, `--initial-cluster=${this.name}=${this.#peerUrl}`];
    restoreSnapshot(snapshot, this.#path("restored"), [...own, `--initial-advertise-peer-urls=${this.#peerUrl}`]);
    renameSync(this.#path("restored/member"), this.#path("member"));
    rmSync(this.#path("restored"), { recursive: true });
  }

  /** Runs until it is the only member, and stops. */
  async forgetPeers(): Promise<void> {
    const stop = await this.#run([`${this.name}=${this.#peerUrl}`], "new", ["force-new-cluster"]);
    await stop();
  }

  /** Any refusal is fatal, as in older releases. Newer ones retry while another server joins. */
  async join(server: Supervisor): Promise<void> {
    const info = await until("Waiting to retrieve etcd cluster member list", () => server("/db/info"), 1_000);
    const peers = await this.#addAsLearner(JSON.parse(info).members).catch(failing("ETCD join failed"));
    await this.#run(peers, "existing");
  }

  async #addAsLearner(members: readonly Partial<Member>[]): Promise<string[]> {
    // A member has no name until it has started.
    const isOwn = ({ name = this.name, peerURLs }: Partial<Member>) =>
      name === this.name && peerURLs?.[0] === this.#peerUrl;
    const others = members.filter((member) => !isOwn(member));
    if (others.some(({ name }) => name?.replace(/-[^-]*$/, "") === this.#machine.name)) {
      rmSync(this.#path("name"));
      throw new Error("duplicate node name found, please use a unique name for this node");
    }
    const peers = others.map(({ name = "", peerURLs }) => `${name}=${peerURLs?.[0]}`);
    if (!members.some(isOwn)) {
      log("info", `Adding member ${this.name}=${this.#peerUrl} to etcd cluster [${peers.join(" ")}]`);
      const joined = new URL(this.#machine.settings.text("server")).hostname;
      const urls = others.flatMap(({ isLearner, clientURLs = [] }) => (isLearner ? [] : clientURLs));
      const preferred = urls.filter((url) => new URL(url).hostname === joined);
      await this.clientOf([...preferred, ...urls]).call("Cluster/MemberAdd", {
        peerURLs: [this.#peerUrl],
        isLearner: true,
      });
    }
    return [...peers, `${this.name}=${this.#peerUrl}`];
  }

  async #run(peers: readonly string[], state: "new" | "existing", more: string[] = []): Promise<() => Promise<void>> {
    const tls = (file: string): string => this.#certificates.path(`etcd/${file}`);
    const clientUrl = `https://${this.#machine.address}:2379`;
    const flags = {
      name: this.name,
      "data-dir": this.#path(""),
      "initial-cluster": peers.join(","),
      "initial-cluster-state": state,
      "initial-advertise-peer-urls": this.#peerUrl,
      "advertise-client-urls": clientUrl,
      "listen-peer-urls": `https://127.0.0.1:2380,${this.#peerUrl}`,
      "listen-client-urls": `${localUrl},${clientUrl}`,
      "listen-metrics-urls": "http://127.0.0.1:2381",
      "listen-client-http-urls": "https://127.0.0.1:2382",
      "enable-grpc-gateway": false,
      "client-cert-auth": true,
      "trusted-ca-file": tls("server-ca.crt"),
      "cert-file": tls("server-client.crt"),
      "key-file": tls("server-client.key"),
      "peer-client-cert-auth": true,
      "peer-trusted-ca-file": tls("peer-ca.crt"),
      "peer-cert-file": tls("peer-server-client.crt"),
      "peer-key-file": tls("peer-server-client.key"),
      "heartbeat-interval": 100,
      "election-timeout": 1500,
      "log-level": "warn",
    };
    const extra = [...this.#machine.settings.list("etcd-arg"), ...more];
    const stop = launch("etcd", { flags, extra, stopSignal: "SIGTERM", onExit: (lastLines) => this.#ended(lastLines) });
    await until("Failed to test data store connection", () => this.#requireVote());
    log("info", "etcd data store connection OK");
    return stop;
  }

  async #requireVote(): Promise<void> {
    if ((await this.client.call("Maintenance/Status")).isLearner) {
      throw new Error("this server has not yet been promoted from learner to voting member");
    }
    const found = (await this.client.members()).map(({ name, peerURLs }) => `${name}=${peerURLs[0]}`);
    const own = `${this.name}=${this.#peerUrl}`;
    if (!found.includes(own)) {
      throw new Error(`this server is a not a member of the etcd cluster. Found [${found.join(" ")}], expect: ${own}`);
    }
  }

  #ended(lastLines: string): void {
    if (!lastLines.includes("the member has been permanently removed from the cluster")) fatal("etcd stopped");
    write(this.#path("tombstone"), "");
    log("info", "This node has been removed from the cluster - please restart k3s to rejoin the cluster");
    setTimeout(fatal, leaseLossMs, "leaderelection lost for k3s");
  }

  #path(file: string): string {
    return databasePath(this.#machine, `etcd/${file}`).replace(/\/$/, "");
  }
}

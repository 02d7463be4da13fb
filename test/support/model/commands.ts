import { parse } from "yaml";
import { planReset } from "../../../src/cluster/reset/plan.ts";
import { Keyring } from "../../../src/pki/keyring.ts";
import { namesOf, parseCertificate, subjectOf } from "../../../src/pki/parse.ts";
import { ModelCluster } from "./cluster.ts";
import { describeProblems, describeRun, describeSteps } from "./describe.ts";
import { dataOf } from "./etcd.ts";
import { Host } from "./host.ts";
import { sourceOf } from "./inventory.ts";
import { factsOf } from "./observe.ts";
import type { Run } from "./run.ts";

const groupNames = { "control-plane": "kube_control_plane", worker: "kube_node", client: "etcd_clients" };

/** Reads `etcd=a,b,c worker=d`. */
function groupsOf(words: readonly string[]) {
  const pairs = words.map((word) => word.split("="));
  return Object.fromEntries(pairs.map(([role, hosts]) => [groupNames[role] ?? role, hosts.split(",")]));
}

/** The commands of a scenario: each method is one, and returns the lines that it prints. HOSTS are written `a,b`. */
export class Commands {
  #cluster = new ModelCluster({ groups: {}, variables: { kube_network_plugin: "bridge" } });
  #lastRun?: Run;

  #hosts(names: string): Host[] {
    return names.split(",").map((name) => this.#cluster.world.host(name));
  }

  /** Sets the inventory's groups. */
  hosts(...words: string[]) {
    this.#cluster.inventory = { ...this.#cluster.inventory, groups: groupsOf(words) };
  }

  /** Starts over from a cluster that was built with these groups and the variables set so far. */
  async given(...words: string[]) {
    this.#cluster = await ModelCluster.built({ ...this.#cluster.inventory, groups: groupsOf(words) });
  }

  /** `set NAME=YAML` */
  set(...words: string[]) {
    const [, name, value] = /^(\w+)=(.*)$/.exec(words.join(" ")) ?? [];
    this.#cluster.set({ [name]: parse(value) });
  }

  unset(name: string) {
    this.#cluster.unset(name);
  }

  async plan(limit?: string) {
    const { steps, warnings } = await this.#cluster.plan(limit);
    return [...describeSteps(steps), ...describeProblems("warning", warnings)];
  }

  /** Prints what befell the services, any rule that was broken and, after a whole run, anything left to do. */
  async apply(limit?: string) {
    const { run, failures } = await this.#cluster.apply({ limit });
    this.#lastRun = run;
    const isWhole = !limit && failures.length === 0;
    const left = isWhole ? await this.#cluster.leftToDo() : [];
    return [...describeRun(run), ...describeProblems("failed", failures), ...left.map((line) => `FAULT ${line}`)];
  }

  /** Applies, and dies after that action of that step. */
  async "kill-after"(id: string, type: string) {
    const { run, failures } = await this.#cluster.apply({
      killsAfter: (action, step) => step.id === id && action === type,
    });
    return [...describeRun(run), ...describeProblems("failed", failures)];
  }

  /** The files that the last `apply` wrote, of those that match. */
  written(pattern = "") {
    const files = [...(this.#lastRun?.written ?? [])].filter(([path]) => new RegExp(pattern).test(path));
    return files.map(([path, hosts]) => `wrote ${path} on ${hosts.toSorted().join(" ")}`).sort();
  }

  async reset(limit?: string) {
    const source = await sourceOf(this.#cluster.inventory);
    const chosen = new Set(limit ? source.match(limit) : source.hosts.map(({ name }) => name));
    return describeSteps(
      planReset({ facts: factsOf(this.#cluster.world, source), failures: [] }, source.hosts, chosen),
    );
  }

  leader(host: string) {
    this.#cluster.world.leaders.set("etcd", host);
  }

  stop(hosts: string, ...services: string[]) {
    for (const host of this.#hosts(hosts)) for (const service of services) host.update(service, { phase: "stopped" });
    this.#cluster.world.settle();
  }

  /** It runs, and does not serve until it is mended. */
  break(hosts: string, service: string) {
    for (const host of this.#hosts(hosts)) host.update(service, { broken: true });
  }

  mend(hosts: string, service: string) {
    for (const host of this.#hosts(hosts)) host.update(service, { broken: false });
    this.#cluster.world.settle();
  }

  delete(hosts: string, ...paths: string[]) {
    for (const host of this.#hosts(hosts)) {
      for (const path of paths) if (!host.files.delete(path)) throw new Error(`${host.name} has no ${path}`);
    }
  }

  append(hosts: string, path: string, ...words: string[]) {
    for (const host of this.#hosts(hosts)) host.put(path, `${host.read(path) ?? ""}${words.join(" ")}\n`);
  }

  /** Replaces a program with that version of it, or with something else. */
  replace(hosts: string, path: string, version?: string) {
    for (const host of this.#hosts(hosts)) host.put(path, version ? `${version} by hand` : "no program at all", 0o755);
  }

  expose(hosts: string, path: string) {
    for (const host of this.#hosts(hosts)) host.put(path, host.read(path), 0o644);
  }

  /** The service is restarted by hand, and takes the files as they are. */
  restart(hosts: string, service: string) {
    for (const host of this.#hosts(hosts)) host.update(service, { phase: "launched" });
    this.#cluster.world.settle();
  }

  "lose-data"(hosts: string) {
    for (const host of this.#hosts(hosts)) host.etcdData.clear();
    this.stop(hosts, "etcd");
  }

  /** The member's data becomes that of another cluster, as after a restore on that host alone. */
  "fork-data"(hosts: string) {
    for (const host of this.#hosts(hosts)) {
      host.etcdData.set("/var/lib/etcd/member/wal", { peerUrls: [], ...dataOf(host, "etcd"), clusterId: "1" });
    }
  }

  reinstall(hosts: string) {
    for (const { name, address } of this.#hosts(hosts)) this.#cluster.world.hosts.set(name, new Host(name, address));
  }

  /** Replaces a private key with one that no other host has. */
  async rekey(hosts: string, path: string) {
    for (const host of this.#hosts(hosts)) {
      host.put(path, await new Keyring().text({ make: "key", id: path, algorithm: "ec" }));
    }
  }

  /** Replaces a certificate with one for the same key that is `expired`, `foreign`, `misnamed` or a new `authority`. */
  async forge(hosts: string, path: string, flaw: string) {
    for (const host of this.#hosts(hosts)) {
      const keyOf = (certificate: string) =>
        host.read(certificate.replace(/\.pem$/, "-key.pem").replace(/\.crt$/, ".key"));
      const authority = path.replace(/[^/]+(\.\w+)$/, "ca$1");
      const strangerKey = { make: "key", id: "stranger", algorithm: "ec" } as const;
      const { commonName } = subjectOf(parseCertificate(host.read(authority)));
      const stranger = { make: "authority", key: strangerKey, commonName, days: 1 } as const;
      const signer =
        flaw === "foreign"
          ? { certificate: stranger, key: strangerKey }
          : { certificate: host.read(authority), key: keyOf(authority) };
      const old = parseCertificate(host.read(path));
      const profile = {
        ...subjectOf(old),
        names: flaw === "misnamed" ? ["elsewhere"] : namesOf(old),
        usages: ["server", "client"],
        days: flaw === "expired" ? -0.01 : 365,
      };
      const leaf = { make: "certificate", id: path, key: keyOf(path), signer, profile };
      host.put(path, await new Keyring().text(flaw === "authority" ? stranger : leaf), 0o644);
    }
  }
}

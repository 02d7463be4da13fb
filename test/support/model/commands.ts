import { parse } from "yaml";
import { planReset } from "../../../src/cluster/reset/plan.ts";
import { Keyring } from "../../../src/pki/keyring.ts";
import { namesOf, parseCertificate, subjectOf } from "../../../src/pki/parse.ts";
import { type Flags, ModelCluster } from "./cluster.ts";
import { describeProblems, describeRun, describeSteps } from "./describe.ts";
import { dataOf, raftOf } from "./etcd.ts";
import type { Host } from "./host.ts";
import { fromParts } from "./parts.ts";
import type { Run } from "./run.ts";

const groupNames = { "control-plane": "kube_control_plane", worker: "kube_node", client: "etcd_clients" };

/** Reads `etcd=a,b,c worker=d`. */
function groupsOf(words: readonly string[]) {
  const pairs = words.map((word) => word.split("="));
  return Object.fromEntries(pairs.map(([role, hosts]) => [groupNames[role] ?? role, hosts.split(",")]));
}

/** Reads `--limit PATTERN` and `--prune`. */
export function flagsOf(words: readonly string[]): Flags {
  const limit = words.includes("--limit") ? words[words.indexOf("--limit") + 1] : undefined;
  return { limit, prune: words.includes("--prune") };
}

/** The commands of a scenario: each method is one, and returns the lines that it prints. HOSTS are written `a,b`. */
export class Commands {
  #cluster = new ModelCluster({ groups: {}, variables: { kube_network_plugin: "bridge" } });
  #lastRun?: Run;

  #hosts(names: string): Host[] {
    return names.split(",").map((name) => this.#cluster.world.host(name));
  }

  play(line: string) {
    const [name, ...words] = line.split(" ");
    const command = fromParts("commands").find((commands) => commands[name])?.[name];
    return command ? command(this.#cluster, ...words) : this[name](...words);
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

  /** `set-on HOSTS NAME=YAML` */
  "set-on"(hosts: string, ...words: string[]) {
    const [, name, value] = /^(\w+)=(.*)$/.exec(words.join(" ")) ?? [];
    for (const host of hosts.split(",")) this.#cluster.setOn(host, { [name]: parse(value) });
  }

  unset(name: string) {
    this.#cluster.unset(name);
  }

  async plan(...words: string[]) {
    const { steps, warnings } = await this.#cluster.plan(flagsOf(words));
    return [...describeSteps(steps), ...describeProblems("warning", warnings)];
  }

  /** Prints what befell the services, any rule that was broken and, after a whole run, anything left to do. */
  async apply(...words: string[]) {
    const flags = flagsOf(words);
    const { run, failures } = await this.#cluster.apply(flags);
    this.#lastRun = run;
    const isWhole = !flags.limit && failures.length === 0;
    const left = isWhole ? await this.#cluster.leftToDo(flags) : [];
    return [...describeRun(run), ...describeProblems("failed", failures), ...left.map((line) => `FAULT ${line}`)];
  }

  /** The plan's notes. */
  async notes() {
    return (await this.#cluster.plan({})).notes;
  }

  /** Applies, and dies after that action of that step. */
  async "kill-after"(id: string, type: string, ...words: string[]) {
    const { run, failures } = await this.#cluster.apply({
      ...flagsOf(words),
      killsAfter: (action, step) => step.id === id && action === type,
    });
    return [...describeRun(run), ...describeProblems("failed", failures)];
  }

  /** The files that the last `apply` wrote, of those that match. */
  written(pattern = "") {
    const files = [...(this.#lastRun?.written ?? [])].filter(([path]) => new RegExp(pattern).test(path));
    return files.map(([path, hosts]) => `wrote ${path} on ${hosts.toSorted().join(" ")}`).sort();
  }

  async reset(...words: string[]) {
    const fleet = await this.#cluster.fleet(flagsOf(words));
    return describeSteps(planReset(await fleet.survey(), fleet.source.hosts, fleet.chosen));
  }

  /** What the last command warned of before it planned. */
  warnings() {
    return describeProblems("warning", this.#cluster.warnings);
  }

  leader(name: string) {
    const [host] = this.#hosts(name);
    raftOf(this.#cluster.world, host, "etcd").leader = dataOf(host, "etcd").memberId;
  }

  "power-off"(hosts: string) {
    for (const host of this.#hosts(hosts)) host.powerOff();
    this.#cluster.world.settle();
  }

  "power-on"(hosts: string) {
    for (const host of this.#hosts(hosts)) host.powerOn();
    this.#cluster.world.settle();
  }

  /** SSH no longer gets to them, and all else goes on. */
  "cut-ssh"(hosts: string) {
    for (const host of this.#hosts(hosts)) host.refusesSsh = true;
  }

  /** They can talk to each other and to the operator, and to no other host. */
  partition(hosts: string) {
    this.#cluster.world.partition(this.#hosts(hosts), 1);
    this.#cluster.world.settle();
  }

  /** Ends partitions, and lets SSH through. */
  heal() {
    const { world } = this.#cluster;
    world.partition(world.all(), 0);
    for (const host of world.all()) host.refusesSsh = false;
    world.settle();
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
      const data = { memberId: "1", members: [], index: 0, ...dataOf(host, "etcd"), clusterId: "1" };
      const members = data.members.filter(({ id }) => id === data.memberId);
      this.#cluster.world.rafts.set("1", { id: "1", unit: "etcd", members, index: 0, confirmed: {}, minor: 0 });
      host.etcdData.set("/var/lib/etcd/member/wal", { ...data, members });
    }
  }

  reinstall(hosts: string) {
    for (const name of hosts.split(",")) this.#cluster.world.reinstall(name);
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

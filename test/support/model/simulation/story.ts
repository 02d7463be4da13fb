import { KubekeelError, type Problem } from "../../../../src/errors.ts";
import type { ApplyOptions, Flags, ModelCluster } from "../cluster.ts";
import { working } from "../etcd.ts";
import type { Run } from "../run.ts";
import { mend } from "./accidents.ts";
import { degraded, excusesFor } from "./excuses.ts";
import type { Mishap, Pick } from "./mishap.ts";
import { beyondLimit, differencesOf, Identity } from "./outcome.ts";
import type { randomFrom } from "./random.ts";
import { apiVersionsIn, lacksApi, servedRafts, versionsIn, votingHosts } from "./state.ts";

export interface Attempt extends ApplyOptions {
  /** It dies at the nth chance. */
  readonly killAt?: number;
  /** Befalls the cluster before the nth step. */
  readonly meanwhile?: { readonly step: number; readonly mishap: Mishap };
}

/** What befalls one cluster, and each fault that shows on the way. */
export class Story {
  readonly lines: string[] = [];
  readonly faults: string[] = [];
  readonly cluster: ModelCluster;
  readonly random: (below: number) => number;
  readonly pick: Pick = (items) => items[this.random(items.length)];
  runs = 0;
  readonly #identity = new Identity();
  readonly #tamper: ApplyOptions["tamper"];

  constructor(cluster: ModelCluster, random: ReturnType<typeof randomFrom>, tamper?: ApplyOptions["tamper"]) {
    this.cluster = cluster;
    this.random = random;
    this.#tamper = tamper;
    this.#identity.check(cluster.world);
  }

  /** Whether it did anything. */
  befall(mishap: Mishap): boolean {
    const told = mishap(this.cluster, this.pick);
    this.lines.push(...told);
    if (told.length > 0) this.cluster.world.settle();
    return told.length > 0;
  }

  /** One run of `apply`, which may refuse or fail only as the state of the model excuses. */
  async apply({ killAt = -1, meanwhile, ...flags }: Attempt = {}): Promise<"done" | "killed" | "stopped"> {
    const { cluster, random } = this;
    const excuses = this.excuses(flags);
    const isCalm = excuses.size === 0 && !meanwhile && this.knowsAllNodes();
    const line =
      this.lines.push(`apply${flags.prune ? " --prune" : ""}${flags.limit ? ` --limit ${flags.limit}` : ""}`) - 1;
    this.runs++;

    let [chances, steps, isKilled] = [0, 0, false];
    const killsAfter = (action, { id }) => {
      if (chances++ !== killAt) return false;
      this.lines.push(`  killed in ${id} at ${action}`);
      isKilled = true;
      return true;
    };
    const interferes = ({ id }) => {
      const told = steps++ === meanwhile?.step ? meanwhile.mishap(cluster, this.pick) : [];
      if (told.length === 0) return false;
      this.lines.push(`  before ${id}: ${told}`);
      for (const code of ["connection-lost", ...degraded]) excuses.add(code);
      return true;
    };

    let problems: readonly Problem[];
    try {
      const options = { ...flags, killsAfter, interferes, delay: () => random(12), tamper: this.#tamper };
      const { run, failures } = await cluster.apply(options);
      this.lines[line] += [...run.effects].map(([effect, hosts]) => `; ${effect} ${hosts}`).join("");
      this.faults.push(...run.rules.breaches, ...beyondLimit(cluster, run, flags.limit));
      if (isCalm) this.faults.push(...this.harmIn(run));
      problems = failures.filter(({ code }) => code !== "cancelled");
    } catch (error) {
      if (!(error instanceof KubekeelError)) throw error;
      problems = error.problems;
    }
    for (const { code, host, cause } of new Map(problems.map((one) => [one.code, one])).values()) {
      const told = `${code}${host ? ` on ${host}` : ""}: ${cause}`;
      if (excuses.has(code)) this.lines.push(`  ${told}`);
      else this.faults.push(`nothing excuses ${told}`);
    }
    this.faults.push(...this.#identity.check(cluster.world));
    if (isKilled || problems.length > 0) return isKilled ? "killed" : "stopped";

    if (isCalm && flags.prune) this.faults.push(...this.differences(), ...(await cluster.leftToDo(flags)));
    return "done";
  }

  protected excuses(flags: Flags): Set<string> {
    return excusesFor(this.cluster, flags);
  }

  /** While the API is down, a plan cannot know of nodes that the inventory lacks. */
  protected knowsAllNodes(): boolean {
    return !lacksApi(this.cluster);
  }

  /** What only a run that nothing disturbs must avoid. */
  protected harmIn(_run: Run): string[] {
    return [];
  }

  protected differences(): string[] {
    return differencesOf(this.cluster);
  }

  /** The operator mends what only they can, and `apply` must do all the rest. */
  async finish(): Promise<void> {
    const { cluster } = this;
    this.befall(mend);
    const isExcused = () => this.faults.length === 0 && excusesFor(cluster, { prune: true }).size > 0;
    if (isExcused() || lacksApi(cluster)) await this.apply({ prune: true });
    if (isExcused()) await this.#keepVersion();
    if (isExcused()) await this.#retreat();
    const excuses = [...excusesFor(cluster, { prune: true })];
    if (this.faults.length > 0) return;
    if (excuses.length > 0) this.faults.push(`the cluster is beyond mending: ${excuses[0]}`);
    else await this.apply({ prune: true });
    if (this.faults.length === 0 && lacksApi(cluster)) this.faults.push("the API does not serve");
  }

  /** The cluster is brought up with the versions and the API servers that it has. */
  async #keepVersion(): Promise<void> {
    const { cluster } = this;
    if (!excusesFor(cluster, { prune: true }).has("upgrade-refused")) return;
    const down = servedRafts(cluster.world).filter((raft) => working(cluster.world, raft).length === 0);
    const versions = {
      etcd_version: versionsIn(cluster.world, down.length > 0 ? down : undefined)
        .sort()
        .at(-1),
      kube_version: apiVersionsIn(cluster.world).at(-1),
    };
    cluster.set(versions);
    this.lines.push(`set ${JSON.stringify(versions)}`);
    const wanted = cluster.inventory.groups.kube_control_plane;
    const servers = cluster.world.all().filter((host) => !host.isScrapped && host.services.has("kube-apiserver"));
    if (wanted)
      cluster.setGroup("kube_control_plane", [...new Set([...wanted, ...servers.map(({ name }) => name)])].sort());
    await this.apply({ prune: true });
    if (wanted) cluster.setGroup("kube_control_plane", wanted);
  }

  /** The inventory has run too far ahead. It lists the voters again, and lets go of one at a time. */
  async #retreat(): Promise<void> {
    const { cluster } = this;
    const wanted = cluster.inventory.groups.etcd;
    const voters = servedRafts(cluster.world).flatMap((raft) => votingHosts(cluster.world, raft));
    const surplus = [...new Set(voters.map(({ name }) => name))].filter((name) => !wanted.includes(name));
    while (surplus.length > 0 && this.faults.length === 0) {
      cluster.setGroup("etcd", [...wanted, ...surplus].sort());
      this.lines.push(`list the members ${cluster.inventory.groups.etcd}`);
      await this.apply({ prune: true });
      if (excusesFor(cluster, { prune: true }).size > 0) await this.apply({ prune: true });
      surplus.pop();
    }
    cluster.setGroup("etcd", wanted);
  }

  describe(): string {
    return [...this.lines, ...this.faults.map((fault) => `FAULT ${fault}`)].join("\n  ");
  }
}

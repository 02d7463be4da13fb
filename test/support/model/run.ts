import type { Fleet } from "../../../src/cluster/fleet.ts";
import type { Observation } from "../../../src/cluster/observe.ts";
import type { ClusterStep } from "../../../src/cluster/plan.ts";
import { type ActionContext, performActions } from "../../../src/engine/action.ts";
import { execute, type StepControl } from "../../../src/engine/executor.ts";
import { KubekeelError, type ProblemCode } from "../../../src/errors.ts";
import type { FileWrite } from "../../../src/host/files.ts";
import { marksDir } from "../../../src/host/record.ts";
import type { Keyring } from "../../../src/pki/keyring.ts";
import { joined } from "../../../src/pki/material.ts";
import { settleLeaf } from "../../../src/pki/verdict.ts";
import { handlersOn } from "./actions.ts";
import { advance } from "./etcd.ts";
import type { Entry, Host } from "./host.ts";
import { Rules } from "./rules.ts";
import { etcdUnits, manifestOf } from "./services.ts";
import { stage } from "./stage.ts";
import type { World } from "./world.ts";

export interface RunOptions {
  /** Asked after each action, and inside those that are not atomic. */
  readonly killsAfter?: (action: string, step: ClusterStep) => boolean;
  /** How many turns other steps get before the next action. Default: none. */
  readonly delay?: () => number;
  /** Asked after each change that etcd has made: does its answer get lost? */
  readonly losesAnswer?: () => boolean;
  /** Called before each step. It says whether it did something to the world, which is then not the run's fault. */
  readonly interferes?: (step: ClusterStep) => boolean;
}

const patienceMs = 20_000;

/** One `apply` of a plan to the model, with the real executor and keyring. */
export class Run {
  readonly world: World;
  readonly rules: Rules;
  readonly keyring: Keyring;
  /** What happened, each with the hosts that it happened on, in order. */
  readonly effects = new Map<string, string[]>();
  readonly written = new Map<string, string[]>();
  /** What the API issues to a kubelet that joins. */
  kubeletPair = "";

  readonly #fleet: Fleet;
  readonly #observation?: Observation;
  readonly #options: RunOptions;
  readonly #kill = new AbortController();
  #current?: { action: string; step: ClusterStep };
  #waiting: (() => void)[] = [];

  constructor(world: World, fleet: Fleet, observation: Observation | undefined, options: RunOptions) {
    this.world = world;
    this.rules = new Rules(world, fleet.source.hosts);
    this.keyring = fleet.keyring;
    this.#fleet = fleet;
    this.#observation = observation;
    this.#options = options;
  }

  async perform(steps: readonly ClusterStep[]): Promise<void> {
    await this.#makeSecrets(steps);
    const execution = { forks: 50, emit: this.#fleet.emit, signal: this.#kill.signal };
    stage.run = this;
    try {
      await execute(steps, execution, (step, control) => this.#performStep(step, control));
    } finally {
      stage.run = undefined;
      stage.clock.stop();
    }
  }

  /** With every key made in advance, the run needs no real time, and a seed decides the order of its actions. */
  async #makeSecrets(steps: readonly ClusterStep[]): Promise<void> {
    const actions = steps.flatMap((step) => step.actions);
    const files = actions.flatMap((action) => (action.type === "write-files" ? action.files : []));
    await Promise.all(
      files.map((file) => "content" in file && file.content.make !== "copy" && this.keyring.text(file.content)),
    );

    const authority = this.#observation?.kubernetes?.review.authorities.ca;
    if (!authority?.key || !actions.some(({ type }) => type === "join")) return;
    const profile = { commonName: "system:node", usages: ["client"] as const, days: 365 };
    const { certificate, key } = settleLeaf({ host: "", path: "", profile, authority, found: {} }, Date.now());
    this.kubeletPair = await this.keyring.text(joined(certificate, key));
  }

  async #performStep(step: ClusterStep, control: StepControl): Promise<void> {
    if (this.#options.interferes?.(step)) this.rules.excuse();
    const connectionTo = (name: string) => this.#fleet.connectionTo(name);
    const connection = connectionTo(step.host);
    const handlers = handlersOn(this, connection.machine);
    const watched = async (action, context) => {
      for (let turns = this.#options.delay?.() ?? 0; turns > 0; turns--) await undefined;
      this.throwIfKilled();
      const { machine } = connection;
      this.#current = { action: action.type, step };
      if (!handlers[action.type]) throw new Error(`the model does not know the action ${action.type}`);
      const outcome = await handlers[action.type](action, context);
      this.world.supervise(machine);
      this.#current = { action: action.type, step };
      this.afterChange();
      return outcome;
    };
    const { keyring, channels } = this.#fleet;
    const context = { ...control, keyring, channels, connection, connectionTo } as ActionContext;
    this.rules.begin(step);
    try {
      await performActions(step.actions, new Proxy({}, { get: () => watched }), context);
    } finally {
      this.rules.end(step);
    }
  }

  /** Clients go on writing, the rules are checked, and the run may die here. */
  afterChange(): void {
    advance(this.world);
    this.rules.checkWorld();
    stage.clock.stir();
    for (const wake of this.#waiting.splice(0)) wake();
    this.offerKill();
  }

  offerKill(): void {
    if (this.#current && this.#options.killsAfter?.(this.#current.action, this.#current.step)) this.#kill.abort();
    this.throwIfKilled();
  }

  throwIfKilled(): void {
    this.#kill.signal.throwIfAborted();
  }

  losesAnswer(): boolean {
    return this.#options.losesAnswer?.() ?? false;
  }

  /** Looks again after each action of another step, and as time passes. */
  async until(code: ProblemCode, holds: () => boolean): Promise<void> {
    const deadline = this.world.now + patienceMs;
    for (;;) {
      this.throwIfKilled();
      if (holds()) return;
      this.demand(code, this.world.now < deadline);
      await new Promise<void>((resolve) => {
        this.#waiting.push(resolve);
        void stage.clock.sleep(2_000).then(resolve);
      });
    }
  }

  demand(code: ProblemCode, holds: boolean): void {
    if (!holds) throw new KubekeelError({ code, cause: "the model does not allow it", fix: "" });
  }

  write(host: Host, path: string, entry: Entry): void {
    host.claim(path, entry);
    this.written.set(path, [...(this.written.get(path) ?? []), host.name]);
    const roles = this.#fleet.source.hosts.find(({ name }) => name === host.name)?.roles ?? [];
    if ("content" in entry) this.rules.checkWrite(host, roles, path, entry.content);
  }

  writeFiles(host: Host, files: readonly FileWrite[], remove: readonly string[]): void {
    this.throwIfKilled();
    for (const { path, ...entry } of files) {
      if (path.startsWith(marksDir)) {
        host.files.set(path, entry);
        continue;
      }
      this.write(host, path, entry);
      // Each file is renamed into place by itself.
      this.offerKill();
    }
    for (const path of remove) host.files.delete(path);
    if (remove.includes(manifestOf("api-balancer"))) host.services.delete("api-balancer");
  }

  launch(host: Host, service: string): void {
    if (host.isUp(service)) this.rules.checkRestart(host, service);
    this.note(`${host.isUp(service) ? "restarted" : "started"} ${service} on`, host.name);
    host.update(service, { phase: "launched" });
    // For a moment it is gone.
    if (etcdUnits.includes(service)) this.rules.checkWorld();
    this.world.supervise(host);
  }

  stop(host: Host, service: string): void {
    if (host.isUp(service)) {
      this.rules.checkRestart(host, service);
      this.note(`stopped ${service} on`, host.name);
    }
    if (host.services.has(service)) host.update(service, { phase: "stopped" });
  }

  note(effect: string, subject: string): void {
    this.effects.set(effect, [...(this.effects.get(effect) ?? []), subject]);
  }
}

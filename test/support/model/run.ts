import type { Observation } from "../../../src/cluster/observe.ts";
import type { ClusterStep } from "../../../src/cluster/plan.ts";
import { type ActionContext, performActions } from "../../../src/engine/action.ts";
import { execute, type StepControl } from "../../../src/engine/executor.ts";
import { KubekeelError, type ProblemCode } from "../../../src/errors.ts";
import { Keyring } from "../../../src/pki/keyring.ts";
import { joined } from "../../../src/pki/material.ts";
import { settleLeaf } from "../../../src/pki/verdict.ts";
import { handlersOn } from "./actions.ts";
import { apiChannels } from "./api.ts";
import type { Entry, Host } from "./host.ts";
import { Rules } from "./rules.ts";
import type { World } from "./world.ts";

export interface RunOptions {
  /** Asked after each action, and inside those that are not atomic. */
  readonly killsAfter?: (action: string, step: ClusterStep) => boolean;
  /** How many turns other steps get before the next action. Default: none. */
  readonly delay?: () => number;
}

/** One `apply` of a plan to the model, with the real executor and keyring. */
export class Run {
  readonly world: World;
  readonly rules: Rules;
  readonly keyring = new Keyring();
  /** What happened, each with the hosts that it happened on, in order. */
  readonly effects = new Map<string, string[]>();
  readonly written = new Map<string, string[]>();
  /** What the API issues to a kubelet that joins. */
  kubeletPair = "";

  readonly #observation: Observation;
  readonly #options: RunOptions;
  readonly #kill = new AbortController();
  #current?: { action: string; step: ClusterStep };
  #waiting: (() => void)[] = [];

  constructor(world: World, observation: Observation, options: RunOptions) {
    this.world = world;
    this.rules = new Rules(world);
    this.#observation = observation;
    this.#options = options;
  }

  async perform(steps: readonly ClusterStep[]): Promise<void> {
    await this.#makeSecrets(steps);
    const execution = { forks: 50, emit: () => undefined, signal: this.#kill.signal };
    await execute(steps, execution, (step, control) => this.#performStep(step, control));
  }

  /** With every key made in advance, the run needs no real time, and a seed decides the order of its actions. */
  async #makeSecrets(steps: readonly ClusterStep[]): Promise<void> {
    const actions = steps.flatMap((step) => step.actions);
    const files = actions.flatMap((action) => (action.type === "write-files" ? action.files : []));
    await Promise.all(files.map((file) => "content" in file && this.keyring.text(file.content)));

    const authority = this.#observation.kubernetes?.review.authorities.ca;
    if (!authority?.key || !actions.some(({ type }) => type === "join")) return;
    const profile = { commonName: "system:node", usages: ["client"] as const, days: 365 };
    const { certificate, key } = settleLeaf({ host: "", path: "", profile, authority, found: {} }, Date.now());
    this.kubeletPair = await this.keyring.text(joined(certificate, key));
  }

  #performStep(step: ClusterStep, control: StepControl): Promise<void> {
    const host = this.world.host(step.host);
    const handlers = handlersOn(this, host);
    const watched = step.actions.map(({ type }) => [
      type,
      async (action, context) => {
        for (let turns = this.#options.delay?.() ?? 0; turns > 0; turns--) await undefined;
        this.#kill.signal.throwIfAborted();
        this.#current = { action: type, step };
        if (!handlers[type]) throw new Error(`the model does not know the action ${type}`);
        const outcome = await handlers[type](action, context);
        this.world.supervise(host);
        for (const wake of this.#waiting.splice(0)) wake();
        this.#current = { action: type, step };
        this.offerKill();
        return outcome;
      },
    ]);
    const context = { ...control, keyring: this.keyring, channels: apiChannels(this.world) } as ActionContext;
    return performActions(step.actions, Object.fromEntries(watched), context);
  }

  offerKill(): void {
    if (this.#current && this.#options.killsAfter?.(this.#current.action, this.#current.step)) this.#kill.abort();
    this.#kill.signal.throwIfAborted();
  }

  /** Time runs out when no step can go on: only then does the event loop get a turn. */
  async until(code: ProblemCode, holds: () => boolean): Promise<void> {
    for (;;) {
      this.#kill.signal.throwIfAborted();
      if (holds()) return;
      const hasChanged = await new Promise<boolean>((resolve) => {
        this.#waiting.push(() => resolve(true));
        setImmediate(resolve, false);
      });
      this.#kill.signal.throwIfAborted();
      if (hasChanged) continue;
      this.world.settle();
      this.demand(code, holds());
    }
  }

  demand(code: ProblemCode, holds: boolean): void {
    if (!holds) throw new KubekeelError({ code, cause: "the model does not allow it", fix: "" });
  }

  write(host: Host, path: string, entry: Entry): void {
    host.claim(path, entry);
    this.written.set(path, [...(this.written.get(path) ?? []), host.name]);
    const roles = this.#observation.hosts.find(({ name }) => name === host.name)?.spec.roles ?? [];
    if ("content" in entry) this.rules.checkWrite(host, roles, path, entry.content);
  }

  launch(host: Host, service: string): void {
    if (host.isUp(service)) this.rules.checkRestart(host, service);
    this.note(`${host.isUp(service) ? "restarted" : "started"} ${service} on`, host.name);
    host.update(service, { phase: "launched" });
    this.world.supervise(host);
  }

  note(effect: string, subject: string): void {
    this.effects.set(effect, [...(this.effects.get(effect) ?? []), subject]);
  }
}

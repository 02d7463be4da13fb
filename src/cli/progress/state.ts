import type { PlanStep, RunEvent } from "../../engine/events.ts";

export interface RunningStep {
  readonly summary: string;
  readonly startedAt: number;
  waitingFor?: string;
}

export interface HostState {
  readonly name: string;
  total: number;
  done: number;
  /** The summary of the step that failed. */
  failed?: string;
  readonly running: Map<string, RunningStep>;
}

export interface Timing {
  readonly id: string;
  readonly host: string;
  readonly service: string;
  readonly summary: string;
  readonly after: readonly string[];
  readonly startedAt: number;
  readonly endedAt: number;
}

/** Where a run stands, as its events tell it. The events must be printable already. */
export class RunState {
  /** The hosts that are yet to be observed. */
  readonly awaited = new Set<string>();
  readonly hosts = new Map<string, HostState>();
  readonly downloads = new Map<string, Extract<RunEvent, { type: "download" }>>();
  readonly timings: Timing[] = [];
  phase: "idle" | "observing" | "running" = "idle";
  phaseStartedAt = 0;
  hostsToObserve = 0;
  stepsEnded = 0;
  readonly #planned = new Map<string, PlanStep>();

  get steps(): number {
    return this.#planned.size;
  }

  update(event: RunEvent, now: number): void {
    switch (event.type) {
      case "connecting":
        for (const host of event.hosts) this.awaited.add(host);
        this.hostsToObserve = event.hosts.length;
        this.#enter("observing", now);
        break;
      case "observed":
        this.awaited.delete(event.host);
        break;
      case "planned":
        this.#forgetLastStage();
        for (const step of event.plan.steps) {
          this.#planned.set(step.id, step);
          this.#host(step.host).total += 1;
        }
        this.#enter("idle", now);
        break;
      case "download":
        if (event.done) this.downloads.delete(event.name);
        else this.downloads.set(event.name, event);
        break;
      case "step-started":
        this.#host(event.host).running.set(event.id, { summary: event.summary, startedAt: now });
        this.#enter("running", now);
        break;
      case "step-waiting": {
        const step = this.#host(event.host).running.get(event.id);
        if (step) step.waitingFor = event.waitingFor;
        break;
      }
      case "step-done":
      case "step-failed":
        this.#endStep(event, now);
        break;
      case "finished":
        this.downloads.clear();
        this.#enter("idle", now);
        break;
      case "warning":
        break;
    }
  }

  #forgetLastStage(): void {
    this.#planned.clear();
    this.hosts.clear();
    this.timings.length = 0;
    this.stepsEnded = 0;
  }

  #endStep(event: Extract<RunEvent, { type: "step-done" | "step-failed" }>, now: number): void {
    const host = this.#host(event.host);
    host.running.delete(event.id);
    if (event.type === "step-done") host.done += 1;
    else host.failed = event.summary;
    this.stepsEnded += 1;
    const { id, summary } = event;
    const { service = "other", after = [] } = this.#planned.get(id) ?? {};
    this.timings.push({
      id,
      host: event.host,
      service,
      summary,
      after,
      startedAt: now - event.durationMs,
      endedAt: now,
    });
  }

  #enter(phase: RunState["phase"], now: number): void {
    if (phase !== this.phase) this.phaseStartedAt = now;
    this.phase = phase;
  }

  #host(name: string): HostState {
    const host = this.hosts.get(name) ?? { name, total: 0, done: 0, running: new Map() };
    this.hosts.set(name, host);
    return host;
  }
}

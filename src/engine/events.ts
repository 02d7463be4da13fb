import type { Problem } from "../errors.ts";

export type Impact = "none" | "restart" | "destructive";

/** What a run will do. It holds no secret. */
export interface Plan {
  readonly format: 1;
  readonly cluster: string;
  /** Every step comes after those that it waits for. */
  readonly steps: readonly PlanStep[];
  /** What else the reader should know, such as what a new cluster will lack. */
  readonly notes: readonly string[];
  /** The workers and clients of etcd, of those within the limit, that did not answer. No step is planned for them. */
  readonly unreachable: readonly string[];
  /** The stages that follow without another question. Each is planned, and shown, once the one before it has run. */
  readonly later: readonly string[];
}

export interface PlanStep {
  readonly id: string;
  readonly host: string;
  /** The part of the host or cluster that the step is about: `system`, `etcd`, `kubelet` and so on. */
  readonly service: string;
  readonly summary: string;
  readonly reason: string;
  readonly impact: Impact;
  /** The service has no peer to stand in for it meanwhile. */
  readonly outage: boolean;
  /** The step acts on the whole cluster, and `host` is only where it runs. */
  readonly clusterWide: boolean;
  readonly after: readonly string[];
  readonly changes: readonly Change[];
}

/** A file or API object that a step changes. */
export interface Change {
  readonly path: string;
  readonly kind: "create" | "update" | "delete";
  /** Why, where no diff can say it: a certificate's verdict, for one. */
  readonly note?: string;
  /** The hunks of a unified diff. Secrets have none. */
  readonly diff?: string;
}

interface AboutStep {
  readonly id: string;
  readonly host: string;
  readonly summary: string;
}

/** More types and fields may be added. */
export type RunEvent =
  | { readonly type: "connecting"; readonly hosts: readonly string[] }
  | { readonly type: "observed"; readonly host: string }
  | { readonly type: "warning"; readonly problem: Problem }
  | { readonly type: "planned"; readonly plan: Plan }
  | {
      readonly type: "download";
      readonly name: string;
      readonly bytes: number;
      readonly totalBytes?: number;
      readonly done: boolean;
    }
  | ({ readonly type: "step-started" } & AboutStep)
  | ({ readonly type: "step-waiting"; readonly waitingFor: string } & AboutStep)
  | ({ readonly type: "step-done"; readonly durationMs: number } & AboutStep)
  | ({ readonly type: "step-failed"; readonly durationMs: number; readonly problem: Problem } & AboutStep)
  | ({ readonly type: "finished" } & RunSummary);

export interface RunSummary {
  readonly done: number;
  readonly failed: number;
  /** Steps that never began, because another failed or the run was stopped. */
  readonly notRun: number;
  readonly durationMs: number;
}

export type EventListener = (event: RunEvent) => void;

import type { ApiHealth } from "../../../src/kubernetes/client.ts";
import type { ClusterSource } from "../../../src/spec/read.ts";
import type { ModelCluster } from "./cluster.ts";
import type { Answering } from "./etcd-api.ts";
import type { Host } from "./host.ts";
import { memo } from "./memo.ts";
import type { Run } from "./run.ts";
import type { World } from "./world.ts";

export interface ApiRequest {
  readonly method: string;
  readonly path: string;
  readonly query: URLSearchParams;
  readonly body;
}

/** What a file in `parts/` may export. It goes before what the model has of its own. */
export interface Part {
  /** By action type. An action that no part handles runs the product's handler, which may use no shell. */
  readonly handlers?: (run: Run, host: Host) => Record<string, (action, context) => unknown>;
  /** Commands for scenarios. Each returns the lines that it prints. */
  readonly commands?: Record<string, (cluster: ModelCluster, ...words: string[]) => unknown>;
  /** Routes of the Kubernetes API. */
  readonly serve?: (world: World, request: ApiRequest) => { status?: number; body?: object } | undefined;
  /** Methods of etcd's API, such as `Maintenance/Status`. */
  readonly etcdCalls?: Record<string, (answering: Answering, request) => object>;
  /** The output of a shell script that the product runs, if this part knows the script. */
  readonly script?: (world: World, host: Host, script: string) => string | undefined;
  /** Units that start in a way of their own. `launch` may make one `starting`, and `comeUp` says whether it is ready. */
  readonly units?: Record<
    string,
    { launch(world: World, host: Host, unit: string): void; comeUp(world: World, host: Host, unit: string): boolean }
  >;
  /** For a host whose API server, or whose kubelet, is this part's. */
  readonly apiHealth?: (world: World, host: Host) => ApiHealth | undefined;
  readonly isReporting?: (world: World, host: Host) => boolean | undefined;
  /** What takes real time, and must be there before a command plays. */
  readonly prepare?: (source: ClusterSource) => Promise<void>;
  /** What controllers do by themselves as time passes. */
  readonly reconcile?: (world: World) => void;
}

const modules: readonly Part[] = Object.values(import.meta.glob("./parts/*.ts", { eager: true }));

export const fromParts = memo(<K extends keyof Part>(key: K): NonNullable<Part[K]>[] =>
  modules.flatMap((part) => (part[key] ? [part[key]] : [])),
);

export const ownUnit = memo((unit: string) => modules.find(({ units }) => units?.[unit])?.units[unit]);

export function firstAnswer<K extends "serve" | "script" | "apiHealth" | "isReporting">(
  key: K,
  ...question: Parameters<Part[K]>
) {
  for (const ask of fromParts(key)) {
    const answer = ask(...question);
    if (answer !== undefined) return answer;
  }
  return undefined;
}

import type { Origin, Problem } from "../../errors.ts";
import type { Graph } from "../graph.ts";
import type { HostPatterns } from "../host-names.ts";
import type { Layer } from "../layer.ts";

/** One inventory source while it is read, and what it is read into. */
export interface Source {
  /** Absolute. */
  readonly path: string;
  /** As messages show it. */
  readonly file: string;
  readonly graph: Graph;
  readonly patterns: HostPatterns;
  readonly warnings: Problem[];
}

export function portLayer(port: bigint | undefined, at: Origin): Layer | undefined {
  return port ? new Map([["ansible_port", { ...at, value: port }]]) : undefined;
}

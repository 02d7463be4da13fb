import type { ModelCluster } from "./cluster.ts";

export type Pick = <T>(items: readonly T[]) => T;

/** Does something to the cluster or its inventory, and tells what. One that does not fit the cluster tells nothing. */
export type Mishap = (cluster: ModelCluster, pick: Pick) => string[];

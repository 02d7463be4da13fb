import type { Problem } from "../errors.ts";

export interface StatusReport {
  readonly name: string;
  /** True when `problems` is empty. */
  readonly healthy: boolean;
  /** The main cluster first. */
  readonly etcd: readonly EtcdStatus[];
  readonly apiServers: readonly { readonly host: string; readonly ready: boolean }[];
  readonly nodes: readonly { readonly name: string; readonly ready: boolean; readonly version: string | null }[];
  /** The soonest to expire first. `expires` is an ISO 8601 time. */
  readonly certificates: readonly { readonly host: string; readonly path: string; readonly expires: string }[];
  /** The newest of the snapshots that are taken before disruptive steps. */
  readonly lastSnapshot: { readonly host: string; readonly path: string; readonly taken: string } | null;
  readonly problems: readonly Problem[];
}

export interface EtcdStatus {
  readonly name: "main" | "events";
  /** In hexadecimal, as etcd logs it; null when no member answers. */
  readonly clusterId: string | null;
  readonly members: readonly {
    readonly name: string;
    readonly host: string | null;
    readonly id: string | null;
    readonly leader: boolean;
    readonly learner: boolean;
    readonly healthy: boolean;
    readonly version: string | null;
  }[];
}

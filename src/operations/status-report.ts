import type { Problem, ProblemCode } from "../errors.ts";

export interface StatusReport {
  readonly name: string;
  /** True when `problems` is empty. */
  readonly healthy: boolean;
  /** What runs on each host, if another tool built the cluster; else empty. `service` is for people. */
  readonly foreign: readonly { readonly host: string; readonly service: string }[];
  /** The main cluster first. */
  readonly etcd: readonly EtcdStatus[];
  readonly apiServers: readonly { readonly host: string; readonly ready: boolean }[];
  readonly nodes: readonly { readonly name: string; readonly ready: boolean; readonly version: string | null }[];
  /** The soonest to expire first. `expires` is an ISO 8601 time. */
  readonly certificates: readonly { readonly host: string; readonly path: string; readonly expires: string }[];
  /** The newest of the snapshots that are taken before disruptive steps. */
  readonly lastSnapshot: { readonly host: string; readonly path: string; readonly taken: string } | null;
  /** The newest good backup that any host knows of, whoever took it. `created` is an ISO 8601 time. */
  readonly lastBackup: {
    readonly name: string;
    readonly place: string;
    readonly created: string;
    readonly ageSeconds: number;
  } | null;
  /** The runs that hold the lock now: each one's user, machine, command, process and start. */
  readonly lockHolders: readonly string[];
  /** The last 20 runs that had steps, the newest first. */
  readonly history: readonly PastRun[];
  readonly problems: readonly Problem[];
}

export interface EtcdStatus {
  readonly name: "main" | "events";
  /** In hexadecimal, as etcd logs it; null when no member answers. */
  readonly clusterId: string | null;
  /** `NOSPACE`, `CORRUPT`. */
  readonly alarms: readonly string[];
  /** Of the voters' data at one revision. `unknown` if one does not tell, or there is no second to compare with. */
  readonly hashes: "agree" | "differ" | "unknown";
  readonly members: readonly EtcdMemberStatus[];
}

export interface EtcdMemberStatus {
  /** Its peer URL, if it has neither started nor a host that answers. */
  readonly name: string;
  readonly host: string | null;
  readonly id: string | null;
  readonly leader: boolean;
  readonly learner: boolean;
  /** False for a member that was added and has never run. */
  readonly started: boolean;
  readonly healthy: boolean;
  readonly version: string | null;
  /** The quota counts `bytes`, which defragmenting brings down to `usedBytes`. It is null if it is turned off. */
  readonly database: { readonly bytes: number; readonly usedBytes: number; readonly quotaBytes: number | null } | null;
  /** How many committed entries it has yet to apply. Members are asked moments apart, so a few mean nothing. */
  readonly lag: number | null;
}

/** A run that changed the cluster. Times are ISO 8601, by the operator's clock. */
export interface PastRun {
  readonly command: string;
  readonly user: string;
  readonly machine: string;
  readonly started: string;
  readonly ended: string | null;
  /** `unfinished`: it still runs, or was killed. */
  readonly outcome: "done" | "failed" | "stopped" | "unfinished";
  /** Why it failed or stopped. */
  readonly code: ProblemCode | null;
  /** How many steps its plan had, and on how many hosts. */
  readonly steps: number;
  readonly hosts: number;
  /** Of up to five kinds of step, the most disruptive first. */
  readonly summaries: readonly string[];
}

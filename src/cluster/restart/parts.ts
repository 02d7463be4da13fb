import type { Endpoint } from "../../engine/channels.ts";
import type { Step } from "../../engine/step.ts";
import type { NamedNode } from "../../kubernetes/plan/drain.ts";
import type { ClusterAction, ClusterStep } from "../plan.ts";
import type { RebootAction } from "./reboot.ts";

export type RestartStep = Step<ClusterAction | RebootAction>;

/** What etcd, or a distribution, tells `restart` about itself. The order of hosts and the reboots are common to all. */
export interface RestartPart {
  /** Each host's in the order in which they start. */
  readonly services: readonly Service[];
  readonly nodes?: readonly NodeInService[];
  /** What goes before the first host's turn. */
  readonly preludes: readonly ClusterStep[];
}

export interface Service {
  readonly host: string;
  readonly name: string;
  /** What restarts, where that is more than the name says. */
  readonly label?: string;
  /** Its peers stand in for it, so its host has a turn to itself. */
  readonly isServer?: boolean;
  /** The leader of the main etcd counts 2, that of the one for events 1. Hosts go in rising order of their sums. */
  readonly seniority?: number;
  readonly outage?: boolean;
  /** Right before it goes down: that its peers can stand in. */
  readonly checks?: readonly ClusterAction[];
  /** After all checks. */
  readonly handOver?: readonly ClusterAction[];
  /** Left out when the host reboots. */
  readonly restart: readonly ClusterAction[];
  /** The waits until it is healthy, after a restart or a boot. */
  readonly recovery: readonly ClusterAction[];
}

export interface NodeInService extends NamedNode {
  readonly api: readonly Endpoint[];
  readonly drains: boolean;
  /** No other node takes its pods, so its drain is an outage. */
  readonly isOnlyWorker?: boolean;
  /** The wait until it takes pods again. */
  readonly ready: ClusterAction;
}

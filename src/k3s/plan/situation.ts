import type { Endpoint } from "../../engine/channels.ts";
import type { HostAction } from "../../engine/host-actions.ts";
import { type Step, stepId } from "../../engine/step.ts";
import type { FileReview } from "../../engine/wanted-files.ts";
import type { EtcdAction } from "../../etcd/actions.ts";
import type { Seat } from "../../etcd/membership/roster.ts";
import { joinStepId } from "../../etcd/step-ids.ts";
import type { K3sLayout } from "../../host/record.ts";
import type { KubernetesAction } from "../../kubernetes/actions/handlers.ts";
import type { RolloutSpec, Strings } from "../../spec/cluster.ts";
import type { K3sAction } from "../actions/handlers.ts";
import { k3sPart } from "../layout.ts";
import type { K3sHealth } from "../observe.ts";
import type { K3sReview, Server } from "../review.ts";

export type AnyAction = HostAction | EtcdAction | KubernetesAction | K3sAction;
export type K3sStep = Step<AnyAction>;

export interface K3sSituation {
  readonly review: K3sReview;
  readonly health: K3sHealth;
  readonly clusterId: string;
  readonly rollout: RolloutSpec;
  /** The hosts within `--limit`. */
  readonly chosen: ReadonlySet<string>;
  readonly prune: boolean;
  /** The hosts that answered, and have a k3s which the inventory no longer gives them. */
  readonly leavers: readonly {
    readonly host: string;
    readonly k3s: K3sLayout;
    readonly ownFiles: ReadonlySet<string>;
  }[];
  /** The etcd that kubekeel builds, if that is the datastore. */
  readonly ownEtcd?: OwnEtcd;
}

export interface OwnEtcd {
  readonly endpoints: readonly string[];
  /** By host. */
  readonly certificates: ReadonlyMap<string, FileReview>;
  /** The steps after which it serves. */
  readonly healthy: readonly string[];
}

export interface Planning extends K3sSituation {
  /** The servers that keep their place in the cluster, or found it; the healthiest first. */
  readonly seated: readonly [Server, ...Server[]];
  /** The others. */
  readonly joiners: readonly Server[];
  /** The servers to try, in order. */
  readonly api: readonly Endpoint[];
  readonly datastoreKeys: (server: Pick<Server, "host" | "observed">) => Strings;
}

const of = (subject: string) => (host: string) => stepId(subject, host);

export const ids = {
  start: of("start-k3s"),
  wait: of("await-k3s"),
  update: of("update-k3s"),
  restart: of("restart-k3s"),
  evict: of("evict-k3s"),
  join: (host: string) => joinStepId(k3sPart, host),
  retire: of("retire-k3s"),
  node: of("node"),
};

export function seatOf({ health: { roster } }: K3sSituation, { member }: Server): Seat | undefined {
  return roster && [...roster.seated, ...roster.joiners].find((seat) => seat.member === member);
}

/** Why the server does not count as healthy. */
export function faultOf(situation: K3sSituation, server: Server): string | undefined {
  const api = situation.health.apiServers.get(server.host);
  if (!api) return "it is not running";
  return (server.store === "etcd" ? seatOf(situation, server)?.health.fault : undefined) ?? api.fault;
}

/** It is the lone server, on SQLite, of a cluster that is to run on etcd. */
export function isMigrating({ review }: K3sSituation, server: Server): boolean {
  return review.store === "etcd" && server.store === "sqlite" && review.holders.includes(server);
}

import { stepId } from "../../engine/step.ts";
import { isLeader } from "../../etcd/health.ts";
import { snapshotDir } from "../../etcd/layout.ts";
import type { K3sAction } from "../actions/handlers.ts";
import type { Server } from "../review.ts";
import { ids, type K3sSituation, type K3sStep, seatOf } from "./situation.ts";

/** Of the embedded datastore, from a healthy follower if there is one. Any other is saved by whoever runs it. */
export function planK3sSnapshot(situation: K3sSituation): readonly K3sStep[] {
  const { review, clusterId } = situation;
  const rank = (server: Server): number => {
    const { health = {} } = seatOf(situation, server) ?? {};
    return health.fault ? 2 : Number(isLeader(health));
  };
  const [source] = review.holders.toSorted((a, b) => rank(a) - rank(b));
  if (!source || source.store === "external") return [];
  const { host, layout, store, member } = source;
  const save: K3sAction = {
    type: "save-k3s",
    clusterId,
    k3s: layout,
    member: store === "etcd" ? member.endpoint : undefined,
  };
  return [
    {
      id: stepId("snapshot-k3s", host),
      host,
      service: source.unit,
      summary: `save a verified snapshot of ${store === "etcd" ? "etcd" : "SQLite"} in ${snapshotDir}`,
      reason: "disruptive steps follow",
      impact: "none",
      clusterWide: true,
      after: [ids.wait(host)],
      actions: [save],
    },
  ];
}

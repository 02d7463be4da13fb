import { clientUrl } from "../etcd/layout.ts";
import { healthyStepIds } from "../etcd/step-ids.ts";
import type { K3sSituation } from "../k3s/plan/situation.ts";
import type { Observation } from "./observe.ts";

/** What k3s's planners are told of the rest of the cluster. */
export function k3sSituationOf(observation: Observation): K3sSituation | undefined {
  const { k3s, spec, clusterId, chosen, prune, leavers, etcd } = observation;
  if (!k3s) return undefined;
  const own = etcd.review.clusters.find(({ name }) => name === "main");
  return {
    ...k3s,
    clusterId,
    chosen,
    prune,
    rollout: spec.rollout,
    leavers: leavers.flatMap(({ host, k3s: layout, facts }) =>
      layout ? [{ host, k3s: layout, ownFiles: facts.ownFiles }] : [],
    ),
    ownEtcd: own && {
      endpoints: own.members.map(({ layout }) => clientUrl(layout)),
      certificates: etcd.review.certificates.reviews,
      healthy: healthyStepIds(own),
    },
  };
}

import { clientUrl } from "../etcd/layout.ts";
import { isMoving } from "../etcd/membership/roster.ts";
import type { EtcdStep } from "../etcd/plan.ts";
import { manifestPath } from "../kubernetes/layout.ts";
import type { Observation } from "./observe.ts";

/**
 * The API servers learn of new members and addresses only after etcd's restarts. While the last member that they know
 * restarts, etcd serves and the API does not, which the plan must say.
 */
export function markApiOutages({ hosts, etcd }: Observation, steps: readonly EtcdStep[]): readonly EtcdStep[] {
  const roster = etcd.rosters.find(({ cluster }) => cluster.name === "main");
  const manifests = hosts.flatMap(({ files }) => files.get(manifestPath("kube-apiserver")) ?? []);
  if (!roster || manifests.length === 0) return steps;

  const isKnown = (url: string): boolean => manifests.some((manifest) => manifest.includes(url));
  const isStrayKnown = roster.strays.some(({ health, entry }) => !health.fault && entry?.clientUrls.some(isKnown));
  if (isStrayKnown) return steps;
  const known = roster.seated.filter((seat) => !isMoving(seat) && isKnown(clientUrl(seat.member.layout)));
  const isLast = ({ service, impact, host }: EtcdStep): boolean =>
    service === roster.cluster.unit && impact === "restart" && known.every(({ member }) => member.host.name === host);
  return steps.map((step) => (isLast(step) ? { ...step, outage: true } : step));
}

import { type Problem, refuseIfAny } from "../../errors.ts";
import { isLeader } from "../../etcd/health.ts";
import type { Roster, Seat } from "../../etcd/membership/roster.ts";
import { planSnapshot } from "../../etcd/plan.ts";
import type { RestartPart, Service } from "./parts.ts";

/** The main cluster is saved whichever hosts restart, and the one for events if a member of its own does. */
export function etcdPart(rosters: readonly Roster[], clusterId: string, chosen: ReadonlySet<string>): RestartPart {
  refuseIfAny(rosters.flatMap((roster) => checkMembers(roster, chosen)));
  const saved = rosters.filter(
    ({ cluster, seated }) => cluster.name === "main" || seated.some(({ peer }) => chosen.has(peer.host)),
  );
  return {
    services: rosters.flatMap((roster) => roster.seated.map((seat) => memberService(roster, seat))),
    preludes: saved.flatMap((roster) => planSnapshot(roster, clusterId)),
  };
}

/** An unhealthy member may itself be restarted, which may be the cure. No other may. */
export function checkMembers({ cluster, seated, strays }: Roster, chosen: ReadonlySet<string>): readonly Problem[] {
  const restarting = seated.filter(({ peer }) => chosen.has(peer.host));
  const isInTheWay = (one: Pick<Seat, "health">): boolean =>
    one.health.fault !== undefined && restarting.some((other) => other !== one);
  const risk = ({ health }: Pick<Seat, "health">): string =>
    `of ${cluster.unit} is unhealthy (${health.fault}), so restarting another would risk quorum`;
  return [
    ...seated.filter(isInTheWay).map((seat) => ({
      host: seat.peer.host,
      cause: `this member ${risk(seat)}`,
      fix: `mend it first (\`journalctl -u ${cluster.unit}\` there may say how), or restart it alone with --limit`,
    })),
    ...strays.filter(isInTheWay).map((stray) => ({
      cause: `the member ${stray.name} ${risk(stray)}`,
      fix: "bring it back, or remove it with `kubekeel apply --prune`",
    })),
  ].map((problem) => ({ code: "etcd-degraded", ...problem }));
}

export function memberService({ cluster, peers }: Roster, { member, peer, health }: Seat): Service {
  const { unit } = member.layout;
  return {
    host: peer.host,
    name: unit,
    isServer: true,
    seniority: isLeader(health) ? { main: 2, events: 1 }[cluster.name] : 0,
    outage: peers.all.length < 3,
    checks: [{ type: "check-quorum", peers, member: peer }],
    handOver: [{ type: "hand-over", peers, member: peer }],
    restart: [{ type: "restart-unit", unit }],
    recovery: [{ type: "watch-member", unit, member: member.endpoint }],
  };
}

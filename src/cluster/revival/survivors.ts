import type { ObservedHost } from "../../engine/observed-host.ts";
import type { MemberHealth } from "../../etcd/health.ts";
import { unitNames } from "../../etcd/layout.ts";
import { type LogPosition, readLogPosition } from "../../etcd/log-position.ts";
import type { Roster } from "../../etcd/membership/roster.ts";
import { probeEtcd } from "../../etcd/observe.ts";
import { type EtcdReview, type Member, reviewEtcd } from "../../etcd/review.ts";
import { asStored, hasStore } from "../../etcd/store.ts";
import { marks } from "../../host/record.ts";
import { probeK3s } from "../../k3s/observe.ts";
import { type K3sReview, reviewK3s } from "../../k3s/review.ts";
import { type Examination, examineCluster } from "../examine.ts";
import type { Fleet } from "../fleet.ts";
import { membersOf } from "./halt.ts";
import { findUnseen, type UnseenMember } from "./unseen.ts";

/** A member that still has its data. */
export interface Survivor {
  readonly member: Member;
  readonly health: MemberHealth;
  /** Absent if its log cannot be read. */
  readonly position?: LogPosition;
}

export interface Remains {
  readonly roster: Roster;
  /** The most advanced first. */
  readonly survivors: readonly Survivor[];
  readonly unseen: readonly UnseenMember[];
}

/** All that `recover` plans from. */
export interface Wreck extends Examination {
  readonly etcd: EtcdReview;
  readonly k3s?: K3sReview;
  readonly clusters: readonly Remains[];
  /** No host has any data of the cluster for events. */
  readonly hasLostEvents: boolean;
}

/** Looks at the hosts that answer, whichever those are. It changes nothing. */
export async function observeWreck(fleet: Fleet, lockHolder: string): Promise<Wreck> {
  const found = await examineCluster(fleet, { lockHolder, doesWithoutAny: true }, (examination) => {
    const { spec, hosts } = examination;
    const events = hosts.flatMap((host) =>
      membersOf(host).flatMap((one) => (one.cluster === "events" ? [{ host, one }] : [])),
    );
    const hasLostEvents = events.length > 0 && !events.some(({ host, one }) => hasStore(host, one));
    const now = Date.now();
    const etcd = reviewEtcd(spec, hasLostEvents ? hosts.map(forgettingEvents) : hosts, now);
    return { ...examination, etcd, hasLostEvents, k3s: spec.k3s && reviewK3s(spec.k3s, hosts, now) };
  });
  const [own, ofK3s] = await Promise.all([
    probeEtcd(found.etcd, fleet.channels),
    found.k3s && probeK3s(found.k3s, fleet.channels),
  ]);
  const rosters = [...own, ...(ofK3s?.roster ? [ofK3s.roster] : [])];
  const clusters = await Promise.all(
    rosters.map(async (roster) => ({
      roster,
      survivors: await survivorsIn(roster, fleet),
      unseen: await findUnseen(found, roster, fleet),
    })),
  );
  return { ...found, clusters: clusters.filter(({ survivors }) => survivors.length > 0) };
}

function forgettingEvents(host: ObservedHost): ObservedHost {
  const kept = [...host.facts.marks].filter(([name]) => name !== marks.formed(unitNames.events));
  return { ...host, facts: { ...host.facts, marks: new Map(kept) } };
}

async function survivorsIn({ seated, joiners, strays }: Roster, fleet: Fleet): Promise<readonly Survivor[]> {
  const formers = strays.flatMap(({ former, health }) => (former ? [{ member: former, health }] : []));
  const holders = [...seated, ...joiners, ...formers].filter(({ member }) => member.hasData);
  const survivors = await fleet.each(holders, async ({ member, health }): Promise<Survivor> => {
    const { host, layout } = member;
    const logged = await readLogPosition(fleet.connectionTo(host.name), asStored(host, layout), fleet);
    // etcd writes down what is committed only with the next entry, or when it stops.
    const index = Math.max(logged?.index ?? 0, Number(health.status?.raftIndex ?? 0));
    return { member, health, position: logged && { ...logged, index } };
  });
  return rankSurvivors(survivors);
}

/**
 * One that serves was rebuilt by an interrupted run, and may have taken writes since, however long the others' logs are.
 * By name last, so that the inventory's order has no say.
 */
function rankSurvivors(survivors: readonly Survivor[]): readonly Survivor[] {
  const indexOf = ({ position }: Survivor): number => position?.index ?? -1;
  const learns = ({ health }: Survivor): number => Number(health.status?.isLearner ?? false);
  const serves = ({ health }: Survivor): number => Number(!health.fault);
  return survivors.toSorted(
    (a, b) =>
      serves(b) - serves(a) ||
      learns(a) - learns(b) ||
      indexOf(b) - indexOf(a) ||
      (a.member.host.name < b.member.host.name ? -1 : 1),
  );
}

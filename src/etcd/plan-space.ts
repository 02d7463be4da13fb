import { placeAfter, type Step, stepId } from "../engine/step.ts";
import type { Roster } from "./membership/roster.ts";
import { hasRoom, isOutOfSpace, quotaOf } from "./space.ts";
import type { SpaceAction, WithQuota } from "./space-actions.ts";

/** etcd keeps the alarm, and refuses writes, even after its members have restarted with a quota that leaves room. */
export function planSpaceAlarm(
  { cluster: { unit }, seated }: Roster,
  chosen: ReadonlySet<string>,
): readonly Step<SpaceAction>[] {
  const members = seated.map(({ member, health }) => ({
    ...health,
    endpoint: member.endpoint,
    quotaBytes: quotaOf(member.tuning),
  }));
  const [first] = members;
  const getRoom = members.every(
    ({ endpoint, status, quotaBytes }) => chosen.has(endpoint.host) && status && hasRoom(status.dbSize, quotaBytes),
  );
  if (!first || !isOutOfSpace(first.status) || !getRoom) return [];
  const restarts = members.map(({ endpoint }) => stepId(`restart-${unit}`, endpoint.host));
  return [placeAfter(clearAlarmStep(unit, first.endpoint.host, members), restarts)];
}

export function clearAlarmStep(unit: string, host: string, members: readonly WithQuota[]): Step<SpaceAction> {
  return {
    id: `clear-alarm-${unit}`,
    host,
    service: unit,
    summary: `clear the NOSPACE alarm of ${unit}`,
    reason: "if every member has room by then",
    impact: "none",
    clusterWide: true,
    actions: [
      { type: "clear-space-alarm", members: members.map(({ endpoint, quotaBytes }) => ({ endpoint, quotaBytes })) },
    ],
  };
}

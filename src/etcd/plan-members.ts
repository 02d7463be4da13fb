import { planFormed } from "../engine/formed.ts";
import { isOwed } from "../engine/observed-host.ts";
import { installStepId } from "../engine/program-review.ts";
import { idsOf, inSequence, placeAfter, stepId } from "../engine/step.ts";
import { reviewUnit, settling, type UnitReview } from "../engine/unit-review.ts";
import { reviewFiles, type WantedFile } from "../engine/wanted-files.ts";
import { KubekeelError } from "../errors.ts";
import { isLeader, type MemberHealth } from "./health.ts";
import { bootstrapFile } from "./layout.ts";
import { bootstrapFlags, memberFiles } from "./member-files.ts";
import type { EtcdSituation, EtcdStep } from "./plan.ts";
import type { EtcdCluster, Member } from "./review.ts";
import { awaitStepId, certificatesStepId, healthyStepIds } from "./step-ids.ts";

interface Case extends Member {
  readonly health: MemberHealth;
  readonly unit?: UnitReview;
  /** Its own certificate is being mended, which may be all that ails it. */
  readonly getsCertificate: boolean;
  /** Its cluster has never served, so there is no availability to guard. */
  readonly isFounding: boolean;
}

/** First the members that are down start together, then all must be healthy, and only then do the others restart. */
export function planMembers(cluster: EtcdCluster, situation: EtcdSituation): readonly EtcdStep[] {
  const cases = cluster.members.map((member) => examine(member, cluster, situation));
  const down = cases.filter(isDown);
  const stale = cases.filter((one) => one.unit?.need === "restart" && !isDown(one));
  refuseIfDegraded(cluster, cases, stale);

  const starts = down.map((one) => planStart(one, cases));
  const repairs = [...idsOf(starts), ...cases.map(({ host }) => certificatesStepId(host.name))];
  const isNew = cluster.witnesses.length === 0;
  const waits = cases
    .filter((one) => isNew || hasBootstrapFlags(one) || (one.health.fault && !isOnly(one, stale)))
    .map((one) => planWait(one, repairs));
  const [first] = cases;
  const inOrder = stale.toSorted((a, b) => Number(isLeader(a.health)) - Number(isLeader(b.health)));
  return [
    ...cases.filter((one) => one.unit?.need === "update").map(planUpdate),
    ...starts,
    ...waits,
    ...(isNew && first ? [planFormed(cluster.unit, first.host.name, [...situation.chosen], idsOf(waits))] : []),
    ...inSequence(inOrder.map((one) => placeAfter(planRestart(one, cases, inOrder), healthyStepIds(cluster)))),
  ];
}

function examine(member: Member, cluster: EtcdCluster, { review, health, clusterId }: EtcdSituation): Case {
  const { host, layout, tuning, hasData } = member;
  const certificates = review.certificates.reviews.get(host.name);
  const flags = bootstrapFlags(
    cluster.members.map((one) => one.layout),
    `${cluster.unit}-${clusterId}`,
  );
  const founding: readonly WantedFile[] = hasData
    ? []
    : [{ path: bootstrapFile(layout), kind: "secret", content: flags, note: "removed once the cluster has formed" }];
  const files = reviewFiles(host, [...founding, ...memberFiles(layout, host.layout.binDir, tuning)]);
  return {
    ...member,
    health: health.get(member) ?? { fault: "it was not asked" },
    unit: reviewUnit(host, layout.unit, files, certificates && [certificates]),
    getsCertificate: certificates?.changes.some(({ path }) => Object.values(layout.server).includes(path)) ?? false,
    isFounding: cluster.witnesses.length === 0,
  };
}

/**
 * A member that runs may well vote, even if it has no leader or gives its clients no answer. Silence counts as down
 * only where an unfinished run can explain it.
 */
function isDown({ host, layout, unit, health, getsCertificate, isFounding }: Case): boolean {
  if (unit?.need !== "restart") return unit?.need === "start";
  return !health.status && !getsCertificate && (isFounding || isOwed(host, layout.unit));
}

/** The only member to restart need not be healthy first: its restart may be the cure. */
function isOnly(one: Case, stale: readonly Case[]): boolean {
  return stale.length === 1 && stale[0] === one && !one.getsCertificate;
}

function hasBootstrapFlags({ host, layout }: Case): boolean {
  return host.files.has(bootstrapFile(layout));
}

function refuseIfDegraded({ unit }: EtcdCluster, cases: readonly Case[], stale: readonly Case[]): void {
  const isBeingMended = cases.some((one) => isDown(one) || one.getsCertificate);
  const ailing = cases.find((one) => one.health.fault && stale.some((other) => other !== one));
  if (!ailing || isBeingMended) return;
  throw new KubekeelError({
    code: "etcd-degraded",
    host: ailing.host.name,
    cause: `this member of ${unit} is unhealthy (${ailing.health.fault}), so restarting another would risk quorum`,
    fix: `mend it first (\`journalctl -u ${unit}\` there may say how), then apply again`,
  });
}

function about({ host, layout, unit }: Case, verb: string): Omit<EtcdStep, "actions"> {
  return {
    id: stepId(`${verb}-${layout.unit}`, host.name),
    host: host.name,
    service: layout.unit,
    summary: `${verb} ${layout.unit}`,
    reason: unit?.reason ?? "",
    impact: "none",
    changes: unit?.changes,
    needs: [certificatesStepId(host.name), installStepId("etcd", host.name)],
  };
}

function planUpdate(one: Case): EtcdStep {
  return { ...about(one, "update"), actions: [...(one.unit?.prepare ?? []), ...(one.unit?.act ?? [])] };
}

function planStart(one: Case, cases: readonly Case[]): EtcdStep {
  const { layout, endpoint, hasData, unit, isFounding } = one;
  const others = cases.filter((other) => other !== one).map((other) => other.endpoint);
  // It may have come up by itself since it was observed, and then a restart would disturb a voter.
  const restarts = hasData && unit?.act.some(({ type }) => type === "restart-unit");
  const unlessDown = isFounding || unit?.need === "start";
  const guard = { type: "check-quorum", unit: layout.unit, member: endpoint, others, unlessDown } as const;
  return {
    ...about(one, "start"),
    actions: [...(restarts ? [guard] : []), ...(unit?.prepare ?? []), ...(unit?.act ?? [])],
  };
}

function planWait(one: Case, repairs: readonly string[]): EtcdStep {
  const { host, layout, endpoint, health, hasData } = one;
  const healthy = { type: "await-member", unit: layout.unit, member: endpoint } as const;
  const dropsFlags = !hasData || hasBootstrapFlags(one);
  return {
    id: awaitStepId(layout.unit, host.name),
    host: host.name,
    service: layout.unit,
    summary: `wait until ${layout.unit} is healthy`,
    reason: dropsFlags ? "its cluster is new" : (health.fault ?? "its cluster is new"),
    impact: "none",
    // A new cluster cannot form without all its members; an old one may do without a host that --limit leaves out.
    ...(dropsFlags ? { needs: repairs } : { after: repairs }),
    actions: [
      ...(isDown(one) ? settling(layout.unit, healthy) : [healthy]),
      ...(dropsFlags ? [{ type: "write-files", files: [], remove: [bootstrapFile(layout)] } as const] : []),
    ],
  };
}

function planRestart(one: Case, cases: readonly Case[], order: readonly Case[]): EtcdStep {
  const { layout, endpoint, unit } = one;
  // The lead goes to a member that has had its turn, or needs none, so that it moves only once.
  const others = cases.filter((other) => other !== one).sort((a, b) => order.indexOf(a) - order.indexOf(b));
  const peers = { unit: layout.unit, member: endpoint, others: others.map((other) => other.endpoint) };
  return {
    ...about(one, "restart"),
    impact: "restart",
    outage: cases.length < 3,
    actions: [
      { type: "check-quorum", ...peers },
      ...(unit?.prepare ?? []),
      { type: "hand-over", ...peers },
      ...(unit?.act ?? []),
      ...settling(layout.unit, { type: "await-member", unit: layout.unit, member: endpoint } as const),
    ],
  };
}

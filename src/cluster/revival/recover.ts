import { idsOf, placeAfter, stepId } from "../../engine/step.ts";
import { listHosts, refuseIfAny } from "../../errors.ts";
import { foundSetup, hasForeignUnit } from "../../etcd/found-setup.ts";
import { bootstrapFile, unitNames } from "../../etcd/layout.ts";
import { memberSetup } from "../../etcd/member-setup.ts";
import { planCertificates } from "../../etcd/plan.ts";
import type { Member } from "../../etcd/review.ts";
import { asStored } from "../../etcd/store.ts";
import { marks } from "../../host/record.ts";
import { environmentFile } from "../../host/unit-file.ts";
import type { RevivalStep } from "./actions.ts";
import { planEmptyEvents, planReplacement, planSettingAside } from "./halt.ts";
import { planK3sRebuild } from "./k3s.ts";
import { mark, ofSurvivor } from "./marks.ts";
import { checkRecovery, isBroken } from "./recover-checks.ts";
import type { Remains, Survivor, Wreck } from "./survivors.ts";

export interface RecoveryPlan {
  readonly steps: readonly RevivalStep[];
  readonly notes: readonly string[];
}

/** Makes each cluster of etcd that has lost its quorum a cluster of one: `from`, or its most advanced survivor. Pure. */
export function planRecovery(wreck: Wreck, from?: string): RecoveryPlan {
  refuseIfAny(checkRecovery(wreck, from));
  const { hosts, etcd, k3s, hasLostEvents, unreachable } = wreck;
  const rebuilds = wreck.clusters
    .filter((remains) => isBroken(remains, wreck))
    .flatMap((remains) => {
      const { survivors } = remains;
      const chosen = survivors.find(({ member }) => member.host.name === from) ?? survivors[0];
      return chosen ? [{ ...remains, chosen }] : [];
    });
  const isEmbedded = k3s?.store === "etcd";
  const changes = rebuilds.flatMap(({ survivors, chosen }) => {
    const others = survivors.filter((one) => one !== chosen).map(({ member }) => member);
    return isEmbedded ? planK3sRebuild(k3s, chosen.member.host.name) : planRebuild(chosen.member, others, wreck);
  });
  const steps = planReplacement(hosts, {
    command: "recover",
    traces: [mark(marks.reviving, ofSurvivor)],
    preparations: planCertificates(etcd, hosts),
    stops: ({ cluster }) =>
      (!isEmbedded && rebuilds.some(({ roster }) => roster.cluster.name === cluster)) ||
      (hasLostEvents && cluster === "events"),
    changes: [...changes, ...(hasLostEvents ? planEmptyEvents(hosts, unitNames.events) : [])],
  });
  const silent = listHosts(unreachable.flatMap(({ host }) => host ?? []));
  const notes = [
    ...rebuilds.map((rebuild) => describeSurvivors(rebuild, rebuild.chosen)),
    rebuilds.length > 0 && "Writes that only the lost members held are gone, even if they were acknowledged.",
    rebuilds.length > 0 &&
      silent &&
      `If ${silent} are only cut off, and still serve clients, mend the network instead: their writes would be given up too.`,
  ];
  return { steps, notes: notes.filter((note) => typeof note === "string" && note !== "") as string[] };
}

function describeSurvivors({ roster, survivors }: Remains, chosen: Survivor): string {
  const described = survivors.map(({ member, position, health: { status } }) => {
    const place = position ? `log entry ${position.index}, term ${position.term}` : "its log cannot be read";
    const state = status ? `revision ${status.header.revision}${status.isLearner ? ", a learner" : ""}` : "not serving";
    return `${member.host.name} (${place}, ${state})`;
  });
  return `Survivors of ${roster.cluster.unit}: ${described.join("; ")}. It is rebuilt from ${chosen.member.host.name}.`;
}

/**
 * The cluster keeps its ID and lists the others as removed, so one that returns is told so and stops.
 *
 * After a crash, the database may hold entries that the log does not know to be committed, and etcd then drops those
 * from the log alone. A snapshot and a second start make the members that join copy the database, not replay the log.
 */
function planRebuild(member: Member, others: readonly Member[], wreck: Wreck): readonly RevivalStep[] {
  const { host, layout, endpoint } = member;
  const { unit } = layout;
  const asides = others.flatMap((other) => planSettingAside(other.host, other.layout, "it joins anew"));
  const content = environmentFile({ ETCD_FORCE_NEW_CLUSTER: "true", ETCD_SNAPSHOT_COUNT: "1" });
  const starting = [
    { type: "restart-unit", unit },
    { type: "watch-member", unit, member: endpoint },
    { type: "check-alone", unit, member: endpoint },
  ] as const;
  const { dataDir } = asStored(host, layout);
  const rebuild: RevivalStep = {
    id: stepId(`rebuild-${unit}`, host.name),
    host: host.name,
    service: unit,
    summary: `start ${unit} as its only member, and check the member list`,
    reason: "the cluster has lost its quorum",
    impact: "destructive",
    changes: [{ path: `${dataDir}/member`, kind: "update", note: "a copy is kept beside it" }],
    actions: [
      { type: "keep-store-copy", dataDir },
      ...takingOver(member, wreck),
      { type: "write-files", files: [{ path: bootstrapFile(layout), kind: "secret", content }] },
      ...starting,
      { type: "write-files", files: [], remove: [bootstrapFile(layout)] },
      ...starting,
    ],
  };
  return [...asides, placeAfter(rebuild, idsOf(asides))];
}

/** Another tool's unit would not read the flags, so kubekeel's takes its place, with the data and the version it has. */
function takingOver(member: Member, { spec }: Wreck): RevivalStep["actions"] {
  const { host, layout } = member;
  if (!hasForeignUnit(host, layout)) return [];
  const versions = { ...spec.versions, etcd: foundSetup(host, layout).version ?? spec.versions.etcd };
  const { files } = memberSetup({ ...member, layout: asStored(host, layout) }, { spec: { ...spec, versions } });
  return [{ type: "write-files", files }];
}

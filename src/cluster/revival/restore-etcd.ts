import { minorOf } from "../../artifacts/upgrade-paths.ts";
import type { ObservedHost } from "../../engine/observed-host.ts";
import { installStepId } from "../../engine/program-review.ts";
import { stepId } from "../../engine/step.ts";
import { reviewFiles } from "../../engine/wanted-files.ts";
import { refuseIfAny } from "../../errors.ts";
import { isTrue } from "../../etcd/inherit/variables.ts";
import { bootstrapFile, formerMembers, peerUrl, programDirOf, unitNames } from "../../etcd/layout.ts";
import { initialCluster, withoutStartCheck } from "../../etcd/member-files.ts";
import { memberSetup } from "../../etcd/member-setup.ts";
import { planPrograms } from "../../etcd/plan-programs.ts";
import type { RebuildAction } from "../../etcd/rebuild-actions.ts";
import { markPath } from "../../host/files.ts";
import { presentVersion } from "../../host/programs.ts";
import { type MemberLayout, marks } from "../../host/record.ts";
import type { RevivalStep } from "./actions.ts";
import { asideStepId, planEmptyEvents, planSettingAside } from "./halt.ts";
import type { RestorePart, Restoring } from "./restore.ts";
import { checkRoom } from "./restore-checks.ts";
import { canBump, noteNoBump, raiseOf } from "./restore-revision.ts";

export interface Unpacking {
  readonly member: MemberLayout;
  readonly founders: readonly MemberLayout[];
  readonly dataDir: string;
  /** Of etcd's programs. */
  readonly folder: string;
  readonly version: string;
  readonly bumps: boolean;
}

export function unpacking(restoring: Restoring, how: Unpacking): RebuildAction {
  const { member, founders, dataDir, folder, version, bumps } = how;
  const { backup, token } = restoring;
  const flags = [
    `--name=${member.name}`,
    `--initial-advertise-peer-urls=${peerUrl(member)}`,
    `--initial-cluster=${initialCluster(founders)}`,
    `--initial-cluster-token=${token}`,
  ];
  const program = `${folder}/${minorOf(version) <= 4 ? "etcdctl" : "etcdutl"}`;
  return {
    type: "stage-snapshot",
    source: backup.store,
    dataDir,
    program,
    flags,
    raise: bumps ? raiseOf(restoring) : undefined,
  };
}

const noteOfV2 =
  "Keys that were written through etcd's v2 API are in no snapshot, and stay with the data that is moved aside.";

interface Founder {
  readonly host: ObservedHost;
  readonly layout: MemberLayout;
  readonly version: string;
}

/** Every member of the main cluster unpacks the same snapshot beside its data, and later swaps the two. */
export function planEtcdRestore(restoring: Restoring): RestorePart {
  const { spec, hosts } = restoring;
  const founders = hosts.flatMap((host): readonly Founder[] => {
    const layout = host.layout.members.find(({ cluster }) => cluster === "main");
    return layout ? [{ host, layout, version: presentVersion(host, "etcd") ?? spec.versions.etcd }] : [];
  });
  refuseIfAny(founders.flatMap(({ host, layout }) => checkRoom(host, layout.dataDir, restoring)));
  const tooOld = founders.find(({ version }) => !canBump(version));
  const servesV2 = founders.some(({ layout }) => isTrue(layout.inherited?.environment.ETCD_ENABLE_V2));
  const formers = hosts.flatMap((host) => formerMembers(host).map((layout) => ({ host, layout })));
  return {
    preparations: founders.flatMap((founder) => planUnpacking(restoring, founder, founders, !tooOld)),
    changes: [
      ...[...founders, ...formers]
        .filter(({ layout }) => layout.cluster === "main")
        .flatMap(({ host, layout }) => planSettingAside(host, layout, "the backup takes its place")),
      ...founders.map((founder) => planPlacing(restoring, founder)),
      // Its old members may be too few for a quorum, and its events tell of what is being undone.
      ...planEmptyEvents(hosts, unitNames.events),
    ],
    notes: [...(tooOld ? [noteNoBump(tooOld.version)] : []), ...(servesV2 ? [noteOfV2] : [])],
  };
}

function planUnpacking(
  restoring: Restoring,
  { host, layout: member, version }: Founder,
  all: readonly Founder[],
  bumps: boolean,
): readonly RevivalStep[] {
  const install = installStepId("etcd", host.name);
  const founders = all.map(({ layout }) => layout);
  const how = { member, founders, dataDir: member.dataDir, folder: programDirOf(host.layout), version, bumps };
  return [
    ...planPrograms(host, restoring.spec.versions, []).filter(({ id }) => id === install),
    {
      id: stepId("stage-backup", host.name),
      host: host.name,
      service: member.unit,
      summary: `check the snapshot and unpack it${bumps ? ", with its revision raised and marked compacted" : ""}`,
      reason: "nothing stops until every member has it",
      impact: "none",
      needs: [install],
      actions: [unpacking(restoring, how)],
    },
  ];
}

/** The files go first: data without its unit would pass for a stranger's. */
function planPlacing(restoring: Restoring, { host, layout }: Founder): RevivalStep {
  const tuning = restoring.spec.etcd.clusters[0]?.members.find((one) => one.host === host.name)?.environment ?? {};
  const { files, unwanted } = memberSetup({ host, layout, tuning }, restoring);
  const { changes, actions } = reviewFiles(host, files, unwanted);
  const firstStart = { path: bootstrapFile(layout), kind: "secret", content: withoutStartCheck(tuning) } as const;
  // A pod's manifest would keep that for good.
  const flags = layout.inherited?.pod ? [] : [firstStart];
  return {
    id: stepId("place-backup", host.name),
    host: host.name,
    service: layout.unit,
    summary: "put the restored data in place",
    reason: "everything has stopped by then",
    impact: "none",
    needs: [asideStepId(layout, host.name)],
    changes,
    actions: [
      // A start that failed early leaves a store with no log, which the plan does not count as data.
      { type: "set-data-aside", layout },
      ...actions,
      { type: "write-files", files: flags, remove: [markPath(marks.former(layout.unit))] },
      { type: "place-staged", dataDir: layout.dataDir },
    ],
  };
}

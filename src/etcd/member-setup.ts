import { stepId } from "../engine/step.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import { presentVersion } from "../host/programs.ts";
import { marks } from "../host/record.ts";
import { launcher } from "./container.ts";
import { stagedFolder } from "./found-setup.ts";
import { launcherPath, programDirOf } from "./layout.ts";
import { environmentOf, unitFile } from "./member-files.ts";
import type { EtcdSituation } from "./plan.ts";
import type { Member } from "./review.ts";
import { certificatesStepId, supplyStepIds } from "./step-ids.ts";
import { isMovingStore, storeNote } from "./store.ts";

/** What a member runs from, whether it founds the cluster, joins it or restarts. */
export interface MemberSetup {
  readonly files: readonly WantedFile[];
  readonly unwanted: readonly string[];
  /** The steps that must be done before it starts. */
  readonly needs: readonly string[];
}

type Placed = Pick<Member, "host" | "layout" | "tuning">;

export function memberSetup(member: Placed, { spec }: Pick<EtcdSituation, "spec">): MemberSetup {
  const { host, layout, tuning } = member;
  const notesStore = isMovingStore(host, layout) || host.facts.marks.has(marks.store(layout.unit));
  return {
    files: [
      environmentOf(layout, tuning),
      ...(notesStore ? [storeNote(layout)] : []),
      ...startFiles(member, spec.versions.etcd),
    ],
    unwanted: host.spec.etcdContainer ? [] : [launcherPath(layout)],
    needs: [
      certificatesStepId(host.name),
      ...supplyStepIds(host.name),
      ...(layout.inherited?.pod ? [stepId("start-kubelet", host.name)] : []),
    ],
  };
}

function startFiles({ host, layout }: Placed, version: string): readonly WantedFile[] {
  const { binDir, etcdContainer: container } = host.spec;
  const restarts = [layout.unit];
  if (container) {
    const content = launcher(layout, binDir, { ...container, version });
    return [
      { path: launcherPath(layout), kind: "public", content, restarts },
      { ...unitFile(layout, container), restarts },
    ];
  }

  const folder = programDirOf(host.layout);
  const staged = unitFile(layout, { folder: stagedFolder(folder, version) });
  if ((presentVersion(host, "etcd") ?? version) !== version) return [{ ...staged, restarts }];
  // It has had its turn, and the program has since taken its usual place.
  const runsIt = host.files.get(staged.path) === staged.content;
  return [{ ...unitFile(layout, { folder }), restarts: runsIt ? [] : restarts }];
}

import { minorOf } from "../artifacts/upgrade-paths.ts";
import type { Endpoint } from "../engine/channels.ts";
import type { UnitReview } from "../engine/unit-review.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import { markPath } from "../host/files.ts";
import { type MemberLayout, marks } from "../host/record.ts";
import { formerSetup, foundSetup, type Setup } from "./found-setup.ts";
import { launcherPath } from "./layout.ts";
import { listensAlike } from "./member-files.ts";
import type { EtcdStep } from "./plan.ts";
import type { Member } from "./review.ts";
import { isMovingStore, storeNote } from "./store.ts";

type Actions = EtcdStep["actions"];

/** A member's change from the setup that it has to the one that is wanted. */
export interface Turn {
  /** What sets it apart from a plain restart. */
  readonly news?: string;
  /** Notes the way back, stops it if that must come first, writes its files and starts it. */
  readonly change: Actions;
  /** Goes before `change`, or before `recovery` where that is a step of its own. Empty if there is no way back. */
  readonly guard: Actions;
  /** Waits until it is healthy, and then forgets the way back. */
  readonly recovery: Actions;
}

export interface Circumstances {
  readonly version: string;
  readonly unit?: UnitReview;
  /** Only a setup that it is healthy with is worth going back to. */
  readonly isHealthy: boolean;
  readonly peers: readonly Endpoint[];
}

/** What OpenShift calls the main member's unit in a container. */
const otherUnits: Record<MemberLayout["cluster"], readonly string[]> = { main: ["etcd_container"], events: [] };

export function planTurn(member: Member, { version, unit, isHealthy, peers }: Circumstances): Turn {
  const { host, layout, hasData } = member;
  const found = foundSetup(host, layout);
  const wanted = { version, runtime: host.spec.etcdContainer?.runtime ?? "host", dataDir: layout.dataDir } as const;
  const noted = formerSetup(host, layout);
  const hasChanges = (unit?.changes.length ?? 0) > 0;
  const former = hasData ? (noted ?? (isHealthy && hasChanges ? found : undefined)) : undefined;
  const isWayBack =
    former && (former.isForeign || Object.values(former.files).every(Boolean)) && listensAlike(former.files, layout);

  const note = { path: markPath(marks.former(layout.unit)), kind: "secret", content: JSON.stringify(former) } as const;
  const migrates =
    hasData &&
    (found.isForeign ? hasChanges : [found, noted ?? found].some(({ runtime }) => runtime !== wanted.runtime));
  const from = isMovingStore(host, layout) ? found.dataDir : layout.dataDir;
  return {
    news: hasData && (hasChanges || !found.isForeign) ? describe(found, wanted) : undefined,
    change: [
      ...(isWayBack && !noted ? [{ type: "write-files", files: [note], owes: [layout.unit] } as const] : []),
      ...switching(layout, { migrates, from }, unit?.prepare ?? []),
      ...(unit?.act ?? []),
    ],
    guard: isWayBack ? [planRollback(member, former, wanted, peers)] : [],
    recovery: recovery(member),
  };
}

/** The new files are the point at which the copy becomes the store: until then, a start uses the old one. */
function switching(
  { cluster, unit, dataDir: to }: MemberLayout,
  { migrates, from }: { readonly migrates: boolean; readonly from: string },
  writing: Actions,
): Actions {
  const moves = from !== to;
  return [
    ...(migrates
      ? [{ type: "retire-units", unit, others: otherUnits[cluster].filter((other) => other !== unit) } as const]
      : []),
    ...(moves ? [{ type: "copy-store", unit, from, to } as const] : []),
    ...writing,
    ...(moves ? [{ type: "retire-store", unit, from, to } as const] : []),
  ];
}

function recovery({ layout: { unit }, endpoint }: Member): Actions {
  return [
    { type: "watch-member", unit, member: endpoint },
    { type: "write-files", files: [], remove: [markPath(marks.former(unit))] },
    { type: "settle", services: [unit] },
  ];
}

/** The data is moved back as it is now: the old copy lacks whatever the member has confirmed since. */
function planRollback(
  member: Member,
  former: Setup,
  wanted: Omit<Setup, "files"> & { readonly version: string },
  peers: readonly Endpoint[],
): Actions[number] {
  const layout = { ...member.layout, dataDir: former.dataDir };
  const { unit, environmentFile } = layout;
  const restored = Object.entries(former.files)
    .filter(([, content]) => content)
    .map(([path, content]): WantedFile => ({ path, kind: path === environmentFile ? "config" : "public", content }));
  const files = [...restored, ...(former.dataDir === wanted.dataDir ? [] : [storeNote(layout)])];
  const remove = [...new Set([...Object.keys(former.files), launcherPath(layout)])].filter(
    (path) => !former.files[path],
  );
  const { version = wanted.version } = former;
  const way = { migrates: former.isForeign || former.runtime !== wanted.runtime, from: wanted.dataDir };
  return {
    type: "on-failure",
    outcome: `it was put back to ${version === wanted.version ? "" : `${version} and `}its previous settings, and is healthy`,
    actions: [
      ...(minorOf(version) < minorOf(wanted.version) ? [{ type: "check-way-back", version, peers } as const] : []),
      ...switching(layout, way, [{ type: "write-files", files, remove, owes: [unit] }]),
      { type: "restart-unit", unit },
      ...recovery(member),
    ],
  };
}

function describe(found: Setup, wanted: Omit<Setup, "files">): string | undefined {
  const news = [
    found.version && found.version !== wanted.version && `${found.version} to ${wanted.version}`,
    found.runtime !== wanted.runtime && `from ${found.runtime} to ${wanted.runtime}`,
    found.dataDir !== wanted.dataDir && `its data moves from ${found.dataDir} to ${wanted.dataDir}`,
  ];
  return news.filter(Boolean).join("; ") || undefined;
}

import type { Problem } from "../errors.ts";
import type { HostFacts } from "../host/facts.ts";
import { changing, markPath } from "../host/files.ts";
import { type MemberLayout, marks } from "../host/record.ts";
import { mustRun } from "../host/script.ts";
import type { HostState, Questions } from "../host/state.ts";
import { sh } from "../ssh/quote.ts";
import type { Connection } from "../ssh/types.ts";
import { logDir } from "./layout.ts";

/** Left free after the copy: etcd allocates its log files ahead. */
export const headroomMb = 256;

/** Where a store is put together before it gets its name. */
export function stagedStore(dataDir: string): string {
  return `${dataDir}/.member.kubekeel`;
}

/** The member with the directory that it uses now, which is not the inventory's until its data has been moved. */
export function asStored({ files, facts, filledStores }: HostState, member: MemberLayout): MemberLayout {
  const configured = /^ETCD_DATA_DIR="?(\/[^"\n]*)"?$/m.exec(files.get(member.environmentFile) ?? "")?.[1];
  const known = knownDirectories(facts, member);
  // A directory that only an edit of that file names was not looked into, and the edit is undone like any other.
  const dataDir =
    [...known, member.dataDir].find((one) => one === configured) ??
    known.slice(0, 1).find((one) => filledStores.has(logDir({ ...member, dataDir: one }))) ??
    member.dataDir;
  return { ...member, dataDir };
}

export function hasStore(host: HostState, member: MemberLayout): boolean {
  return host.filledStores.has(logDir(asStored(host, member)));
}

/** The likeliest first. */
function knownDirectories({ marks: found, record }: HostFacts, { unit }: MemberLayout): readonly string[] {
  const recorded = record?.layout.members.find((one) => one.unit === unit)?.dataDir;
  return [found.get(marks.store(unit)), recorded].filter((directory) => directory !== undefined);
}

export function storeQuestions(facts: HostFacts, members: readonly MemberLayout[]): Questions {
  const elsewhere = members.flatMap((member) =>
    knownDirectories(facts, member)
      .filter((dataDir) => dataDir !== member.dataDir)
      .map((dataDir) => ({ ...member, dataDir })),
  );
  return {
    files: members.map(({ unit }) => markPath(marks.store(unit))),
    stores: [...elsewhere.map(logDir), ...members.map(({ dataDir }) => stagedStore(dataDir))],
    listings: elsewhere.flatMap((member) => [logDir(member), `${member.dataDir}/member/snap`]),
  };
}

/** The record names the inventory's directory from the first step on, so the one in use is noted beside it. */
export function storeNote({ unit, dataDir }: MemberLayout) {
  return { path: markPath(marks.store(unit)), kind: "public", content: dataDir } as const;
}

export function isMovingStore(host: HostState, member: MemberLayout): boolean {
  return hasStore(host, member) && asStored(host, member).dataDir !== member.dataDir;
}

export function checkMoves(host: HostState, members: readonly MemberLayout[]): readonly Problem[] {
  return members.flatMap((member): readonly Problem[] => {
    const { unit, dataDir } = member;
    const occupant = members.find(
      (other) => other !== member && hasStore(host, other) && asStored(host, other).dataDir === dataDir,
    );
    if (!occupant) return isMovingStore(host, member) ? checkRoom(host, member) : [];
    const cause = `the data of ${unit} is to move to ${dataDir}, where that of ${occupant.unit} still is`;
    return [{ code: "change-unsupported", host: host.name, cause, fix: "move one of them at a time" }];
  });
}

function checkRoom(host: HostState, member: MemberLayout): readonly Problem[] {
  const store = `${asStored(host, member).dataDir}/member/`;
  const bytes = [...host.stats].reduce((sum, [path, { size }]) => sum + (path.startsWith(store) ? size : 0), 0);
  const neededMb = Math.ceil(bytes / 2 ** 20) + headroomMb;
  const disk = host.disks.get(member.dataDir);
  if (!disk || disk.freeMb >= neededMb) return [];
  const cause = `${disk.mountPoint} has ${disk.freeMb} MB free, and a copy of ${member.unit}'s data needs ${neededMb}`;
  return [{ code: "disk-full", host: host.name, cause, fix: "free some space there" }];
}

export interface Move {
  readonly unit: string;
  readonly from: string;
  readonly to: string;
}

/** Two names may lead to one directory, and then there is nothing to move. */
function preamble({ unit, from, to }: Move): string {
  return `${changing}${sh`
unit=${unit} from=${from} to=${to}
[[ ! $from/member -ef $to/member ]] || exit 0
`}`;
}

/**
 * Stops the member, and copies its store. Whatever is at the destination lacks the writes since, so it is set aside; the
 * copy gets its name only once it is whole. After a failure the member starts again where it was.
 */
export async function copyStore(connection: Connection, move: Move): Promise<void> {
  const script = sh`
[[ -d $from/member/wal ]] || { echo "$from holds no data" >&2; exit 1; }
mkdir -p -m 700 -- "$to"
staged=${stagedStore(move.to)} headroom=${headroomMb}
trap 'rm -rf -- "$staged"; systemctl start --no-block "$unit"' EXIT
rm -rf -- "$staged"
need=$(($(du -sm -- "$from/member/" | cut -f 1) + headroom))
free=$(($(df -m --output=avail -- "$to" | tail -n 1)))
((free >= need)) || { echo "No space left on device: $to has $free MB free, and needs $need" >&2; exit 1; }

stop_unit "$unit"
cp -aT -- "$from/member/" "$staged"
sync --file-system -- "$staged"
set_aside "$to/member" stale
mv -T -- "$staged" "$to/member"
sync -- "$to"
trap - EXIT
`;
  const purpose = `copy the data of ${move.unit} to ${move.to}`;
  await mustRun(connection, purpose, preamble(move) + script, { timeoutMs: 3_600_000 });
}

/** Keeps the old copy, under a name that etcd never starts from. */
export async function retireStore(connection: Connection, move: Move): Promise<void> {
  await mustRun(
    connection,
    `set the old data of ${move.unit} aside`,
    `${preamble(move)}set_aside "$from/member" moved`,
  );
}

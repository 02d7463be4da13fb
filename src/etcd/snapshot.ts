import { KubekeelError } from "../errors.ts";
import { changing } from "../host/files.ts";
import type { MemberLayout } from "../host/record.ts";
import { mustRun } from "../host/script.ts";
import { type Upload, upload } from "../host/upload.ts";
import { sh } from "../ssh/quote.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import { snapshotDir } from "./layout.ts";
import { etcdctlEnvironment } from "./member-files.ts";

export const snapshotsKept = 5;

/** Left free after the snapshot, which usually shares its disk with the live data. */
const headroomMb = 256;

export interface SnapshotRequest {
  readonly member: MemberLayout;
  readonly binDir: string;
  /** In the file's name, so that the snapshots of an earlier cluster on this host are never pruned. */
  readonly clusterId: string;
}

/** A snapshot gets its name only once the SHA-256 that etcd appends to it has been checked. */
export const checkEtcdSnapshot = `
[[ $(head -c -32 "$staged" | sha256sum) == "$(tail -c 32 "$staged" | od -An -v -tx1 | tr -d ' \\n')  -" ]] ||
  { echo 'the snapshot does not match its own checksum' >&2; exit 1; }
`;

export function takeSnapshot(connection: Connection, request: SnapshotRequest, options: RunOptions): Promise<void> {
  const { member, binDir, clusterId } = request;
  const environment = Object.entries(etcdctlEnvironment(member)).map(([name, value]) => `${name}=${value}`);
  const save = sh`env ${environment} ${`${binDir}/etcdctl`} snapshot save "$staged" >&2` + checkEtcdSnapshot;
  return keepSnapshot(
    connection,
    { name: member.unit, clusterId, source: `${member.dataDir}/member/snap/db`, save },
    options,
  );
}

interface Keeping {
  readonly name: string;
  readonly clusterId: string;
  /** The live database, `$source` to the script. */
  readonly source: string;
  /** A script that writes the snapshot to `$staged`, and verifies it. */
  readonly save: string;
  /** That script's standard input. */
  readonly input?: Upload["input"];
  /** How many times the database's size it needs meanwhile. */
  readonly copies?: number;
  readonly extension?: string;
}

/** Checks the free space, saves, names the snapshot, and deletes all but the last few. */
export async function keepSnapshot(connection: Connection, keeping: Keeping, options: RunOptions): Promise<void> {
  const { name, clusterId, source, save, input, copies = 1, extension = "db" } = keeping;
  const before = sh`
umask 077
mkdir -p ${snapshotDir}; cd ${snapshotDir}
prefix=${`${name}-${clusterId}`} staged=${`.${name}.kubekeel`} source=${source} extension=${extension}
headroom=${headroomMb} copies=${copies}
trap 'rm -f -- "$staged" "$staged.part"' EXIT
need=$(($(stat -c %s "$source") * copies / 1048576 + headroom))
free=$(($(df -m --output=avail . | tail -n 1)))
((free >= need)) || { echo "No space left on device: $PWD has $free MB free, and needs $need" >&2; exit 1; }
`;
  const after = sh`
sync "$staged"
mv -- "$staged" "$prefix-$(date -u +%Y%m%dT%H%M%S.%3NZ).$extension"
printf '%s\\n' "$prefix"-*."$extension" | head -n ${-snapshotsKept} | while read -r old; do rm -- "$old"; done
`;
  const [purpose, script] = [`take a snapshot of ${name}`, changing + before + save + after];
  try {
    await (input
      ? upload(connection, { purpose, script, input }, options)
      : mustRun(connection, purpose, script, options));
  } catch (error) {
    if (!(error instanceof KubekeelError) || error.code !== "command-failed") throw error;
    throw new KubekeelError({ ...error.problems[0], code: "snapshot-failed" });
  }
}

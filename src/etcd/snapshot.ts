import { KubekeelError } from "../errors.ts";
import { changing } from "../host/files.ts";
import type { MemberLayout } from "../host/record.ts";
import { commandFailure } from "../host/script.ts";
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
export async function takeSnapshot(
  connection: Connection,
  request: SnapshotRequest,
  options: RunOptions,
): Promise<void> {
  const { member, binDir, clusterId } = request;
  const environment = Object.entries(etcdctlEnvironment(member)).map(([name, value]) => `${name}=${value}`);
  const script = sh`
umask 077
mkdir -p ${snapshotDir}; cd ${snapshotDir}
prefix=${`${member.unit}-${clusterId}`} staged=${`.${member.unit}.kubekeel`}
headroom=${headroomMb}
trap 'rm -f -- "$staged" "$staged.part"' EXIT
need=$(($(stat -c %s ${`${member.dataDir}/member/snap/db`}) / 1048576 + headroom))
free=$(($(df -m --output=avail . | tail -n 1)))
((free >= need)) || { echo "No space left on device: $PWD has $free MB free, and needs $need" >&2; exit 1; }
env ${environment} ${`${binDir}/etcdctl`} snapshot save "$staged" >&2
[[ $(head -c -32 "$staged" | sha256sum) == "$(tail -c 32 "$staged" | od -An -v -tx1 | tr -d ' \\n')  -" ]] ||
  { echo 'the snapshot does not match its own checksum' >&2; exit 1; }
sync "$staged"
mv -- "$staged" "$prefix-$(date -u +%Y%m%dT%H%M%S.%3NZ).db"
printf '%s\\n' "$prefix"-*.db | head -n ${-snapshotsKept} | while read -r old; do rm -- "$old"; done
`;
  const result = await connection.run(changing + script, options);
  if (result.status === 0) return;
  const problem = commandFailure(connection.host, `take a snapshot of ${member.unit}`, result);
  throw new KubekeelError({ ...problem, code: problem.code === "disk-full" ? problem.code : "snapshot-failed" });
}

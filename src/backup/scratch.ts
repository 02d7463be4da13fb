import { snapshotDir } from "../etcd/layout.ts";
import { sh } from "../ssh/quote.ts";

/** Left free, since the live data usually shares the disk. */
const headroomMb = 384;

/**
 * The start of a script that works in `$scratch`, an empty private folder on a disk with room for `$need` more bytes.
 * The folder goes when the script ends; what a power cut leaves, the next run clears.
 */
export function scratchScript(name: string): string {
  return sh`
umask 077
mkdir -p ${snapshotDir}
scratch=${`${snapshotDir}/.${name}.kubekeel`} headroom=${headroomMb}
exec 6<${snapshotDir}
flock --wait 600 6 || { echo "another run still uses $scratch" >&2; exit 1; }
trap 'rm -rf -- "$scratch"' EXIT
trap 'exit 1' HUP INT TERM PIPE
rm -rf -- "$scratch"; mkdir -- "$scratch"; cd -- "$scratch"
need=$((need / 1048576 + headroom))
free=$(($(df -m --output=avail . | tail -n 1)))
((free >= need)) || { echo "No space left on device: \${scratch%/*} has $free MB free, and needs $need" >&2; exit 1; }
`;
}

import type { Handlers } from "../engine/action.ts";
import type { Endpoint } from "../engine/channels.ts";
import { KubekeelError } from "../errors.ts";
import { changing } from "../host/files.ts";
import { mustRun } from "../host/script.ts";
import { upload } from "../host/upload.ts";
import { sh } from "../ssh/quote.ts";
import { callEtcd } from "./client.ts";
import { nameOf } from "./peers.ts";
import { headroomMb, stagedStore } from "./store.ts";

/** A store that can be read any number of times. */
export interface StoreSource {
  readonly size: number;
  chunks(): AsyncIterable<Uint8Array>;
}

export interface Staging {
  readonly source: StoreSource;
  /** The snapshot is unpacked in a hidden folder of this one, so that a rename puts it in place. */
  readonly dataDir: string;
  /** `etcdutl`, or the `etcdctl` of 3.4 and older. */
  readonly program: string;
  readonly flags: readonly string[];
  readonly raise?: Raise;
}

/** The revision becomes `by` more than the snapshot's own, or than `floor` if that is higher. */
export interface Raise {
  readonly by: number;
  readonly floor: number;
  /** The snapshot's own, where a manifest tells it. */
  readonly saved?: number;
}

export type RebuildAction =
  | ({ readonly type: "stage-snapshot" } & Staging)
  | { readonly type: "place-staged" | "keep-store-copy"; readonly dataDir: string }
  | { readonly type: "check-alone"; readonly unit: string; readonly member: Endpoint };

const longest = { timeoutMs: 3_600_000 };

/** The snapshot and the store that is made from it exist side by side. */
export function stagingMb({ size }: Pick<StoreSource, "size">): number {
  return Math.ceil((2 * size) / 2 ** 20) + headroomMb;
}

/** Enters an empty stage, which a failure removes, and receives `$stage/received` there. */
export function receiving(dataDir: string, source: Pick<StoreSource, "size">): string {
  return `${changing}${sh`
umask 077
stage=${stagedStore(dataDir)} need=${stagingMb(source)} size=${source.size}
rm -rf -- "$stage"; (umask 022; mkdir -p -- "\${stage%/*/*}/"); mkdir -p -- "$stage"; cd -- "$stage"
trap '(($? == 0)) || rm -rf -- "$stage"' EXIT
free=$(($(df -m --output=avail . | tail -n 1)))
((free >= need)) || { echo "No space left on device: $stage has $free MB free, and needs $need" >&2; exit 1; }
cat >received
[[ $(stat -c %s received) == "$size" ]] || { echo 'the backup did not arrive whole' >&2; exit 1; }
`}`;
}

/** Asking the snapshot for its revision reads all of it, so that is done only where the answer matters. */
function raising({ by, floor, saved }: Raise): string {
  return sh`
by=${by} floor=${floor} saved=${saved ?? 0}
if ((floor > 0 && saved == 0)); then
  status=$("$program" snapshot status received -w json)
  [[ ! $status =~ \\"revision\\":([0-9]+) ]] || saved=\${BASH_REMATCH[1]}
fi
flags+=("--bump-revision=$((by + (floor > saved ? floor - saved : 0)))" --mark-compacted)
`;
}

export const rebuildHandlers: Handlers<RebuildAction> = {
  // etcd checks the snapshot against the checksum at its end.
  "stage-snapshot"({ source, dataDir, program, flags, raise }, { connection, signal }) {
    const script = `${sh`program=${program} flags=(${flags})`}
[[ $program != */etcdctl ]] || export ETCDCTL_API=3
${raise ? raising(raise) : ""}
"$program" snapshot restore received --data-dir data "\${flags[@]}" >&2
rm received
sync --file-system data
`;
    const request = { purpose: "unpack the snapshot", script: receiving(dataDir, source) + script };
    return upload(connection, { ...request, input: source.chunks() }, { signal });
  },

  "place-staged"({ dataDir }, { connection }) {
    const script = sh`
data=${dataDir} stage=${stagedStore(dataDir)}
mv -T -- "$stage/data/member" "$data/member"
sync -- "$data"
rm -r -- "$stage"
`;
    return mustRun(connection, "put the restored data in place", changing + script);
  },

  "keep-store-copy"({ dataDir }, { connection }) {
    const script = sh`
data=${dataDir} stage=${stagedStore(dataDir)}
trap 'rm -rf -- "$stage"' EXIT
rm -rf -- "$stage"
cp -aT -- "$data/member" "$stage"
sync --file-system -- "$stage"
mv -T -- "$stage" "$data/member.before-recovery-$(stamp)"
`;
    return mustRun(connection, "keep a copy of its data", changing + script, longest);
  },

  // Some releases of etcd leave members behind when they are told to drop all others.
  async "check-alone"({ unit, member }, { channels }) {
    const { header } = await callEtcd(channels, member, "Maintenance/Status", {});
    const list = async () => (await callEtcd(channels, member, "Cluster/MemberList", {})).members;
    for (const { id } of await list()) {
      if (id !== header.memberId) await callEtcd(channels, member, "Cluster/MemberRemove", { id });
    }
    const listed = await list();
    if (listed.length === 1 && listed[0]?.id === header.memberId && !listed[0].isLearner) return;
    throw new KubekeelError({
      code: "etcd-degraded",
      host: member.host,
      cause: `it should now be the only voter of ${unit}, which lists ${listed.map(nameOf).join(", ")}`,
      fix: "recover from another survivor, or restore a backup",
    });
  },
};

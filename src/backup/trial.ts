import { KubekeelError } from "../errors.ts";
import { upload } from "../host/upload.ts";
import { sh } from "../ssh/quote.ts";
import type { Connection } from "../ssh/types.ts";
import { damaged, type StoreSummary } from "./format.ts";
import type { OpenBackup } from "./open.ts";
import { scratchScript } from "./scratch.ts";

/** What a scratch etcd that was started from the backup says of itself. */
export interface Trial {
  readonly revision: number;
  /** At the manifest's revision; absent if that has been compacted away. */
  readonly hash?: number;
  readonly compactRevision?: number;
}

/** `incomparable`: etcd compacted between the hash and the snapshot. `unrecorded`: the backup has no hash. */
export type HashVerdict = "matches" | "incomparable" | "unrecorded";

const startSeconds = 600;
/** The script's status when etcd's tools reject the data, rather than the host failing them. */
const rejected = 65;

/**
 * Restores the snapshot into a scratch folder, and starts an etcd on it. That has no port, only sockets in the folder,
 * so neither the cluster nor a user of the host can reach it.
 */
export async function tryRestoring(
  connection: Connection,
  tools: string,
  { name, store, manifest }: OpenBackup,
  signal: AbortSignal,
): Promise<Trial> {
  const script = `need=${2 * store.size}
${scratchScript("verify")}${sh`tools=${tools} sha256=${store.sha256} revision=${manifest?.store.revision ?? 0}`}
[[ -x $tools/etcd && -x $tools/etcdctl ]] || { echo "$tools lacks etcd or etcdctl" >&2; exit 1; }
[[ $("$tools/etcd" --version) != *'Version: 3.'[23].* ]] || { echo 'a trial needs etcd 3.4 or newer' >&2; exit 1; }
[[ $(tee etcd.db | sha256sum) == "$sha256  -" ]] || { echo 'the snapshot did not arrive whole' >&2; exit 1; }
unset "\${!ETCD@}"
# If memory runs out, the live member must not be the one to go.
echo 1000 >/proc/self/oom_score_adj || true
client=unix://localhost:1 peer=unix://localhost:2
member=(--name scratch --data-dir data --initial-cluster "scratch=$peer" --initial-advertise-peer-urls "$peer")
restorer=$tools/etcdutl; [[ -x $restorer && $("$tools/etcd" --version) != *'Version: 3.4.'* ]] || restorer=$tools/etcdctl
reject() { grep -av '^[[:space:]]' log | cut -c 1-400 | tail -n 10 >&2; exit ${rejected}; }
# Reads every page, and checks the tree that they form.
nice "$restorer" snapshot status etcd.db >log 2>&1 || reject
nice "$restorer" snapshot restore etcd.db "\${member[@]}" >log 2>&1 || reject
rm etcd.db

timeout -s KILL ${3 * startSeconds} nice "$tools/etcd" "\${member[@]}" --listen-peer-urls "$peer" \\
  --listen-client-urls "$client" --advertise-client-urls "$client" --enable-grpc-gateway=false \\
  --quota-backend-bytes=-1 --heartbeat-interval 20 --election-timeout 200 >log 2>&1 6<&- </dev/null &
etcd=$!
trap 'kill "$etcd" 2>/dev/null && wait "$etcd" || true; rm -rf -- "$scratch"' EXIT
ask() { "$tools/etcdctl" --endpoints "$client" --write-out json "$@"; }
SECONDS=0
until [[ -S localhost:1 ]] && status=$(ask endpoint status 2>/dev/null); do
  kill -0 "$etcd" 2>/dev/null || reject
  ((SECONDS < ${startSeconds})) || { echo 'the scratch etcd did not start in ${startSeconds} s' >&2; exit 1; }
  sleep 0.05
done
echo "$status"
ask --command-timeout ${startSeconds}s endpoint hashkv --rev "$revision" 2>failure ||
  grep -Eq 'has been compacted|future revision' failure || { cat failure >&2; exit 1; }
`;
  const output: Buffer[] = [];
  const request = { purpose: "restore the backup into a scratch etcd", script, input: store.chunks() };
  await upload(connection, { ...request, onOutput: (chunk) => output.push(chunk) }, { signal }).catch((error) => {
    const [problem] = error instanceof KubekeelError ? error.problems : [];
    if (!problem?.cause.endsWith(`(exit status ${rejected})`)) throw error;
    const [refusal] = damaged(name, "its checksums match, but this host's etcd does not start from it").problems;
    throw new KubekeelError({ ...refusal, host: connection.host, details: problem.details });
  });
  return parseTrial(Buffer.concat(output).toString());
}

function parseTrial(output: string): Trial {
  const answers = output.split("\n").filter((line) => line.startsWith("[{"));
  const [status, hashed] = answers.map((line) => JSON.parse(line)[0]);
  const revision = status.Status.header.revision;
  if (!hashed) return { revision };
  // Go leaves out a field that is zero.
  const { hash = 0, compact_revision: compactRevision = 0 } = hashed.HashKV;
  return { revision, hash, compactRevision };
}

/** Throws if the scratch etcd holds other data than the member did. */
export function judgeTrial(file: string, saved: StoreSummary | undefined, trial: Trial): HashVerdict {
  if (saved?.revision !== undefined && trial.revision < saved.revision) {
    throw damaged(file, `it restores to revision ${trial.revision}, and the member was at ${saved.revision}`);
  }
  if (saved?.hash === undefined) return "unrecorded";
  // etcd says 0 or -1 for a store that was never compacted.
  const [before, now] = [saved, trial].map(({ compactRevision = 0 }) => Math.max(compactRevision, 0));
  if (trial.hash === undefined || before !== now) return "incomparable";
  if (trial.hash === saved.hash) return "matches";
  throw damaged(file, `it restores to the hash ${trial.hash}, and the member had ${saved.hash} at that revision`);
}

import { type Chunks, splitHead, startingWith } from "../../artifacts/chunks.ts";
import { scratchScript } from "../../backup/scratch.ts";
import type { StoreStream } from "../../backup/write.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { KubekeelError, type Problem, refuseIfAny } from "../../errors.ts";
import { callEtcd } from "../../etcd/client.ts";
import { isLeader } from "../../etcd/health.ts";
import { openSnapshot } from "../../etcd/snapshot-stream.ts";
import type { K3sLayout } from "../../host/record.ts";
import { commandFailure } from "../../host/script.ts";
import { copySqlite } from "../../k3s/actions/snapshot.ts";
import { pathsOf } from "../../k3s/layout.ts";
import { storeOn } from "../../k3s/node.ts";
import { sh } from "../../ssh/quote.ts";
import type { Fleet } from "../fleet.ts";
import type { RecordedHost } from "../recorded.ts";
import { probeRecordedEtcd, type RecordedMember } from "../recorded-etcd.ts";

/** A member reads its whole database for it, while it sends the snapshot too. */
const hashTimeoutMs = 1_800_000;

/** Where a backup's database comes from. */
export interface StoreSource {
  readonly host: RecordedHost;
  readonly etcdVersion?: string;
  /** Why its data may be stale or unsound. */
  readonly doubt?: Problem;
  open(): Promise<StoreStream>;
}

export async function findSource(fleet: Fleet, hosts: readonly RecordedHost[]): Promise<StoreSource> {
  if (hosts.some(({ record }) => record.layout.k3s?.datastore === "outside")) {
    throw new KubekeelError({
      code: "setting-unsupported",
      cause: "k3s keeps its state in an outside datastore, which kubekeel cannot save",
      fix: "back it up with its own tools, and keep the servers' token with it",
    });
  }
  const { clusters, problems } = await probeRecordedEtcd(hosts, fleet.channels, Date.now());
  refuseIfAny(problems);
  const all = clusters.find(({ name }) => name === "main")?.members ?? [];
  const members = all.filter(({ host }) => fleet.chosen.has(host.name));
  const [best] = bySuitability(members);
  if (best?.endpoint) {
    const { host, endpoint, health } = best;
    const open = (): Promise<StoreStream> => streamEtcd(fleet, endpoint);
    return { host, etcdVersion: health.status?.version, doubt: doubtOf(best, all), open };
  }
  for (const host of all.length === 0 ? hosts : []) {
    const { k3s } = host.record.layout;
    if (k3s && storeOn(host, k3s) === "sqlite") return { host, open: () => streamSqlite(fleet, host.name, k3s) };
  }
  throw new KubekeelError({
    code: "snapshot-failed",
    cause: `no voting member${members.length < all.length ? " within --limit" : ""} answers, so there is nothing to take a snapshot from`,
    fix: "see `kubekeel status`; one running member is enough",
    details: members.map(({ host, health }) => `${host.name}: ${health.fault}`),
  });
}

/** A healthy follower, to spare the leader; then the leader; then whichever has come furthest. */
export function bySuitability(members: readonly RecordedMember[]): readonly RecordedMember[] {
  const rank = ({ health }: RecordedMember): number => (health.fault ? 2 : Number(isLeader(health)));
  const progress = ({ health }: RecordedMember): number => Number(health.status?.raftAppliedIndex);
  return members
    .filter(({ health: { status } }) => status && !status.isLearner)
    .sort((a, b) => rank(a) - rank(b) || progress(b) - progress(a));
}

function doubtOf({ host, health }: RecordedMember, all: readonly RecordedMember[]): Problem | undefined {
  if (!health.fault) return undefined;
  const hasLeader = all.some((one) => (one.health.status?.leader ?? "0") !== "0");
  return {
    code: hasLeader ? "etcd-degraded" : "quorum-lost",
    host: host.name,
    cause: `the backup is of an unhealthy member (${health.fault}), so it may lack the latest writes; no older backup is removed`,
    fix: "see `kubekeel status`, and take another once that is mended",
  };
}

async function streamEtcd({ channels, signal }: Fleet, member: Endpoint): Promise<StoreStream> {
  const { revision } = (await callEtcd(channels, member, "Maintenance/Status", {})).header;
  const hashing = callEtcd(channels, member, "Maintenance/HashKV", { revision }, hashTimeoutMs).then(
    ({ hash, compactRevision }) => ({ hash, compactRevision: Number(compactRevision) }),
    // etcd has none for a revision that it has compacted, and the snapshot is as good without.
    () => ({}),
  );
  const { size, chunks } = await openSnapshot(channels, member, signal);
  return { kind: "etcd", size, chunks, describe: async () => ({ revision: Number(revision), ...(await hashing) }) };
}

async function streamSqlite(fleet: Fleet, host: string, k3s: K3sLayout): Promise<StoreStream> {
  const sizeDigits = 16;
  // The subshell keeps the copy's trap from replacing the folder's.
  const script = `${sh`source=${pathsOf(k3s).sqlite}`}
need=$((2 * ($(stat -c %s -- "$source") + $(stat -c %s -- "$source-wal" 2>/dev/null || echo 0))))
${scratchScript("backup")}
(
staged=$scratch/sqlite.tar
${copySqlite}
printf %0${sizeDigits}d "$(stat -c %s -- "$staged")"
cat -- "$staged"
)
`;
  const { stream, ended } = await fleet.connectionTo(host).open(script, { signal: fleet.signal });
  ended.catch(() => undefined);
  async function* output(): Chunks {
    try {
      yield* stream.end();
    } catch (error) {
      // The session's own error says why the stream broke.
      await ended;
      throw error;
    }
    const outcome = await ended;
    if (outcome.status !== 0) throw new KubekeelError(commandFailure(host, "copy k3s's database", outcome));
  }
  const { head, rest } = await splitHead(output(), sizeDigits);
  const chunks = startingWith(head.subarray(sizeDigits), rest);
  return { kind: "sqlite", size: Number(head.toString("latin1", 0, sizeDigits)), chunks };
}

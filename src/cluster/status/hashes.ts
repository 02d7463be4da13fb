import type { Channels } from "../../engine/channels.ts";
import { KubekeelError } from "../../errors.ts";
import { callEtcd } from "../../etcd/client.ts";
import type { EtcdStatus } from "../../operations/status-report.ts";
import { type Tally, tally } from "../../pki/election.ts";
import type { RecordedMember } from "../recorded-etcd.ts";

/** A member reads its whole database for it. */
const hashTimeoutMs = 30_000;

export interface MemberHash {
  readonly host: string;
  readonly hash: number;
  readonly compactRevision: string;
}

/** At the newest revision that all the voters have. One that cannot tell, having compacted it since, is left out. */
export async function readHashes(
  members: readonly RecordedMember[],
  channels: Channels,
): Promise<readonly MemberHash[]> {
  const voters = members.flatMap(({ endpoint, health: { status } }) =>
    endpoint && status && !status.isLearner ? [{ endpoint, revision: Number(status.header.revision) }] : [],
  );
  if (voters.length < 2) return [];
  const revision = String(Math.min(...voters.map((voter) => voter.revision)));
  const hashes = voters.map(async ({ endpoint }) => {
    try {
      return [
        {
          host: endpoint.host,
          ...(await callEtcd(channels, endpoint, "Maintenance/HashKV", { revision }, hashTimeoutMs)),
        },
      ];
    } catch (error) {
      if (error instanceof KubekeelError && error.code === "etcd-request-failed") return [];
      throw error;
    }
  });
  return (await Promise.all(hashes)).flat();
}

/** A hash covers what is left after compaction, so only those of equally compacted members say anything. */
export function compareHashes(
  hashes: readonly MemberHash[],
  voters: number,
): { readonly verdict: EtcdStatus["hashes"]; readonly camps: readonly Tally[] } {
  const groups = [...new Set(hashes.map(({ compactRevision }) => compactRevision))].map((compacted) =>
    tally(
      hashes
        .filter((one) => one.compactRevision === compacted)
        .map(({ host, hash }) => ({ host, value: String(hash) })),
    ),
  );
  const camps = groups.find((group) => group.length > 1);
  if (camps) return { verdict: "differ", camps };
  return { verdict: groups.length === 1 && hashes.length === voters ? "agree" : "unknown", camps: [] };
}

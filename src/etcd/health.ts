import type { Channels, Endpoint } from "../engine/channels.ts";
import { KubekeelError } from "../errors.ts";
import { callEtcd, type ListedMember, type StatusResponse } from "./client.ts";
import { faultsOf } from "./space.ts";

export interface MemberHealth {
  /** Absent when the member does not answer at all. */
  readonly status?: StatusResponse;
  /** The members of its cluster, as this one knows them. */
  readonly members?: readonly ListedMember[];
  /** Asked only when the cluster is observed. */
  readonly clusterVersion?: string;
  /** Why it is not a healthy, caught-up voter. */
  readonly fault?: string;
}

const probeTimeoutMs = 3_000;

export async function probeMember(channels: Channels, endpoint: Endpoint): Promise<MemberHealth> {
  const health = await probeOnce(channels, endpoint);
  // etcd ends a read that waits through an election with this, the moment that it could answer another.
  return health.fault?.includes("leader changed") ? probeOnce(channels, endpoint) : health;
}

async function probeOnce(channels: Channels, endpoint: Endpoint): Promise<MemberHealth> {
  let seen: MemberHealth = {};
  try {
    const status = await callEtcd(channels, endpoint, "Maintenance/Status", {}, probeTimeoutMs);
    seen = { status };
    if (status.isLearner) return { status, fault: "it is a learner" };
    seen = { status, members: await listMembers(channels, endpoint) };
    if (status.leader === "0") return { ...seen, fault: "it has no leader" };
    const faults = faultsOf(status);
    if (faults.length > 0) return { ...seen, fault: faults.join("; ") };
    // Status is answered locally. A linearizable read needs a quorum, and this member to have applied all that is committed.
    await callEtcd(channels, endpoint, "KV/Range", { key: Buffer.from("health"), countOnly: true }, probeTimeoutMs);
    // Only after that read is its list sure to be current.
    return { status, members: await listMembers(channels, endpoint) };
  } catch (error) {
    if (!(error instanceof KubekeelError) || error.code !== "etcd-request-failed") throw error;
    return { ...seen, fault: error.problems[0].cause };
  }
}

async function listMembers(channels: Channels, endpoint: Endpoint): Promise<readonly ListedMember[]> {
  return (await callEtcd(channels, endpoint, "Cluster/MemberList", {}, probeTimeoutMs)).members;
}

export function isLeader({ status }: MemberHealth): boolean {
  return status !== undefined && status.leader === status.header.memberId;
}

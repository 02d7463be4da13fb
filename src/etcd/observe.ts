import type { Channels } from "../engine/channels.ts";
import { isRunning } from "../host/state.ts";
import type { ListedMember } from "./client.ts";
import { askClusterVersion } from "./cluster-version.ts";
import { type MemberHealth, probeMember } from "./health.ts";
import { drawRoster, type Roster, type Stranger } from "./membership/roster.ts";
import { peerFor } from "./peers.ts";
import type { EtcdCluster, EtcdReview, Member } from "./review.ts";
import { settledHealth } from "./settled-health.ts";

/** Asks every running member at once, and then those that they list and the inventory does not. */
export function probeEtcd({ clusters }: EtcdReview, channels: Channels): Promise<readonly Roster[]> {
  const probe = async ({ host, layout, endpoint }: Member): Promise<MemberHealth | undefined> => {
    if (!isRunning(host, layout.unit)) return undefined;
    const [health, clusterVersion] = await Promise.all([
      probeMember(channels, endpoint),
      askClusterVersion(channels, endpoint),
    ]);
    return { ...health, clusterVersion };
  };
  return Promise.all(clusters.map((cluster) => probeCluster(cluster, channels, probe)));
}

/** `probe` gives nothing for a member that does not run. */
export async function probeCluster(
  cluster: EtcdCluster,
  channels: Channels,
  probe: (member: Member) => Promise<MemberHealth | undefined>,
): Promise<Roster> {
  const health = await settledHealth(
    [...cluster.members, ...cluster.formers],
    async (member) => (await probe(member)) ?? { fault: "it is not running" },
  );
  const draft = drawRoster(cluster, health);
  const unknown = draft.strays.flatMap(({ former, entry }) => (entry && !former ? [entry] : []));
  const answering = [...health].filter(([, { status }]) => status);
  const [through] = answering.find(([, { fault }]) => !fault) ?? answering[0] ?? [];
  if (!through || unknown.length === 0) return draft;
  const strangers = await Promise.all(unknown.map((entry) => probeStranger(entry, through, channels)));
  return drawRoster(cluster, health, new Map(strangers.flat()));
}

/** There is no SSH connection to its host, so another member's host dials it. */
async function probeStranger(
  entry: ListedMember,
  { endpoint }: Member,
  channels: Channels,
): Promise<readonly [string, Stranger][]> {
  const peer = peerFor(entry, endpoint);
  if (!peer) return [];
  const health = await probeMember(channels, peer);
  const isAnother = health.status && health.status.header.memberId !== entry.id;
  return [[entry.id, { peer, health: isAnother ? { fault: "another member has its address" } : health }]];
}

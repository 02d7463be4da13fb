import { isAtLeast } from "../artifacts/versions.ts";
import type { ActionContext } from "../engine/action.ts";
import type { Channels } from "../engine/channels.ts";
import { waitUntil } from "../engine/wait.ts";
import { KubekeelError } from "../errors.ts";
import { callEtcd } from "./client.ts";
import { isLeader, probeMember } from "./health.ts";
import { ailmentsOf, callRoll, isListedAs, type Peer, type Peers, votersOf } from "./peers.ts";

export interface AmongPeers {
  readonly peers: Peers;
  readonly member: Peer;
}

/** Passes only while every other voter is healthy. One that has just restarted gets a moment. */
export async function checkQuorum({ peers, member }: AmongPeers, context: ActionContext): Promise<void> {
  const check = async (): Promise<string | undefined> => {
    const roll = await callRoll(context.channels, peers);
    if (!roll) return othersOf({ peers, member }).some(({ isNew }) => !isNew) ? "any member to answer" : undefined;
    const own = await roll.entryOf(member);
    const others = votersOf(roll.members).filter((voter) => voter !== own);
    return (await ailmentsOf(roll, others))[0];
  };
  const failure = (missing: string): KubekeelError =>
    new KubekeelError({
      code: "etcd-degraded",
      host: member.host,
      cause: `this member of ${peers.unit} was left alone, since another is unhealthy: ${missing}`,
      fix: "mend that member, then run the command again",
    });
  await waitUntil({ seconds: 20, check, failure }, context);
}

/** If the member leads, the first healthy peer takes over. */
export async function handOver(among: AmongPeers, channels: Channels): Promise<void> {
  const health = await probeMember(channels, among.member);
  // An older one hands over by itself as it stops.
  const canBeTold = isAtLeast(health.status?.version ?? "", "3.3");
  const roll = isLeader(health) && canBeTold && (await callRoll(channels, among.peers));
  if (!roll) return;
  const followers = votersOf(roll.members).filter(({ id }) => id !== health.status?.leader);
  const preferred = among.peers.all.flatMap((peer) => followers.filter((voter) => isListedAs(voter, peer)));
  for (const successor of new Set([...preferred, ...followers])) {
    if ((await roll.ask(successor)).health.fault) continue;
    await callEtcd(channels, among.member, "Maintenance/MoveLeader", { targetId: successor.id }, 15_000).catch(
      async (error: unknown) => {
        // The lead may have moved all the same, or by itself.
        const now = await probeMember(channels, among.member);
        if (now.fault || isLeader(now)) throw error;
      },
    );
    return;
  }
}

function othersOf({ peers, member }: AmongPeers): readonly Peer[] {
  return peers.all.filter(({ peerUrls }) => !peerUrls.some((url) => member.peerUrls.includes(url)));
}

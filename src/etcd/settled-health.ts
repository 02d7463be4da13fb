import { setTimeout as pause } from "node:timers/promises";
import { isLeader, type MemberHealth } from "./health.ts";
import { quorumOf, votersOf } from "./peers.ts";
import type { Member } from "./review.ts";

const pollMs = 500;
/** Four of the timeout that Kubespray and k3s set. */
const longestWaitMs = 20_000;

/**
 * The members' health once an election has ended. The loss of the leader's host starts one, and that is just when an
 * operator runs kubekeel. Without this wait the survivors would count as unhealthy.
 */
export async function settledHealth(
  members: readonly Member[],
  probe: (member: Member) => Promise<MemberHealth>,
): Promise<ReadonlyMap<Member, MemberHealth>> {
  const deadline = performance.now() + patienceMs(members);
  const health = new Map<Member, MemberHealth>();
  const ask = async (asked: readonly Member[]): Promise<void> => {
    const answers = await Promise.all(asked.map(async (member) => [member, await probe(member)] as const));
    for (const [member, answer] of answers) health.set(member, answer);
  };
  const answering = (): readonly Member[] => members.filter((member) => health.get(member)?.status);

  await ask(members);
  while (isElecting([...health.values()]) && performance.now() < deadline) {
    await pause(pollMs);
    await ask(answering());
  }
  // One may have answered just before the election ended, and another just after.
  const answers = [...health.values()];
  if (answers.some(({ fault }) => !fault) && leaderless(answers).length > 0) await ask(answering());
  return health;
}

/** A member stands within two timeouts. If its log is too short to win, another does so within two more. */
function patienceMs(members: readonly Member[]): number {
  const timeouts = members.map(({ tuning }) => Number(tuning.ETCD_ELECTION_TIMEOUT ?? longestWaitMs));
  return Math.min(4 * Math.max(0, ...timeouts), longestWaitMs);
}

/** None serves, though enough are there to choose a leader. */
function isElecting(answers: readonly MemberHealth[]): boolean {
  const listed = answers.find(({ members }) => members)?.members;
  if (!listed || answers.some(({ fault }) => !fault)) return false;
  const present = answers.filter(({ status }) => status && !status.isLearner);
  return present.length >= quorumOf(votersOf(listed).length) && leaderless(answers).length > 0;
}

/** A voter names a leader that is gone until its own timeout ends. */
function leaderless(answers: readonly MemberHealth[]): readonly MemberHealth[] {
  const leaders = answers.filter(isLeader).map(({ status }) => status?.leader);
  return answers.filter(
    ({ status, fault }) => fault && status && !status.isLearner && !leaders.includes(status.leader),
  );
}

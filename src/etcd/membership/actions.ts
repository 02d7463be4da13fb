import type { ActionContext, Handlers } from "../../engine/action.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError } from "../../errors.ts";
import { writeFiles } from "../../host/files.ts";
import type { MemberLayout } from "../../host/record.ts";
import { callEtcd, type ListedMember } from "../client.ts";
import { bootstrapFile, peerUrl } from "../layout.ts";
import { joinFlags } from "../member-files.ts";
import {
  ailmentsOf,
  callRoll,
  isListedAs,
  nameOf,
  type Peer,
  type Peers,
  quorumOf,
  type Roll,
  votersOf,
} from "../peers.ts";
import { type AmongPeers, handOver } from "../quorum.ts";
import { setDataAside } from "./data.ts";

interface Expulsion {
  readonly peers: Peers;
  readonly peerUrls: readonly string[];
  /** It is removed for being broken, so it is spared if it turns out to be healthy. */
  readonly isBroken: boolean;
}

export type MembershipAction =
  | ({ readonly type: "expel-member" } & Expulsion)
  | { readonly type: "add-learner" | "add-voter"; readonly peers: Peers; readonly layout: MemberLayout }
  | ({ readonly type: "promote-learner" } & AmongPeers)
  | ({ readonly type: "readdress-member"; readonly peerUrl: string } & AmongPeers)
  | { readonly type: "set-data-aside"; readonly layout: MemberLayout };

/** Raft entries. A learner this close to its peers is as current as a voter is under load. */
const tolerableLag = 1000n;

export const membershipHandlers: Handlers<MembershipAction> = {
  "expel-member": (action, context) =>
    reconfigure(action.peers, `remove the member at ${action.peerUrls[0]}`, 60, context, (roll) =>
      tryExpelling(action, roll, context),
    ),

  "add-learner": ({ peers, layout }, context) => addMember(peers, layout, true, context),
  "add-voter": ({ peers, layout }, context) => addMember(peers, layout, false, context),

  "promote-learner": ({ peers, member }, context) =>
    reconfigure(peers, `promote the learner on ${member.host}`, 120, context, async (roll) => {
      const learner = await roll.entryOf(member);
      if (!learner) return "it to be listed";
      if (!learner.isLearner) return undefined;
      const { status, fault } = (await roll.ask(learner)).health;
      if (!status || status.leader === "0") return `the learner to follow the leader (${fault})`;
      // etcd itself asks only for nine tenths of the log, which in an old cluster may be hours behind.
      const { raftIndex } = await callEtcd(context.channels, roll.source, "Maintenance/Status", {});
      const own = await callEtcd(context.channels, member, "Maintenance/Status", {});
      if (BigInt(raftIndex) - BigInt(own.raftAppliedIndex) > tolerableLag) return "the learner to catch up";
      await callEtcd(context.channels, roll.source, "Cluster/MemberPromote", { id: learner.id });
      return "the promotion to be listed";
    }),

  "readdress-member": ({ peers, member, peerUrl: url }, context) =>
    reconfigure(peers, `list the member on ${member.host} at ${url}`, 120, context, async (roll) => {
      const listed = await roll.entryOf(member);
      if (!listed) return "it to be listed";
      if (listed.peerUrls.join() === url) return undefined;
      await callEtcd(context.channels, roll.source, "Cluster/MemberUpdate", { id: listed.id, peerUrls: [url] });
      return "the address to be listed";
    }),

  "set-data-aside": ({ layout }, { connection }) => setDataAside(connection, layout),
};

type CurrentRoll = Roll & { readonly source: Peer };

/**
 * Each attempt begins with a fresh list, and the change is done only when a list shows it. A request that timed out may
 * have taken effect, and is therefore looked up before it is sent again.
 */
function reconfigure(
  peers: Peers,
  purpose: string,
  seconds: number,
  context: ActionContext,
  attempt: (roll: CurrentRoll) => Promise<string | undefined>,
): Promise<void> {
  const check = async (): Promise<string | undefined> => {
    const roll = await callRoll(context.channels, peers);
    return roll?.source ? attempt({ ...roll, source: roll.source }) : "a quorum";
  };
  const failure = (missing: string): KubekeelError =>
    new KubekeelError({
      code: "etcd-degraded",
      cause: `could not ${purpose}: after ${seconds} s ${peers.unit} still waits for ${missing}`,
      fix: "mend what `kubekeel status` shows, then apply again",
    });
  return waitUntil({ seconds, check, failure }, context);
}

async function addMember(
  peers: Peers,
  layout: MemberLayout,
  isLearner: boolean,
  context: ActionContext,
): Promise<void> {
  const own = { peerUrls: [peerUrl(layout)] };
  let members: readonly ListedMember[] = [];
  await reconfigure(peers, `add ${layout.name}`, 60, context, async (roll) => {
    const listed = roll.members.find((member) => isListedAs(member, own));
    const isAdded = listed?.isLearner === isLearner && !listed.name;
    // A healthy voter has applied all that is committed, so once the member is listed, all of them know it.
    const [fault] = await ailmentsOf(
      roll,
      votersOf(roll.members).filter((voter) => !isAdded || voter !== listed),
    );
    if (fault) return fault;
    members = roll.members;
    if (listed) return isAdded ? undefined : `${nameOf(listed)} to leave its address`;
    await callEtcd(context.channels, roll.source, "Cluster/MemberAdd", { ...own, isLearner });
    if (isLearner || members.length > 1) return "it to be listed";
    // Until it starts, the two have no quorum to show a list with.
    members = [...members, { ...own, id: "", name: "", clientUrls: [], isLearner }];
    return undefined;
  });
  const flags = { path: bootstrapFile(layout), content: joinFlags(layout, members), mode: 0o600 };
  await writeFiles(context.connection, [flags]);
}

/** A member that votes leaves only while all others are healthy. One that does not needs only their quorum. */
async function tryExpelling(
  { peers, peerUrls, isBroken }: Expulsion,
  roll: CurrentRoll,
  { channels }: ActionContext,
): Promise<string | undefined> {
  const leaver = roll.members.find((member) => isListedAs(member, { peerUrls }));
  if (!leaver) return undefined;

  const voters = votersOf(roll.members);
  const others = voters.filter((voter) => voter !== leaver);
  const [{ peer, health }, faults] = await Promise.all([roll.ask(leaver), ailmentsOf(roll, others)]);
  if (!health.fault && isBroken) {
    throw new KubekeelError({
      code: "etcd-degraded",
      cause: `${nameOf(leaver)} was to be removed as broken, and has come back since the plan was made`,
      fix: "apply again",
    });
  }
  const healthy = others.length - faults.length;
  if (health.fault ? healthy < quorumOf(voters.length) : faults.length > 0 || healthy === 0) {
    return faults[0] ?? "another voter";
  }
  if (peer && !health.fault) await handOver({ peers, member: peer }, channels);

  // A member that is asked to remove itself stops before it can answer.
  const asked = await Promise.all(others.map(roll.ask));
  const through = asked.find((other) => !other.health.fault)?.peer ?? roll.source;
  await callEtcd(channels, through, "Cluster/MemberRemove", { id: leaver.id });
  return "the removal to be listed";
}

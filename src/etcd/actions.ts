import type { ActionContext, Handlers } from "../engine/action.ts";
import type { Endpoint } from "../engine/channels.ts";
import { waitUntil } from "../engine/wait.ts";
import { KubekeelError } from "../errors.ts";
import { unitFailure } from "../host/units.ts";
import { callEtcd } from "./client.ts";
import { isLeader, probeMember } from "./health.ts";
import { type SnapshotRequest, takeSnapshot } from "./snapshot.ts";

interface AmongPeers {
  readonly unit: string;
  readonly member: Endpoint;
  /** The other voters, the best successor first. */
  readonly others: readonly Endpoint[];
}

export type EtcdAction =
  | { readonly type: "await-member"; readonly unit: string; readonly member: Endpoint }
  | ({ readonly type: "check-quorum"; readonly unlessDown?: boolean } & AmongPeers)
  | ({ readonly type: "hand-over" } & AmongPeers)
  | { readonly type: "snapshot"; readonly request: SnapshotRequest };

export const etcdHandlers: Handlers<EtcdAction> = {
  "await-member": ({ unit, member }, context) =>
    waitUntil(
      {
        seconds: 60,
        check: async () => {
          const { fault } = await probeMember(context.channels, member);
          return fault && `${unit} to be healthy (${fault})`;
        },
        failure: (missing) => unitFailure(context.connectionTo(member.host), unit, `gave up waiting for ${missing}`),
      },
      context,
    ),

  async "check-quorum"(action, context) {
    if (action.unlessDown && (await probeMember(context.channels, action.member)).fault) return;
    await checkQuorum(action, context);
  },

  async "hand-over"({ member, others: [successor] }, { channels }) {
    if (!successor || !isLeader(await probeMember(channels, member))) return;
    const { header } = await callEtcd(channels, successor, "Maintenance/Status", {});
    await callEtcd(channels, member, "Maintenance/MoveLeader", { targetId: header.memberId }, 15_000);
  },

  snapshot: ({ request }, { connection, signal }) => takeSnapshot(connection, request, { signal }),
};

/** A voter that has just restarted gets a moment; one that stays down ends the run. */
async function checkQuorum({ unit, member, others }: AmongPeers, context: ActionContext): Promise<void> {
  const check = async (): Promise<string | undefined> => {
    const faults = await Promise.all(
      others.map(async (other) => {
        const { fault } = await probeMember(context.channels, other);
        return fault && `${unit} on ${other.host} (${fault})`;
      }),
    );
    return faults.find(Boolean);
  };
  const failure = (missing: string): KubekeelError =>
    new KubekeelError({
      code: "etcd-degraded",
      host: member.host,
      cause: `this member was not restarted, since another is unhealthy: ${missing}`,
      fix: "mend that member, then apply again",
    });
  await waitUntil({ seconds: 20, check, failure }, context);
}

import type { Contingency, Handlers } from "../engine/action.ts";
import type { Endpoint } from "../engine/channels.ts";
import type { HostAction } from "../engine/host-actions.ts";
import { waitUntil } from "../engine/wait.ts";
import { unitFailure } from "../host/units.ts";
import { probeMember } from "./health.ts";
import { type MembershipAction, membershipHandlers } from "./membership/actions.ts";
import { type AmongPeers, checkQuorum, handOver } from "./quorum.ts";
import { type SnapshotRequest, takeSnapshot } from "./snapshot.ts";
import { type SpaceAction, spaceHandlers } from "./space-actions.ts";
import { type TurnAction, turnHandlers } from "./turn-actions.ts";

interface Rollback extends Contingency<HostAction | EtcdAction> {}

export type EtcdAction =
  | MembershipAction
  | SpaceAction
  | TurnAction
  | Rollback
  | { readonly type: "await-member"; readonly unit: string; readonly member: Endpoint }
  | ({ readonly type: "check-quorum"; readonly unlessDown?: boolean } & AmongPeers)
  | ({ readonly type: "hand-over" } & AmongPeers)
  | { readonly type: "snapshot"; readonly request: SnapshotRequest };

export const etcdHandlers: Handlers<EtcdAction> = {
  ...membershipHandlers,
  ...spaceHandlers,
  ...turnHandlers,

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

  "hand-over": (action, { channels }) => handOver(action, channels),

  snapshot: ({ request }, { connection, signal }) => takeSnapshot(connection, request, { signal }),
};

import type { Handlers } from "../engine/action.ts";
import type { Channels, Endpoint } from "../engine/channels.ts";
import { type Problem, problemsOf, refuseIfAny } from "../errors.ts";
import { callEtcd } from "./client.ts";
import { describeSize, hasRoom } from "./space.ts";

export interface WithQuota {
  readonly endpoint: Endpoint;
  readonly quotaBytes: number | null;
}

export type SpaceAction =
  | { readonly type: "compact"; readonly members: readonly Endpoint[] }
  | { readonly type: "defragment"; readonly member: Endpoint }
  | { readonly type: "clear-space-alarm"; readonly members: readonly WithQuota[] };

/** Both go through the whole database, which may be 8 GB on a slow disk. */
const rewriteTimeoutMs = 15 * 60_000;

const alarmActions = { list: 0, deactivate: 2 };
const noSpace = 1;

export const spaceHandlers: Handlers<SpaceAction> = {
  /** The first request compacts all members. Each later one is refused, but only once that member has finished. */
  async compact({ members }, { channels }) {
    let revision: string | undefined;
    for (const member of members) {
      revision ??= (await callEtcd(channels, member, "Maintenance/Status", {})).header.revision;
      await callEtcd(channels, member, "KV/Compact", { revision, physical: true }, rewriteTimeoutMs).catch((error) => {
        if (!problemsOf(error)[0].cause.includes("has been compacted")) throw error;
      });
    }
  },

  defragment: ({ member }, { channels }) => callEtcd(channels, member, "Maintenance/Defragment", {}, rewriteTimeoutMs),

  async "clear-space-alarm"({ members }, { channels }) {
    for (const { endpoint } of members.slice(0, 1)) {
      const { alarms } = await callEtcd(channels, endpoint, "Maintenance/Alarm", { action: alarmActions.list });
      const raised = alarms.filter((one) => one.alarm === noSpace);
      if (raised.length > 0) refuseIfAny((await Promise.all(members.map((one) => checkRoom(channels, one)))).flat());
      for (const alarm of raised) {
        await callEtcd(channels, endpoint, "Maintenance/Alarm", { action: alarmActions.deactivate, ...alarm });
      }
    }
  },
};

async function checkRoom(channels: Channels, { endpoint, quotaBytes }: WithQuota): Promise<readonly Problem[]> {
  const { dbSize } = await callEtcd(channels, endpoint, "Maintenance/Status", {});
  if (hasRoom(dbSize, quotaBytes)) return [];
  return [
    {
      code: "etcd-full",
      host: endpoint.host,
      cause: `the NOSPACE alarm stays: the database still takes ${describeSize(dbSize)} of ${describeSize(quotaBytes ?? 0)}`,
      fix: "delete keys and defragment again, or raise etcd_quota_backend_bytes and apply",
    },
  ];
}

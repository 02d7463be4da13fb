// A backup taken during a rotation may pair the data with the wrong token, or lack the key to its Secrets.

import type { ObservedHost } from "../../engine/observed-host.ts";
import { stepId } from "../../engine/step.ts";
import type { Problem } from "../../errors.ts";
import { markPath } from "../../host/files.ts";
import { marks } from "../../host/record.ts";
import type { HostState } from "../../host/state.ts";
import type { K3sStep } from "../plan/situation.ts";
import type { K3sRotation } from "./state.ts";

const path = markPath(marks.rotating);
const isPaused = ({ facts }: Pick<HostState, "facts">): boolean => facts.marks.has(marks.rotating);

/** A mark of its own, since a timer may run on a member of etcd that must not see the note's tokens. */
export function planBackupPause(hosts: readonly ObservedHost[], { command }: K3sRotation): readonly K3sStep[] {
  return hosts
    .filter((host) => !isPaused(host) && (host.layout.members.length > 0 || host.layout.k3s?.role === "server"))
    .map(({ name: host }) => ({
      id: stepId("pause-backups", host),
      host,
      service: "record",
      summary: "take no backups until the rotation is done",
      reason: "they might not be restorable",
      impact: "none",
      actions: [{ type: "write-files", files: [{ path, kind: "public", content: command }] }],
    }));
}

export function planBackupResumption(hosts: readonly ObservedHost[]): readonly K3sStep[] {
  return hosts.filter(isPaused).map(({ name: host }) => ({
    id: stepId("resume-backups", host),
    host,
    service: "record",
    summary: "allow backups again",
    reason: "the rotation is over",
    impact: "none",
    actions: [{ type: "write-files", files: [], remove: [path] }],
  }));
}

export function checkBackupPause(hosts: readonly Pick<HostState, "name" | "facts">[]): readonly Problem[] {
  const paused = hosts.find(isPaused);
  if (!paused) return [];
  return [
    {
      code: "unfinished-command",
      host: paused.name,
      cause: "k3s's credentials are being rotated, and a backup taken meanwhile might not be restorable",
      fix: `let \`kubekeel ${paused.facts.marks.get(marks.rotating)}\` finish, or run it again`,
    },
  ];
}

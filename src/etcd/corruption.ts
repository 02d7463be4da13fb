import type { Problem } from "../errors.ts";
import type { StatusResponse } from "./client.ts";
import { alarmsOf } from "./space.ts";

/**
 * The alarm makes every member refuse its clients, the sound ones too, and outlasts the member that caused it. Only the
 * operator can say whose data is right. With no leader it cannot be cleared, so stopped members may still be started.
 */
export function checkCorruption(unit: string, statuses: readonly (StatusResponse | undefined)[]): readonly Problem[] {
  if (!statuses.some((status) => status?.leader !== "0" && alarmsOf(status).includes("CORRUPT"))) return [];
  return [
    {
      code: "etcd-inconsistent",
      cause: `${unit} has raised the CORRUPT alarm, and no member serves its clients`,
      fix: "stop the member whose data differs, move its store away, run `etcdctl alarm disarm`, then apply; see docs/members.md",
    },
  ];
}

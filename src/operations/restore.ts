import { randomBytes } from "node:crypto";
import { fetchBackup } from "../backup/fetch.ts";
import { examineCluster } from "../cluster/examine.ts";
import { checkOneCluster, lineageOf, recordsOf } from "../cluster/identity.ts";
import { revivingFrom } from "../cluster/revival/marks.ts";
import { isRestored, nameInOrigin, planRestore } from "../cluster/revival/restore.ts";
import { sortFailures } from "../cluster/unreachable.ts";
import type { RunSummary } from "../engine/events.ts";
import { refuseIfAny } from "../errors.ts";
import type { ApplyOptions } from "./options.ts";
import { revive } from "./revival.ts";
import { lockHolder, refuseLimit, withFleet } from "./session.ts";

export interface RestoreOptions extends ApplyOptions {
  /** An archive, a bare snapshot of etcd, or a directory or `s3://` place for its newest. Default: the inventory's place. */
  readonly from?: string;
  /** Files with age's secret keys. */
  readonly identities?: readonly string[];
}

/**
 * Replaces the cluster's data with a backup's, on its own hosts or on blank ones. The backup is checked, and unpacked on
 * every member, before anything stops. The data that was there is moved aside.
 */
export function restore(options: RestoreOptions): Promise<RunSummary> {
  return withFleet(options, async (fleet) => {
    refuseLimit(fleet, "restore");
    fleet.source.check();
    const holder = lockHolder("restore");
    const survey = await fleet.survey(holder);
    // These need no download to be told.
    refuseIfAny([...sortFailures(survey, fleet.source.hosts).refusals, ...checkOneCluster(recordsOf(survey.facts))]);
    const seen = [...survey.facts.values()].map((facts) => ({ facts }));
    const choosing = { clusterIds: lineageOf(seen), prefer: nameInOrigin(revivingFrom(seen)) };
    const backup = await fetchBackup(fleet, options.from, { ...options, ...choosing });
    try {
      const examining = { lockHolder: holder, saved: backup.record };
      const particulars = { backup, token: randomBytes(16).toString("hex"), now: Date.now() };
      return await revive(fleet, "restore", options, () =>
        examineCluster(fleet, examining, (found) => {
          const restoring = { ...found, ...particulars };
          return {
            found,
            stage: isRestored(restoring) ? undefined : { ...planRestore(restoring), unreachable: found.unreachable },
          };
        }),
      );
    } finally {
      await backup.close();
    }
  });
}

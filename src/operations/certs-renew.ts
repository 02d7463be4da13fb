import { chooseNames } from "../cluster/credentials/names.ts";
import { refuseOtherWork, renewableNames } from "../cluster/credentials/renewal.ts";
import type { Fleet } from "../cluster/fleet.ts";
import { observeCluster } from "../cluster/observe.ts";
import type { RunSummary } from "../engine/events.ts";
import type { ChangeOptions, NameOptions } from "./options.ts";
import { lockHolder, withFleet } from "./session.ts";
import { converging, runStages, type Stage } from "./stages.ts";

const command = "certs renew";

/** Issues certificates anew, whatever time they have left, and restarts in turns what cannot reload them. */
export function certsRenew(options: ChangeOptions & NameOptions): Promise<RunSummary> {
  return withFleet(options, (fleet) => runStages(fleet, command, options, () => planRenewal(fleet, options.names)));
}

export async function planRenewal(fleet: Fleet, names: readonly string[] = []): Promise<Stage> {
  const observation = await observeCluster(fleet, lockHolder(command), (spec) => ({
    renew: chooseNames(names, renewableNames(spec), "renewable certificate"),
  }));
  refuseOtherWork(observation);
  return converging(observation);
}

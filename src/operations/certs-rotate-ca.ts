import { chooseNames } from "../cluster/credentials/names.ts";
import type { Fleet } from "../cluster/fleet.ts";
import { authoritySubjects } from "../cluster/rotation/authorities.ts";
import { noteOutages, noteOutsiders } from "../cluster/rotation/notes.ts";
import type { RunSummary } from "../engine/events.ts";
import type { ChangeOptions, NameOptions } from "./options.ts";
import { type Rotation, rotationStages } from "./rotation.ts";
import { withFleet } from "./session.ts";
import { runStages } from "./stages.ts";

export interface RotateCaOptions extends ChangeOptions, NameOptions {
  /** Pauses after that phase, with both CAs trusted. Default: the rotation runs to its end. */
  readonly stopAfter?: "trust" | "reissue";
}

const command = "certs rotate-ca";

/** Replaces CAs while the cluster serves: trusts both, reissues, drops the old. It goes on from where the hosts are. */
export function certsRotateCa(options: RotateCaOptions): Promise<RunSummary> {
  return withFleet(options, (fleet) =>
    runStages(fleet, command, options, rotationStages(fleet, authorityRotation(fleet, options))),
  );
}

export function authorityRotation(
  fleet: Fleet,
  { names, stopAfter }: Pick<RotateCaOptions, "names" | "stopAfter">,
): Rotation {
  return {
    command,
    stopAfter,
    subjects({ spec }) {
      const subjects = authoritySubjects(spec);
      const chosen = chooseNames(
        names,
        subjects.map(({ name }) => name),
        "CA",
      );
      return subjects.filter(({ name }) => chosen.has(name));
    },
    notes: async (subjects, observation) => [
      ...noteOutages(subjects, observation),
      ...(await noteOutsiders(subjects, observation, fleet.channels)),
    ],
  };
}

import { chooseNames } from "../cluster/credentials/names.ts";
import type { Fleet } from "../cluster/fleet.ts";
import { observeCluster } from "../cluster/observe.ts";
import { authoritySubjects } from "../cluster/rotation/authorities.ts";
import { noteOutsiders } from "../cluster/rotation/notes.ts";
import type { RunSummary } from "../engine/events.ts";
import { authorityNames } from "../kubernetes/authorities.ts";
import { checkK3sRotation, rotateK3s } from "./k3s-rotation.ts";
import type { ChangeOptions, NameOptions } from "./options.ts";
import { type Rotation, rotationStages } from "./rotation.ts";
import { lockHolder, withFleet } from "./session.ts";
import { runStages } from "./stages.ts";

export interface RotateCaOptions extends ChangeOptions, NameOptions {
  /** Pauses after that phase, with both CAs trusted. Default: the rotation runs to its end. */
  readonly stopAfter?: "trust" | "reissue";
  /** For k3s, whose own rotation leaves the old CAs trusted. Any other always drops them. */
  readonly dropOld?: boolean;
}

const command = "certs rotate-ca";
const allNames: readonly string[] = ["etcd-ca", ...authorityNames];

/** Replaces CAs while the cluster serves: trusts both, reissues, drops the old. It goes on from where the hosts are. */
export function certsRotateCa(options: RotateCaOptions): Promise<RunSummary> {
  return withFleet(options, async (fleet) => {
    const rotate = (names = options.names): Promise<RunSummary> =>
      runStages(fleet, command, options, rotationStages(fleet, authorityRotation(fleet, { ...options, names })));
    if (fleet.source.distribution !== "k3s") return rotate();
    const { names = [] } = options;
    const { k3s } = await observeCluster(fleet, lockHolder(command));
    const review = k3s?.review.k3s.datastore.kind === "own-etcd" ? k3s.review : undefined;
    const ofK3s = names.filter((name) => name !== "etcd-ca");
    if (!review || (names.length > 0 && ofK3s.length === names.length)) return rotateK3s(fleet, command, options);
    if (names.length > 0 && ofK3s.length === 0) return rotate();

    // The etcd that kubekeel has built goes first, so a run that finds k3s's rotation under way has that behind it.
    const own = { ...options, names: ofK3s };
    await checkK3sRotation(fleet, review, command, own);
    const first = review.rotation ? undefined : await rotate(["etcd-ca"]);
    const { done, durationMs, ...rest } = await rotateK3s(fleet, command, own);
    return { ...rest, done: done + (first?.done ?? 0), durationMs: durationMs + (first?.durationMs ?? 0) };
  });
}

export function authorityRotation(
  fleet: Fleet,
  { names, stopAfter }: Pick<RotateCaOptions, "names" | "stopAfter">,
): Rotation {
  return {
    command,
    stopAfter,
    intent: { replace: new Set(names?.length ? names.filter((name) => allNames.includes(name)) : allNames) },
    subjects({ spec }) {
      const subjects = authoritySubjects(spec);
      const chosen = chooseNames(
        names,
        subjects.map(({ name }) => name),
        "CA",
      );
      return subjects.filter(({ name }) => chosen.has(name));
    },
    notes: (subjects, observation) => noteOutsiders(subjects, observation, fleet.channels),
  };
}

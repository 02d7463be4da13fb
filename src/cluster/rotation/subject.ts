import type { ObservedHost } from "../../engine/observed-host.ts";
import type { Problem } from "../../errors.ts";
import type { Phase, RotationPaths, Subject } from "../../pki/rotation.ts";
import type { Observation } from "../observe.ts";
import type { ClusterStep } from "../plan.ts";

/** What a rotation must know of a secret. The ordinary planners do the rest, by converging to its phase. */
export interface RotationSubject {
  readonly name: Subject;
  /** For messages: "the etcd CA". */
  readonly label: string;
  /** The hosts that hold its key, and where. */
  holders(observation: Observation): readonly { readonly host: ObservedHost; readonly paths: RotationPaths }[];
  /** The other hosts that would be locked out if they missed a phase, whether or not they answered. */
  dependents?(observation: Observation): readonly string[];
  /** Why the rotation must not enter the phase. */
  obstacles?(phase: Phase, observation: Observation): readonly Problem[];
  /** Steps that end before the phase is recorded. They may be run again. What follows `drop` goes before `clean`. */
  before?(phase: Phase, observation: Observation): readonly ClusterStep[];
}

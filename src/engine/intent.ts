import type { Phase, Subject } from "../pki/rotation.ts";

/** What a command asks of the planners beyond the inventory. `apply` asks nothing. */
export interface Intent {
  /** The names of the certificates to issue again, sound or not. */
  readonly renew?: ReadonlySet<string>;
  /** The names of the tokens, keys and CAs to replace. */
  readonly replace?: ReadonlySet<string>;
  /** The phases that rotations are to enter. Any other stays in the phase that its hosts record. */
  readonly phases?: ReadonlyMap<Subject, Phase>;
}

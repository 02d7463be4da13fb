import type { Store } from "../artifacts/store.ts";
import type { Keyring } from "../pki/keyring.ts";
import type { Connection } from "../ssh/types.ts";
import type { Channels } from "./channels.ts";
import type { StepControl } from "./executor.ts";

export interface ActionContext extends StepControl {
  /** To the step's own host. */
  readonly connection: Connection;
  readonly connectionTo: (host: string) => Connection;
  readonly channels: Channels;
  readonly keyring: Keyring;
  readonly store: Store;
  /** With a mirror, images are pushed to the hosts. Without one, the hosts pull them. */
  readonly hasMirror: boolean;
}

/** An action that finds the step's work already done returns `finished`, and the actions after it are left out. */
export type Handlers<A extends { readonly type: string }> = {
  readonly [T in A["type"]]: (action: A & { readonly type: T }, context: ActionContext) => Promise<unknown>;
};

export const finished = Symbol("the step has nothing left to do");

export async function performActions<A extends { readonly type: string }>(
  actions: readonly A[],
  handlers: Handlers<A>,
  context: ActionContext,
): Promise<void> {
  for (const action of actions) {
    context.signal.throwIfAborted();
    if ((await handlers[action.type as A["type"]](action, context)) === finished) return;
  }
}

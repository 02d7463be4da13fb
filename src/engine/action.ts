import type { Store } from "../artifacts/store.ts";
import { KubekeelError } from "../errors.ts";
import type { Keyring } from "../pki/keyring.ts";
import type { Connection } from "../ssh/types.ts";
import type { Channels } from "./channels.ts";
import type { Courier } from "./courier.ts";
import type { StepControl } from "./executor.ts";

export interface ActionContext extends StepControl {
  /** To the step's own host. */
  readonly connection: Connection;
  readonly connectionTo: (host: string) => Connection;
  readonly channels: Channels;
  readonly keyring: Keyring;
  readonly store: Store;
  readonly courier: Courier;
}

/** An action that finds the step's work already done returns `finished`, and the actions after it are left out. */
export type Handlers<A extends { readonly type: string }> = {
  readonly [T in Exclude<A["type"], "on-failure">]: (
    action: A & { readonly type: T },
    context: ActionContext,
  ) => Promise<unknown>;
};

export const finished = Symbol("the step has nothing left to do");

/**
 * A point of no return in a step. What follows it runs to its end even if the run is stopped meanwhile, and if a service
 * then fails, these actions put things back.
 */
export interface Contingency<A> {
  readonly type: "on-failure";
  readonly actions: readonly A[];
  /** Added to the failure's cause, once they are done. */
  readonly outcome: string;
}

export async function performActions<A extends { readonly type: string }>(
  actions: readonly A[],
  handlers: Handlers<A>,
  context: ActionContext,
): Promise<void> {
  for (const [index, action] of actions.entries()) {
    context.signal.throwIfAborted();
    if (isContingency(action)) return performGuarded(actions.slice(index + 1), action, handlers, context);
    if ((await handlers[action.type as keyof Handlers<A>](action as never, context)) === finished) return;
  }
}

function isContingency<A extends { readonly type: string }>(action: A): action is A & Contingency<A> {
  return action.type === "on-failure";
}

async function performGuarded<A extends { readonly type: string }>(
  actions: readonly A[],
  contingency: Contingency<A>,
  handlers: Handlers<A>,
  stoppable: ActionContext,
): Promise<void> {
  const context = { ...stoppable, signal: new AbortController().signal };
  try {
    await performActions(actions, handlers, context);
  } catch (error) {
    if (!(error instanceof KubekeelError) || error.code !== "service-failed") throw error;
    const [failure] = error.problems;
    await performActions(contingency.actions, handlers, context).catch((second: unknown) => {
      throw second instanceof KubekeelError ? new KubekeelError(failure, ...second.problems) : second;
    });
    throw new KubekeelError({ ...failure, cause: `${failure.cause}; ${contingency.outcome}` });
  }
}

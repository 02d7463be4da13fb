import { expect } from "vitest";
import type { KubekeelError, Plan, RunEvent } from "../../src/index.ts";
import { type Options, watchCommand } from "./cluster.ts";

/** Runs an operation of the library, and resolves to the plan of each of its stages. */
export async function stagesOf<T extends Options>(operation: (options: T) => Promise<unknown>, options: T) {
  const plans: Plan[] = [];
  const onEvent = (event: RunEvent) => event.type === "planned" && plans.push(event.plan);
  await operation({ ...options, onEvent }).catch((error: KubekeelError) => {
    throw new Error(JSON.stringify(error.problems, null, 2), { cause: error });
  });
  return plans;
}

/** Kills the command at the first such event of a step whose ID begins so. */
export async function killAt(options: Options, args: readonly string[], event: string, step: string): Promise<void> {
  const { status, stderr } = await watchCommand(
    options,
    ({ type, id }, child) => type === event && id.startsWith(step) && child.kill("SIGKILL"),
    args,
  );
  expect(status, `${event} ${step}\n${stderr}`).toBeNull();
}

import type { Plan, RunEvent } from "../engine/events.ts";
import { KubekeelError } from "../errors.ts";
import type { ApplyOptions } from "../operations/options.ts";
import type { Confirmation } from "./confirmations.ts";
import type { ClusterFlags } from "./flags.ts";
import { onHosts } from "./options.ts";
import { ask, canAsk } from "./prompts.ts";
import { renderPlan } from "./render/plan.ts";
import { printable } from "./render/printable.ts";
import type { Verb } from "./run.ts";

/** A command that shows a plan, asks, and runs it. */
export function changeVerb<Flags>(
  operation: (options: ApplyOptions, flags: Flags, operands: readonly string[]) => Promise<unknown>,
  confirmation: Confirmation,
): Verb<Flags & ClusterFlags & { readonly yes?: boolean }> {
  return (flags, terminal, operands) =>
    onHosts(flags, terminal, async (options) => {
      const onEvent = (event: RunEvent): void => {
        options.onEvent(event);
        if (terminal.json) terminal.printEvent(event);
        else if (event.type === "planned") terminal.print(renderPlan(event.plan, terminal.stdout));
      };
      const confirm = async (plan: Plan): Promise<boolean> => {
        if (flags.yes) return true;
        if (!canAsk()) throw cannotAsk();
        // Nobody is asked to confirm a plan that went into a file or a program.
        if (terminal.json || !process.stdout.isTTY) terminal.say(renderPlan(plan, terminal.stderr));
        terminal.footer?.clear();
        const printed = printable(plan);
        return confirmation.accepts(await ask(confirmation.question(printed), options.signal), printed);
      };
      await operation({ ...options, onEvent, confirm }, flags, operands);
      return 0;
    });
}

function cannotAsk(): KubekeelError {
  return new KubekeelError({
    code: "declined",
    cause: "the plan has steps, and there is no terminal to confirm them on",
    fix: "pass --yes",
  });
}

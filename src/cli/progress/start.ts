import type { EventListener, RunEvent } from "../../engine/events.ts";
import type { Problem } from "../../errors.ts";
import { printable } from "../render/printable.ts";
import { renderProblems } from "../render/problems.ts";
import { renderSummary } from "../render/summary.ts";
import type { Terminal } from "../terminal.ts";
import { logLine } from "./lines.ts";
import { RunState } from "./state.ts";

export interface Progress {
  readonly onEvent: EventListener;
  close(): void;
}

/** Shows a run's events to people: redrawn on a terminal, as plain lines elsewhere. With `--json`, only warnings. */
export async function startProgress(terminal: Terminal): Promise<Progress> {
  const state = new RunState();
  const live = terminal.live && !terminal.json;
  const stopLive = live ? (await import("./live.ts")).showLive(state, terminal) : undefined;
  const logged = !terminal.json && (!live || terminal.stderr.verbose);

  // Warnings wait for the next thing to be shown, so that those of many hosts can be folded.
  const warnings: Problem[] = [];
  const showWarnings = (): void => terminal.say(renderProblems(warnings.splice(0), "warning", terminal.stderr));

  const onEvent = (unsafeEvent: RunEvent): void => {
    const event = printable(unsafeEvent);
    if (event.type === "warning") warnings.push(event.problem);
    else if (event.type !== "observed") showWarnings();

    const line = logged ? logLine(event, state, terminal.stderr) : undefined;
    if (line !== undefined) terminal.say([line]);
    state.update(event, performance.now());
    if (event.type === "finished" && !terminal.json) terminal.print(renderSummary(event, state, terminal.stdout));
  };
  const close = (): void => {
    stopLive?.();
    showWarnings();
  };
  return { onEvent, close };
}

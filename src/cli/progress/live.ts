import { createLogUpdate } from "log-update";
import { isAsking } from "../prompts.ts";
import type { Terminal } from "../terminal.ts";
import { renderFrame } from "./frame.ts";
import type { RunState } from "./state.ts";

const frameMs = 100;

/** Redraws the run's state at the bottom of the terminal. Returns the way to stop. */
export function showLive(state: RunState, terminal: Terminal): () => void {
  // A hidden cursor would stay hidden after a kill.
  const update = createLogUpdate(process.stderr, { showCursor: true });
  terminal.footer = update;
  const timer = setInterval(() => {
    if (isAsking()) return;
    const lines = renderFrame(state, process.stderr, performance.now(), terminal.stderr);
    if (lines.length > 0) update(lines.join("\n"));
    else update.clear();
  }, frameMs);
  return () => {
    clearInterval(timer);
    update.clear();
    terminal.footer = undefined;
  };
}

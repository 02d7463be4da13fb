import type { RunEvent } from "../../engine/events.ts";
import { count, duration, megabytes } from "../render/text.ts";
import type { View } from "../render/view.ts";
import type { RunState } from "./state.ts";

/** An event as a line of a log, given the state from before it. Events that say nothing new have none. */
export function logLine(event: RunEvent, state: RunState, view: View): string | undefined {
  const position = (ended: number): string =>
    view.dim(`[${String(ended).padStart(String(state.steps).length)}/${state.steps}]`);
  switch (event.type) {
    case "connecting":
      return `Connecting to ${count(event.hosts.length, "host")}`;
    case "observed":
      return view.verbose ? `${event.host}: observed` : undefined;
    case "download":
      if (event.done) return `Fetched ${event.name} (${megabytes(event.bytes)})`;
      return state.downloads.has(event.name) ? undefined : `Fetching ${event.name}`;
    case "step-started":
      return view.verbose ? `${position(state.stepsEnded)} ${event.host}: ${event.summary}: started` : undefined;
    case "step-waiting":
      if (state.hosts.get(event.host)?.running.get(event.id)?.waitingFor === event.waitingFor) return undefined;
      return `${position(state.stepsEnded)} ${event.host}: ${event.summary}: waiting for ${event.waitingFor}`;
    case "step-done":
    case "step-failed": {
      const failure =
        event.type === "step-failed" && event.problem.code === "cancelled" ? "stopped" : view.red("FAILED");
      const outcome = event.type === "step-done" ? view.green("done") : failure;
      return `${position(state.stepsEnded + 1)} ${event.host}: ${event.summary}: ${outcome} (${duration(event.durationMs)})`;
    }
    case "warning":
    case "planned":
    case "finished":
      return undefined;
  }
}

import type { RunSummary } from "../../engine/events.ts";
import type { RunState, Timing } from "../progress/state.ts";
import { count, duration, groupBy, indent, table } from "./text.ts";
import type { View } from "./view.ts";

/** Each service's time runs from its first step's start to its last one's end, so the times overlap. */
export function renderSummary({ done, failed, notRun, durationMs }: RunSummary, state: RunState, view: View): string[] {
  if (done + failed + notRun === 0) return [];
  const services = [...groupBy(state.timings, ({ service }) => service)].map(([service, timings]) => {
    const from = timings.reduce((earliest, { startedAt }) => Math.min(earliest, startedAt), Number.POSITIVE_INFINITY);
    const to = timings.reduce((latest, { endedAt }) => Math.max(latest, endedAt), from);
    const hosts = new Set(timings.map(({ host }) => host)).size;
    return [view.cyan(service), `${count(timings.length, "step")} on ${count(hosts, "host")}`, duration(to - from)];
  });
  const outcome =
    failed + notRun === 0
      ? view.green(`Done: ${count(done, "step")} in ${duration(durationMs)}.`)
      : view.red(`Stopped after ${duration(durationMs)}: ${done} done, ${failed} failed, ${notRun} not run.`);
  return [
    view.bold(outcome),
    ...indent(table(services)),
    ...(view.verbose ? renderCriticalPath(state.timings, view) : []),
  ];
}

/** From the step that ended last, back through the one that each had to wait for longest. */
function renderCriticalPath(timings: readonly Timing[], view: View): string[] {
  const byId = new Map(timings.map((timing) => [timing.id, timing]));
  const latest = (some: readonly Timing[]): Timing | undefined => some.toSorted((a, b) => a.endedAt - b.endedAt).at(-1);
  const path: Timing[] = [];
  for (let step = latest(timings); step; step = latest(step.after.flatMap((id) => byId.get(id) ?? [])))
    path.unshift(step);
  const rows = path.map(({ host, summary, startedAt, endedAt }) => [
    duration(endedAt - startedAt),
    view.cyan(host),
    summary,
  ]);
  return rows.length > 0 ? [view.bold("Critical path:"), ...indent(table(rows))] : [];
}

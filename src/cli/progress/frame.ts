import { count, duration, hostList, megabytes, naturalOrder, widest } from "../render/text.ts";
import type { View } from "../render/view.ts";
import type { HostState, RunState } from "./state.ts";

export interface Window {
  readonly rows: number;
  readonly columns: number;
}

/** A part of a line. It is painted after the line is cut, so that no colour code is cut in two. */
type Span = readonly [text: string, paint?: (text: string) => string];

const spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const barWidth = 12;
const shownDownloads = 3;

/** The live display at one moment. It never needs more room than the window has. */
export function renderFrame(state: RunState, window: Window, now: number, view: View): string[] {
  const spin: Span = [`${spinner[Math.floor(now / 100) % spinner.length]} `, view.cyan];
  const elapsed: Span = [`  ${duration(now - state.phaseStartedAt)}`, view.dim];
  const downloads = [...state.downloads.values()]
    .slice(0, shownDownloads)
    .map(({ name, bytes, totalBytes }): Span[] => [
      ["↓ ", view.cyan],
      [name],
      [`  ${megabytes(bytes)}${totalBytes === undefined ? "" : ` of ${megabytes(totalBytes)}`}`, view.dim],
    ]);

  // The cursor rests on a line of its own below the frame.
  const room = Math.max(1, window.rows - 1);
  const lines = [...downloads];
  if (state.phase === "observing") {
    lines.unshift([spin, ...observing(state, view), elapsed]);
  } else if (state.phase === "running") {
    lines.unshift([spin, [`${state.stepsEnded} of ${count(state.steps, "step")}`, view.bold], elapsed]);
    lines.push(...hostLines([...state.hosts.values()], room - lines.length, window, now, view));
  }
  return lines.slice(0, room).map((spans) => fit(spans, window.columns - 1));
}

function observing({ awaited, hostsToObserve }: RunState, view: View): Span[] {
  if (awaited.size === 0) return [[`Observed ${count(hostsToObserve, "host")}`]];
  const stragglers = awaited.size <= 5 && awaited.size < hostsToObserve ? `, waiting for ${hostList(awaited)}` : "";
  return [[`Observing hosts: ${hostsToObserve - awaited.size} of ${hostsToObserve}`], [stragglers, view.dim]];
}

/** Every host if they fit. If not, those that matter most: the failed, then those whose step has run longest. */
function hostLines(hosts: readonly HostState[], room: number, window: Window, now: number, view: View): Span[][] {
  const urgency = (host: HostState): number => {
    if (host.failed !== undefined) return -1;
    return host.running.values().next().value?.startedAt ?? Number.MAX_VALUE;
  };
  const byUrgency = hosts.toSorted((a, b) => urgency(a) - urgency(b));
  const shown = byUrgency.splice(0, hosts.length <= room ? room : Math.max(0, room - 1));
  const nameWidth = Math.min(widest(shown.map(({ name }) => name)), Math.floor(window.columns / 3));
  const lines = shown.sort((a, b) => naturalOrder(a.name, b.name)).map((host) => hostLine(host, nameWidth, now, view));
  if (byUrgency.length === 0) return lines;

  const busy = byUrgency.filter(({ running }) => running.size > 0).length;
  const done = byUrgency.filter((host) => host.done === host.total).length;
  return [...lines, [[`  and ${count(byUrgency.length, "more host")}: ${busy} at work, ${done} done`, view.dim]]];
}

function hostLine(host: HostState, nameWidth: number, now: number, view: View): Span[] {
  const filled = Math.floor((barWidth * host.done) / Math.max(host.total, host.done, 1));
  return [
    [`  ${shorten(host.name, nameWidth).padEnd(nameWidth)} `],
    ["━".repeat(filled), host.failed === undefined ? view.green : view.red],
    ["─".repeat(barWidth - filled), view.dim],
    [` ${`${host.done}/${host.total}`.padStart(5)}  `, view.dim],
    ...activity(host, now, view),
  ];
}

function activity({ failed, running, done, total }: HostState, now: number, view: View): Span[] {
  if (failed !== undefined) return [[`failed: ${failed}`, view.red]];
  const [longest, ...others] = running.values();
  if (!longest) return done === total ? [["done", view.green]] : [["waiting for its turn", view.dim]];
  const remarks = [
    duration(now - longest.startedAt),
    longest.waitingFor && `waiting for ${longest.waitingFor}`,
    others.length > 0 && `and ${others.length} more`,
  ];
  return [[longest.summary], [`  ${remarks.filter(Boolean).join(", ")}`, view.dim]];
}

function fit(spans: readonly Span[], width: number): string {
  let line = "";
  let left = width;
  for (const [text, paint] of spans) {
    const part = shorten(text, left);
    line += paint ? paint(part) : part;
    left -= part.length;
  }
  return line;
}

function shorten(text: string, width: number): string {
  if (text.length <= width) return text;
  return width < 1 ? "" : `${text.slice(0, width - 1)}…`;
}

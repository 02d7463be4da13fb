import type { Change, Plan, PlanStep } from "../../engine/events.ts";
import { printable } from "./printable.ts";
import { count, groupBy, hostList, indent, naturalOrder, pad, paragraphs, widest, widthOf, wrap } from "./text.ts";
import type { View } from "./view.ts";

export function renderPlan(unsafe: Plan, view: View): string[] {
  // By name, since a saved plan's basis is worked out when it is read.
  const { format, cluster, steps, unreachable, later } = unsafe;
  const plan = printable({ format, cluster, steps, unreachable, later, notes: unsafe.notes });
  const notes = plan.notes.flatMap((note) =>
    wrap(note, view.width - 6).map((line, index) => `${index === 0 ? view.cyan("Note:") : "     "} ${line}`),
  );
  const missed =
    plan.unreachable.length > 0
      ? [`${view.red("Unreachable, and left as they are:")} ${hostList(plan.unreachable)}`]
      : [];
  return paragraphs([
    ...renderPlaces(plan.steps, view),
    renderLater(plan.later, view),
    renderImpact(plan.steps, view),
    notes,
    missed,
    [total(plan, view)],
  ]);
}

function renderPlaces(steps: readonly PlanStep[], view: View): string[][] {
  const serviceWidth = widest(steps.map(({ service }) => service));
  const shared = steps.filter(({ clusterWide }) => clusterWide);
  const own = steps.filter(({ clusterWide }) => !clusterWide);
  const title = view.bold("The cluster") + view.dim(` (from ${hostList(new Set(shared.map(({ host }) => host)))})`);
  const ofCluster = shared.length > 0 ? [title, ...indent(renderServices(shared, serviceWidth, view))] : [];
  return [...renderHosts(own, serviceWidth, view), ofCluster];
}

/** Hosts whose steps read the same share one block. */
function renderHosts(steps: readonly PlanStep[], serviceWidth: number, view: View): string[][] {
  const hosts = [...groupBy(steps, ({ host }) => host)]
    .sort(([a], [b]) => naturalOrder(a, b))
    .map(([host, own]) => ({ host, lines: renderServices(own, serviceWidth, view) }));
  return [...groupBy(hosts, ({ lines }) => lines.join("\n")).values()].map((alike) => {
    const size = alike.length > 3 ? view.dim(` (${count(alike.length, "host")})`) : "";
    return [view.bold(hostList(alike.map(({ host }) => host))) + size, ...indent(alike[0].lines)];
  });
}

function renderServices(steps: readonly PlanStep[], serviceWidth: number, view: View): string[] {
  const room = view.width - serviceWidth - 4;
  return [...groupBy(steps, ({ service }) => service)].flatMap(([service, own]) =>
    own
      .flatMap((step) => renderStep(step, room, view))
      .map((line, index) => `${pad(index === 0 ? view.cyan(service) : "", serviceWidth)}  ${line}`),
  );
}

function renderStep(step: PlanStep, room: number, view: View): string[] {
  const listed = step.changes.filter(({ kind }) => view.verbose || kind !== "create");
  const created = view.verbose ? [] : step.changes.filter(({ kind }) => kind === "create");
  const noun = created.every(({ path }) => path.startsWith("/")) ? "new file" : "new object";
  const title = [step.summary, ...marks(step, view)].join(" ");
  const why = [step.reason, created.length > 0 && count(created.length, noun)].filter(Boolean).join("; ");
  const fits = why === "" || widthOf(title) + why.length + 3 <= room;
  const heading = fits ? [title + view.dim(why && ` (${why})`)] : [title, ...indent(wrap(why, room - 2).map(view.dim))];
  return [...heading, ...indent(listed.flatMap((change) => renderChange(change, view)))];
}

function marks({ impact, outage }: PlanStep, view: View): string[] {
  return [
    ...(impact === "restart" ? [view.yellow("[restart]")] : []),
    ...(impact === "destructive" ? [view.bold(view.red("[DESTRUCTIVE]"))] : []),
    ...(outage ? [view.bold(view.red("[OUTAGE]"))] : []),
  ];
}

function renderChange({ kind, path, note, diff }: Change, view: View): string[] {
  const sign = { create: view.green("+"), update: view.yellow("~"), delete: view.red("-") }[kind];
  const paint = (line: string): string => {
    if (line.startsWith("+")) return view.green(line);
    return line.startsWith("-") ? view.red(line) : view.dim(line);
  };
  const hunks = kind === "update" && diff ? diff.replace(/\n$/, "").split("\n").map(paint) : [];
  return [`${sign} ${path}${note ? view.dim(` (${note})`) : ""}`, ...indent(hunks, 4)];
}

function renderLater(stages: readonly string[], view: View): string[] {
  const lines = stages.flatMap((stage, index) =>
    wrap(stage, view.width - 5).map((line, row) => `${row === 0 ? `${index + 1}.` : "  "} ${line}`),
  );
  return lines.length === 0 ? [] : [view.bold("Then, without asking again:"), ...indent(lines)];
}

/** What the reader must not miss, gathered at the end where the question is asked. */
function renderImpact(steps: readonly PlanStep[], view: View): string[] {
  const section = (title: string, chosen: readonly PlanStep[]): string[] => {
    const services = [...groupBy(chosen, ({ service }) => service)];
    const lines = services.map(([service, own]) =>
      own[0].clusterWide ? `${service}, pod by pod` : `${service} on ${hostList(own.map(({ host }) => host))}`,
    );
    return lines.length === 0 ? [] : [title, ...indent(lines)];
  };
  return [
    ...section(view.yellow("Restarts:"), steps.filter(isRestart)),
    ...renderDestructive(steps.filter(isDestructive), view),
    ...section(view.bold(view.red("Outage, with no peer to stand in:")), steps.filter(isOutage)),
  ];
}

/** In their own words: the host that a removal runs on is often not the one that it removes. */
function renderDestructive(steps: readonly PlanStep[], view: View): string[] {
  const lines = [...groupBy(steps, ({ summary, clusterWide }) => `${clusterWide} ${summary}`).values()].map((alike) =>
    alike[0].clusterWide ? alike[0].summary : `${hostList(alike.map(({ host }) => host))}: ${alike[0].summary}`,
  );
  return lines.length === 0 ? [] : [view.bold(view.red("Destructive:")), ...indent(lines.map(view.red))];
}

function total({ cluster, steps, later }: Plan, view: View): string {
  if (steps.length === 0) return `${view.bold(cluster)}: ${view.green("nothing to do.")}`;
  const restarts = steps.filter(isRestart).length;
  const destructive = steps.filter(isDestructive).length;
  const outages = steps.filter(isOutage).length;
  const parts = [
    `${count(steps.length, "step")} on ${count(new Set(steps.map(({ host }) => host)).size, "host")}`,
    restarts > 0 && count(restarts, "restart"),
    destructive > 0 && view.red(`${destructive} destructive`),
    outages > 0 && count(outages, "outage"),
    later.length > 0 && `then ${count(later.length, "more stage")}`,
  ];
  return view.bold(`${cluster}: ${parts.filter(Boolean).join(", ")}.`);
}

const isRestart = ({ impact }: PlanStep): boolean => impact === "restart";
const isDestructive = ({ impact }: PlanStep): boolean => impact === "destructive";
const isOutage = ({ outage }: PlanStep): boolean => outage;

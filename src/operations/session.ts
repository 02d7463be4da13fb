import { resolve } from "node:path";
import { Fleet } from "../cluster/fleet.ts";
import { mask } from "../cluster/mask.ts";
import { operator } from "../cluster/operator.ts";
import type { EventListener, Plan, RunSummary } from "../engine/events.ts";
import { KubekeelError, problemsOf } from "../errors.ts";
import { loadInventory } from "../inventory/load.ts";
import { type ClusterSource, readCluster } from "../spec/read.ts";
import type { ChangeOptions, PlanOptions } from "./options.ts";

const defaultForks = 50;

/** Reads the inventory, lends the work a fleet, and closes it. No event or error leaves here with a secret in it. */
export async function withFleet<T>(options: PlanOptions, work: (fleet: Fleet) => Promise<T>): Promise<T> {
  const { env, signal, onEvent, prune, cacheDir, cwd = ".", forks = defaultForks } = options;
  let source: ClusterSource | undefined;
  let fleet: Fleet | undefined;
  const masked = <V>(value: V): V => mask(value, source?.secrets() ?? []);
  try {
    if (!Number.isInteger(forks) || forks < 1) {
      throw new KubekeelError({ code: "usage", cause: `forks is ${forks}`, fix: "give a whole number from 1 up" });
    }
    source = readCluster(await loadInventory(options), options);
    const emit = warningOnce((event) => onEvent?.(masked(event)));
    const mirror =
      options.mirror === undefined || options.mirror.includes("://") ? options.mirror : resolve(cwd, options.mirror);
    fleet = new Fleet({
      source,
      chosen: chooseHosts(source, options.limit),
      prune,
      mirror,
      cacheDir,
      forks,
      emit,
      env,
      signal,
    });
    return await work(fleet);
  } catch (error) {
    const wasCancelled = signal?.aborted && error === signal.reason;
    throw new KubekeelError(...masked(problemsOf(wasCancelled ? new DOMException("", "AbortError") : error)));
  } finally {
    await fleet?.close();
  }
}

/** Each stage of a command observes the hosts anew, and finds the same things to warn of. */
function warningOnce(emit: EventListener): EventListener {
  const given = new Set<string>();
  return (event) => {
    const warning = event.type === "warning" ? JSON.stringify(event.problem) : undefined;
    if (warning === undefined || !given.has(warning)) emit(event);
    if (warning !== undefined) given.add(warning);
  };
}

function chooseHosts(source: ClusterSource, limit: string | undefined): ReadonlySet<string> {
  const all = source.hosts.map(({ name }) => name);
  const matching = new Set(limit === undefined ? all : source.match(limit));
  const chosen = all.filter((name) => matching.has(name));
  if (chosen.length > 0) return new Set(chosen);
  throw new KubekeelError({
    code: "usage",
    cause: `--limit ${limit} matches no host of the cluster`,
    fix: "see `kubekeel config` for its hosts",
  });
}

export function refuseLimit({ chosen, source }: Fleet, command: string): void {
  if (chosen.size === source.hosts.length) return;
  throw new KubekeelError({ code: "usage", cause: `${command} acts on the whole cluster`, fix: "leave out --limit" });
}

export function lockHolder(command: string): string {
  const { user, machine } = operator();
  return `${user} on ${machine} (${command}, process ${process.pid})`;
}

/** Shows the plan and, if it has steps and is confirmed, runs it. */
export async function confirmAndRun(
  fleet: Fleet,
  plan: Plan,
  { confirm }: ChangeOptions,
  run: () => Promise<RunSummary>,
): Promise<RunSummary> {
  fleet.emit({ type: "planned", plan });
  if (plan.steps.length > 0 && confirm && !(await confirm(plan))) {
    throw new KubekeelError({
      code: "declined",
      cause: "the plan was not confirmed, and nothing was changed",
      fix: "run the command again to confirm it",
    });
  }
  fleet.signal.throwIfAborted();
  return run();
}

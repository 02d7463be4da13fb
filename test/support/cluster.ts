import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import {
  type ApplyOptions,
  apply,
  KubekeelError,
  type Plan,
  type Problem,
  plan,
  type RunEvent,
  type StatusReport,
  status,
} from "../../src/index.ts";
import type { Variables } from "../../src/inventory/types.ts";
import type { CommandResult, TestLab } from "./lab.ts";

export type Options = ApplyOptions & { readonly inventory: string; readonly mirror?: string };

export const members = ["node1", "node2", "node3"];

/** For `expect.poll`, on a machine that may be very busy. */
export const patience = { timeout: 120_000, interval: 250 };

/** A new inventory, whose members elect a leader sooner than by default. */
export async function inventoryOf(
  lab: TestLab,
  groups: Readonly<Record<string, readonly string[]>>,
  variables: Variables = {},
): Promise<Options> {
  const timings = { etcd_heartbeat_interval: 100, etcd_election_timeout: 1500 };
  const inventory = await lab.writeInventory(groups, { ...timings, ...variables });
  return { inventory, mirror: lab.mirror, cacheDir: join(lab.scratch, "cache"), env: process.env };
}

export function changed(options: Options, variables: Variables): Options {
  return { ...options, extraVars: [variables] };
}

export async function refusal(call: Promise<unknown>): Promise<readonly Problem[]> {
  const outcome = await call.catch((error: unknown) => error);
  if (outcome instanceof KubekeelError) return outcome.problems;
  throw new Error(`expected a refusal, and got ${JSON.stringify(outcome)}`);
}

/** Applies, and tells what was planned and what happened. */
export async function applied(options: Options): Promise<{ steps: Plan["steps"]; events: readonly RunEvent[] }> {
  const events: RunEvent[] = [];
  const onEvent = (event: RunEvent): void => {
    events.push(event);
    options.onEvent?.(event);
  };
  await apply({ ...options, onEvent }).catch((error: KubekeelError) => {
    throw new Error(JSON.stringify(error.problems, null, 2), { cause: error });
  });
  return { steps: events.flatMap((event) => (event.type === "planned" ? event.plan.steps : [])), events };
}

export async function healthy(options: Options): Promise<StatusReport> {
  let report = await status(options);
  const deadline = Date.now() + patience.timeout;
  while (!report.healthy && Date.now() < deadline) report = await status(options);
  expect(report.problems).toEqual([]);
  return report;
}

/** Healthy, and with nothing left to do. */
export async function converged(options: Options): Promise<StatusReport> {
  const report = await healthy(options);
  expect((await plan(options)).steps).toEqual([]);
  return report;
}

export async function onEach(lab: TestLab, hosts: readonly string[], script: string): Promise<string[]> {
  return Promise.all(hosts.map((host) => lab.exec(host, script)));
}

export function etcdctl(lab: TestLab, host: string, args: string, unit = "etcd"): Promise<string> {
  return lab.exec(host, `set -a; . /etc/${unit}.env; etcdctl --dial-timeout=30s --command-timeout=30s ${args}`);
}

/** The process IDs of each host's members. */
export function processIds(lab: TestLab, hosts: readonly string[] = members): Promise<string[]> {
  return onEach(lab, hosts, "systemctl show --value -p MainPID etcd etcd-events | xargs");
}

/** What each host's running member was started with, whatever its files say now. */
export function runningWith(lab: TestLab, variable: string, hosts: readonly string[] = members): Promise<string[]> {
  const environment = "/proc/$(systemctl show --value -p MainPID etcd)/environ";
  return onEach(lab, hosts, `tr '\\0' '\\n' <${environment} | sed -n 's/^${variable}=//p'`);
}

/** `host:path` of every file that kubekeel might write, but for etcd's data and the history. Any write gives a file a new value. */
export async function fileStamps(lab: TestLab, hosts: readonly string[]): Promise<Record<string, string>> {
  const script = `find /etc /usr/local /opt /srv /var/backups /var/lib/kubekeel /run/kubekeel -name member -prune \
    -o -path /var/lib/kubekeel/history -prune \
    -o ! -type d -printf '%p\\t%i %m %C@\\n' 2>/dev/null || true`;
  const listings = await onEach(lab, hosts, script);
  return Object.fromEntries(
    listings.flatMap((listing, index) => listing.split("\n").map((line) => `${hosts[index]}:${line}`.split("\t"))),
  );
}

export function touched(before: Record<string, string>, after: Record<string, string>): string[] {
  return Object.keys({ ...before, ...after })
    .filter((file) => before[file] !== after[file])
    .sort();
}

/** Drops or rejects what arrives at the host's port, and resolves to a function that lets it in again. */
export async function closePort(
  lab: TestLab,
  host: string,
  port: number,
  verdict: "drop" | "reject",
): Promise<() => Promise<string>> {
  const rules = `table inet test {\nchain input {\ntype filter hook input priority 0\ntcp dport ${port} ${verdict}\n}\n}\n`;
  await lab.exec(host, "nft -f -", rules);
  return () => lab.exec(host, "nft delete table inet test");
}

export const builtCommand = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

const installing = ["adopt", "apply", "restore", "recover"];

function startCommand(args: readonly string[], options: Options): ChildProcess {
  const flags = [
    ...["-i", options.inventory],
    ...(options.extraVars ?? []).flatMap((variables) => ["-e", JSON.stringify(variables)]),
    ...(options.vaultIds ?? []).flatMap((id) => ["--vault-id", id]),
    ...(installing.includes(args[0]) && options.mirror ? ["--mirror", options.mirror] : []),
  ];
  const env = { ...process.env, XDG_CACHE_HOME: options.cacheDir };
  // In a process group of its own, as a shell would start it.
  return spawn(process.execPath, [builtCommand, ...args, ...flags], { env, detached: true, stdio: "pipe" });
}

export async function kubekeel(args: readonly string[], options: Options): Promise<CommandResult> {
  const child = startCommand(args, options);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { status: code, stdout, stderr };
}

/** Runs the command, by default `apply`, and lets `onEvent` signal it. The status is null if a signal ended it. */
export async function watchCommand(
  options: Options,
  onEvent: (event: RunEvent, child: ChildProcess) => void,
  args: readonly string[] = ["apply"],
): Promise<{ status: number | null; events: readonly RunEvent[]; stderr: string }> {
  const child = startCommand([...args, "--yes", "--json"], options);
  const events: RunEvent[] = [];
  createInterface({ input: child.stdout }).on("line", (line) => {
    const event = JSON.parse(line);
    events.push(event);
    onEvent(event, child);
  });
  const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, "close")]);
  return { status: code, events, stderr };
}

// What k3s does in one process is done here by children, which end with this one.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

/** Such as `v1.33.4+k3s1`. The launcher passes it first. */
export const release = process.argv[2] ?? "";

const { NOTIFY_SOCKET, ...environment } = process.env;
const children = new Map<ChildProcess, NodeJS.Signals>();
let isStopping = false;

export function log(level: "info" | "warning" | "error" | "fatal", message: string): void {
  console.error(`time="${new Date().toISOString()}" level=${level} msg=${JSON.stringify(message)}`);
}

export function fatal(message: string): never {
  log("fatal", message);
  process.exit(1);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For `catch`: says what failed before why, as k3s's errors do. */
export function failing(what: string): (error: unknown) => never {
  return (error) => {
    throw new Error(`${what}: ${messageOf(error)}`);
  };
}

export function programPath(name: string): string {
  return join(dirname(process.execPath), name);
}

interface Launch {
  readonly flags: Readonly<Record<string, string | number | boolean>>;
  /** The user's own, as `name=value`. */
  readonly extra?: readonly string[];
  readonly stopSignal: NodeJS.Signals;
  /** By default, a child that ends by itself is fatal. */
  readonly onExit?: (lastLines: string) => void;
}

/** Resolves to a function that stops the program. */
export function launch(program: string, { flags, extra = [], stopSignal, onExit }: Launch): () => Promise<void> {
  const own = Object.entries(flags).map(([name, value]) => `${name}=${value}`);
  const args = [...own, ...extra].map((flag) => `--${flag.replace(/^-+/, "")}`);
  const child = spawn("setpriv", ["--pdeathsig=KILL", programPath(program), ...args], {
    env: { ...environment, GOGC: "400" },
    stdio: ["ignore", "inherit", "pipe"],
  });
  children.set(child, stopSignal);
  let lastLines = "";
  createInterface({ input: child.stderr }).on("line", (line) => {
    console.error(line);
    lastLines = `${lastLines}\n${line}`.slice(-20_000);
  });
  child.on("close", (status) => {
    if (!children.delete(child)) return;
    if (onExit) onExit(lastLines);
    else fatal(`${program} exited: status ${status}`);
  });
  return () => stop(child);
}

async function stop(child: ChildProcess): Promise<void> {
  const signal = children.get(child);
  if (children.delete(child) && child.kill(signal)) await once(child, "close");
}

export function stopOnSignal(): void {
  process.on("SIGTERM", async () => {
    isStopping = true;
    await Promise.race([Promise.all([...children.keys()].map(stop)), sleep(5_000)]);
    process.exit(0);
  });
}

/** Run by root, `systemd-notify` speaks in its parent's name, which `Type=notify` requires. */
export function notifyReady(): void {
  if (NOTIFY_SOCKET) execFileSync("systemd-notify", ["--ready"]);
}

/** Tries for ever, and logs each new reason to wait. */
export async function until<T>(waiting: string, attempt: () => Promise<T>, intervalMs = 100): Promise<T> {
  let reason = "";
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (messageOf(error) !== reason && !isStopping) log("info", `${waiting}: ${messageOf(error)}`);
      reason = messageOf(error);
      await sleep(intervalMs);
    }
  }
}

/** Runs the task now and then again, for as long as the process lives. */
export function repeat(failure: string, intervalMs: number, task: () => Promise<unknown>): void {
  until(failure, task, intervalMs).then(() => setTimeout(repeat, intervalMs, failure, intervalMs, task));
}

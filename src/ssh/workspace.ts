import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { KubekeelError } from "../errors.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Child {
  readonly process: ChildProcessWithoutNullStreams;
  readonly exited: Promise<void>;
  /** Ends the process and whatever it started, such as a ProxyCommand. */
  end(): Promise<void>;
}

/** Is told of each process group as it comes and goes, and clears up when its input ends, as it does on SIGKILL too. */
const janitorScript = `
for group in $(awk '$1 == "+" { live[$2] } $1 == "-" { delete live[$2] } END { for (id in live) print id }'); do
  kill -s TERM -- "-$group"
done
rm -rf -- "$1"`;

/** A private directory and a set of child processes, none of which outlives this process. */
export class Workspace {
  readonly #env: Environment;
  readonly #directory = makeDirectory();
  readonly #janitor = spawn("/bin/sh", ["-c", janitorScript, "kubekeel-janitor", this.#directory], {
    detached: true,
    env: { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" },
    stdio: ["pipe", "ignore", "ignore"],
  });
  readonly #janitorGone = once(this.#janitor, "exit").catch(ignore);
  readonly #children = new Set<Child>();
  readonly #files = new Map<string, string>();
  readonly #mostChildren: number;
  readonly #queued: (() => void)[] = [];
  #paths = 0;
  #closed = false;

  constructor(env: Environment, mostChildren: number) {
    this.#mostChildren = mostChildren;
    // Without the agent's socket and PATH, ssh would be of little use to a caller who passed no environment.
    this.#env = Object.keys(env).length > 0 ? env : process.env;
    this.#janitor.stdin.on("error", ignore);
  }

  /** Idle processes should make room. */
  get isCrowded(): boolean {
    return this.#children.size > this.#mostChildren * 0.8;
  }

  newPath(): string {
    this.#paths += 1;
    return join(this.#directory, String(this.#paths));
  }

  /** A file with this content, written once. */
  file(content: string, mode = 0o600): string {
    const known = this.#files.get(content);
    if (known) return known;
    const path = this.newPath();
    writeFileSync(path, content, { mode });
    this.#files.set(content, path);
    return path;
  }

  /** Past the most that there may be, it waits for one to end. */
  async start(command: string, args: readonly string[], extraEnv: Environment = {}): Promise<Child> {
    while (!this.#closed && this.#children.size >= this.#mostChildren) {
      await new Promise<void>((resume) => this.#queued.push(resume));
    }
    if (this.#closed) throw new DOMException("the connector is closed", "AbortError");
    // In a session of its own, a child gets no Ctrl-C from the terminal and cannot prompt there.
    const started = spawn(command, args, { detached: true, env: { ...this.#env, ...extraEnv } });
    const { pid } = started;
    if (pid === undefined) throw (await once(started, "error"))[0];

    this.#janitor.stdin.write(`+ ${pid}\n`);
    for (const stream of started.stdio) stream?.on("error", ignore);
    const exited = once(started, "exit").then(() => {
      this.#janitor.stdin.write(`- ${pid}\n`);
      this.#children.delete(child);
      // Its pipes close a moment after it.
      if (this.#queued.length > 0) setImmediate(() => this.#queued.shift()?.());
    });
    const end = async (): Promise<void> => {
      if (this.#children.has(child)) signalGroup(pid);
      for (const stream of started.stdio) stream?.destroy();
      await exited;
    };
    const child: Child = { process: started, exited, end };
    this.#children.add(child);
    return child;
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const resume of this.#queued.splice(0)) resume();
    await Promise.all([...this.#children].map((child) => child.end()));
    this.#janitor.stdin.end();
    await this.#janitorGone;
  }
}

function makeDirectory(): string {
  // A socket's path holds 104 bytes, of which ssh needs 17 for itself. ssh also expands `%`, `$` and spaces in it.
  const parent = /^\/[\w./-]{0,60}$/.test(tmpdir()) ? tmpdir() : "/tmp";
  try {
    return mkdtempSync(join(parent, "kubekeel-"));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new KubekeelError({
      code: code === "ENOSPC" ? "disk-full" : "usage",
      cause: `no directory for SSH's sockets can be made in ${parent} (${code})`,
      fix: "set TMPDIR to a directory that you can write to",
    });
  }
}

function signalGroup(pid: number): void {
  try {
    process.kill(-pid, "SIGTERM");
  } catch {
    // It is gone already, or it is root's after a local sudo: then the end of its input ends it.
  }
}

function ignore(): void {}

import { once } from "node:events";
import type { Duplex } from "node:stream";
import { KubekeelError } from "../errors.ts";
import { unlessAborted, within } from "./interrupt.ts";
import type { ShellPool } from "./pool.ts";
import { sh } from "./quote.ts";
import { relayScript, stopFunction } from "./remote.ts";
import { toSession } from "./session.ts";
import type { Connection, OpenOptions, RunOptions, RunResult, Session, TunnelOptions } from "./types.ts";

export class PooledConnection implements Connection {
  readonly host: string;
  readonly #pool: ShellPool;

  constructor(host: string, pool: ShellPool) {
    this.host = host;
    this.#pool = pool;
  }

  run(script: string, options: RunOptions = {}): Promise<RunResult> {
    return within(this.host, options, async (signal) => {
      this.#check(script);
      const shell = await this.#pool.borrow(signal);
      const result = shell.run(script, signal).finally(() => this.#pool.giveBack(shell));
      return unlessAborted(result, signal);
    });
  }

  open(script: string, options: OpenOptions = {}): Promise<Session> {
    return within(this.host, { signal: options.signal }, (starting) => this.#open(script, starting, options));
  }

  /** The time limit is for connecting; the signal holds for as long as the tunnel does. */
  tunnel(address: string, port: number, options: TunnelOptions = {}): Promise<Duplex> {
    const path = `/dev/tcp/${address}/${port}`;
    const trial = options.dialSeconds ? sh`timeout ${options.dialSeconds} bash -c ': <>"$0"' ${path}\n` : "";
    const script = trial + sh`exec 3<>${path}` + relayScript;
    return within(this.host, options, async (starting) => {
      const { stream, ended } = await this.#open(script, starting, { signal: options.signal });
      try {
        // The relay's first byte says that it has connected.
        await unlessAborted(once(stream, "readable"), starting);
        if (stream.read(1) === null) throw this.#refusedError(address, port, (await ended).stderr);
      } catch (error) {
        stream.destroy();
        throw error;
      }
      stream.allowHalfOpen = false;
      return stream;
    });
  }

  prepare(sessions: number): void {
    this.#pool.prepare(sessions);
  }

  close(): Promise<void> {
    return this.#pool.close();
  }

  async #open(script: string, starting: AbortSignal, { signal, onStderr }: OpenOptions): Promise<Session> {
    this.#check(script);
    const shell = await this.#pool.take(starting);
    const stopGroup = (group: number): Promise<unknown> => this.run(`${stopFunction}\n${sh`stop ${group}`}`);
    return toSession(shell.open(script, onStderr), { host: this.host, signal, stopGroup });
  }

  /** bash would drop the character, and wait for one more. */
  #check(script: string): void {
    if (!script.includes("\0")) return;
    throw new KubekeelError({
      code: "setting-invalid",
      host: this.host,
      cause: "a value for this host holds a NUL character, which no command can take",
      fix: "remove it from the inventory",
    });
  }

  #refusedError(address: string, port: number, stderr: string): KubekeelError {
    const reason = stderr.split("\n")[0]?.split(": ").at(-1)?.toLowerCase();
    return new KubekeelError({
      code: "peer-unreachable",
      host: this.host,
      cause: `no connection to port ${port} of ${address}: ${reason || "it failed"}`,
      fix: "check that the service runs, and that no firewall is in the way",
    });
  }
}

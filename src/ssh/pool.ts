import { setMaxListeners } from "node:events";
import type { Shell } from "./shell.ts";

/** sshd's default MaxSessions. Where the limit is lower, ssh makes a connection of its own for each session past it. */
const mostShells = 10;
/** With hundreds of hosts, shells that are kept for nothing would be thousands of processes. */
const idleMs = 15_000;

interface Waiter {
  readonly forGood: boolean;
  resolve(shell: Shell): void;
  reject(error: unknown): void;
}

/**
 * A host's shells. The first is the connection's own and is only ever lent, so scripts
 * always get their turn, however many shells have been taken for good.
 */
export class ShellPool {
  readonly #first: Shell;
  readonly #startShell: (signal: AbortSignal) => Promise<Shell>;
  readonly #closing = new AbortController();
  readonly #live = new Set<Shell>();
  readonly #isCrowded: () => boolean;
  /** Each with the timer that ends it. */
  readonly #idle = new Map<Shell, NodeJS.Timeout | undefined>();
  readonly #waiters = new Set<Waiter>();
  #starting = 0;

  constructor(first: Shell, startShell: (signal: AbortSignal) => Promise<Shell>, isCrowded: () => boolean) {
    this.#isCrowded = isCrowded;
    this.#first = first;
    this.#startShell = startShell;
    setMaxListeners(0, this.#closing.signal);
    this.#add(first);
    // No silent reconnection: a lock that ended with the connection must not seem to be held.
    void first.client.exited.then(() => this.close());
  }

  borrow(signal: AbortSignal): Promise<Shell> {
    return this.#wait(false, signal);
  }

  /** The shell's place is free again when its process has ended. */
  take(signal: AbortSignal): Promise<Shell> {
    return this.#wait(true, signal);
  }

  prepare(shells: number): void {
    const room = this.#isCrowded() ? 0 : mostShells - this.#live.size - this.#starting;
    for (let count = Math.min(shells, room); count > 0; count--) void this.#grow();
  }

  giveBack(shell: Shell): void {
    if (this.#live.has(shell)) this.#rest(shell);
    this.#dispatch();
  }

  async close(): Promise<void> {
    if (!this.#closing.signal.aborted) this.#closing.abort(this.#first.lostError());
    this.#dispatch();
    await Promise.all([...this.#live].map((shell) => shell.client.end()));
  }

  #wait(forGood: boolean, signal: AbortSignal): Promise<Shell> {
    return new Promise((resolve, reject) => {
      const waiter = { forGood, resolve, reject };
      this.#waiters.add(waiter);
      signal.addEventListener("abort", () => this.#refuse(waiter, signal.reason), { once: true });
      this.#dispatch();
    });
  }

  #refuse(waiter: Waiter, error: unknown): void {
    this.#waiters.delete(waiter);
    waiter.reject(error);
  }

  #dispatch(): void {
    const { aborted, reason } = this.#closing.signal;
    for (const waiter of this.#waiters) {
      const shell = [...this.#idle.keys()].find((idle) => !waiter.forGood || idle !== this.#first);
      if (aborted) {
        this.#refuse(waiter, reason);
      } else if (shell) {
        this.#rouse(shell);
        this.#waiters.delete(waiter);
        waiter.resolve(shell);
      }
    }
    while (this.#starting < this.#waiters.size && this.#live.size + this.#starting < mostShells) void this.#grow();
  }

  async #grow(): Promise<void> {
    this.#starting += 1;
    try {
      const shell = await this.#startShell(this.#closing.signal);
      this.#add(shell);
      if (this.#closing.signal.aborted) void shell.client.end();
    } catch (error) {
      const [longestWaiting] = this.#waiters;
      if (longestWaiting) this.#refuse(longestWaiting, error);
    }
    this.#starting -= 1;
    this.#dispatch();
  }

  #rest(shell: Shell): void {
    const retire = (): void => {
      this.#idle.delete(shell);
      void shell.client.end();
    };
    this.#idle.set(
      shell,
      shell === this.#first ? undefined : setTimeout(retire, this.#isCrowded() ? 0 : idleMs).unref(),
    );
  }

  #rouse(shell: Shell): void {
    clearTimeout(this.#idle.get(shell));
    this.#idle.delete(shell);
  }

  #add(shell: Shell): void {
    this.#live.add(shell);
    this.#rest(shell);
    void shell.client.exited.then(() => {
      this.#live.delete(shell);
      this.#rouse(shell);
      if (shell !== this.#first) this.#dispatch();
    });
  }
}

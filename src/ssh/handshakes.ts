import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { KubekeelError } from "../errors.ts";
import type { Diagnosis } from "./diagnose.ts";
import { unlessAborted } from "./interrupt.ts";

const mostAtOnce = 32;
const fruitlessTries = 5;

class DroppedError extends KubekeelError {}

export function handshakeError({ problem, dropped }: Diagnosis): KubekeelError {
  return dropped ? new DroppedError(problem) : new KubekeelError(problem);
}

/**
 * Paces new connections. A jump host in the user's own configuration cannot be seen from here, but past its
 * MaxStartups it drops connections. So each drop halves the number of handshakes at once, and each success adds one.
 */
export class Handshakes {
  readonly #limit = pLimit(mostAtOnce);
  #successes = 0;

  /** Tries again after a drop, for as long as others get through and a few times more. */
  async attempt<T>(handshake: () => Promise<T>, signal: AbortSignal): Promise<T> {
    for (let fruitless = 1; ; fruitless += 1) {
      const successesBefore = this.#successes;
      try {
        return await unlessAborted(this.#limit(this.#once<T>, handshake, signal), signal);
      } catch (error) {
        if (!(error instanceof DroppedError) || fruitless > fruitlessTries) throw error;
      }
      await unlessAborted(sleep(50 * 2 ** fruitless * (0.5 + Math.random())), signal);
      if (this.#successes > successesBefore) fruitless = 0;
    }
  }

  readonly #once = async <T>(handshake: () => Promise<T>, signal: AbortSignal): Promise<T> => {
    signal.throwIfAborted();
    try {
      const result = await handshake();
      this.#successes += 1;
      this.#limit.concurrency = Math.min(mostAtOnce, this.#limit.concurrency + 1);
      return result;
    } catch (error) {
      if (error instanceof DroppedError) this.#limit.concurrency = Math.ceil(this.#limit.concurrency / 2);
      throw error;
    }
  };
}

import { randomBytes } from "node:crypto";
import type { Readable, Writable } from "node:stream";
import { KubekeelError } from "../errors.ts";
import type { Client } from "./client.ts";
import { lastLines } from "./diagnose.ts";
import type { Frame, Frames } from "./frames.ts";
import { unlessAborted } from "./interrupt.ts";
import { serverScript } from "./remote.ts";
import type { RunResult } from "./types.ts";

/** A script that has taken a shell's place. */
export interface OpenScript {
  readonly input: Writable;
  readonly output: Readable;
  /** The script's process group on the host. */
  readonly group: Promise<number>;
  readonly ended: Promise<Omit<RunResult, "stdout">>;
}

/** How much of an open script's standard error is kept. A session may last for hours. */
const keptCharacters = 64 * 1024;

/** A root shell on a host, which runs one script at a time. `remote.ts` has its other half. */
export class Shell {
  readonly client: Client;
  readonly #host: string;
  readonly #stdout: Frames;
  readonly #stderr: Frames;
  readonly #marker = randomBytes(16).toString("hex");

  constructor(host: string, client: Client, stdout: Frames, stderr: Frames) {
    this.client = client;
    this.#host = host;
    this.#stdout = stdout;
    this.#stderr = stderr;
    client.process.stdin.write(serverScript(this.#marker));
  }

  /** Settles when the shell is free again, which after an abort is once the host has ended the script. */
  async run(script: string, signal: AbortSignal): Promise<RunResult> {
    signal.throwIfAborted();
    this.#request("run", script);
    const stdout = this.#next(this.#stdout);
    const stderr = this.#next(this.#stderr);
    try {
      const [out, err] = await unlessAborted(Promise.all([stdout, stderr]), signal);
      return { status: Number(out.word), stdout: out.text, stderr: err.text };
    } catch (error) {
      if (signal.aborted) {
        this.#request("stop", "");
        await Promise.all([this.#skipToStopped(this.#stdout, stdout), this.#skipToStopped(this.#stderr, stderr)]);
      }
      throw error;
    }
  }

  /** Uses the shell up. */
  open(script: string, onStderr?: (text: string) => void): OpenScript {
    this.#request("open", script);
    const group = this.#next(this.#stderr).then(({ word }) => Number(word));
    const ended = group.then(async () => {
      let stderr = "";
      for (;;) {
        const { text, word } = await this.#next(this.#stderr);
        if (text !== "") onStderr?.(text);
        stderr = (stderr + text).slice(-keptCharacters);
        if (word !== "alive") return { status: Number(word), stderr };
      }
    });
    return { input: this.client.process.stdin, output: this.#stdout.detach(), group, ended };
  }

  lostError(): KubekeelError {
    return new KubekeelError({
      code: "connection-lost",
      host: this.#host,
      cause: "the connection to the host ended",
      fix: "check the host and the network, then run the same command again",
      details: lastLines(this.client.log()),
    });
  }

  #request(verb: "run" | "stop" | "open", script: string): void {
    // Never empty: what `read -N 0` does differs between versions of bash.
    this.client.process.stdin.write(`${verb} ${Buffer.byteLength(script) + 1}\n${script}\n`);
  }

  async #next(frames: Frames): Promise<Frame> {
    const frame = await frames.next(this.#marker);
    if (frame.word !== undefined) return frame;
    await this.client.end();
    throw this.lostError();
  }

  async #skipToStopped(frames: Frames, pending: Promise<Frame>): Promise<void> {
    let frame = await pending;
    while (frame.word !== "stopped") frame = await this.#next(frames);
  }
}

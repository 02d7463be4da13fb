import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { KubekeelError } from "../errors.ts";

interface Question {
  readonly text: string;
  readonly echo: boolean;
  readonly signal?: AbortSignal;
}

let pipedLines: AsyncIterator<string> | undefined;
let asking = false;

/** While a question is open, nothing may be drawn over it. */
export function isAsking(): boolean {
  return asking;
}

export function canAsk(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

/** The end of input is an empty answer. */
export async function ask(text: string, signal: AbortSignal): Promise<string> {
  return (await askTerminal({ text, echo: true, signal }))?.trim() ?? "";
}

/** Without a terminal, each password is a line of standard input. */
export async function askPassword(what: string): Promise<string> {
  const answer = process.stdin.isTTY ? await askTerminal({ text: `${what}: `, echo: false }) : await nextPipedLine();
  if (answer !== undefined) return answer;
  throw new KubekeelError({
    code: "usage",
    cause: `standard input ended before the ${what} was given`,
    fix: "run the command in a terminal, or pipe in one line for each password",
  });
}

async function nextPipedLine(): Promise<string | undefined> {
  pipedLines ??= createInterface({ input: process.stdin, crlfDelay: Number.POSITIVE_INFINITY })[Symbol.asyncIterator]();
  return (await pipedLines.next()).value;
}

function askTerminal({ text, echo, signal }: Question): Promise<string | undefined> {
  signal?.throwIfAborted();
  const output = echo ? process.stderr : new Writable({ write: (_chunk, _encoding, done) => done() });
  // Made before the prompt is shown: it turns the terminal's own echo off.
  const reader = createInterface({ input: process.stdin, output, terminal: true, historySize: 0, signal });
  if (!echo) process.stderr.write(text);
  asking = true;

  return new Promise((resolve, reject) => {
    let answer: string | undefined;
    let interrupted = false;
    reader.on("SIGINT", () => {
      interrupted = true;
      reader.close();
    });
    reader.on("close", () => {
      asking = false;
      if (!echo || answer === undefined) process.stderr.write("\n");
      if (interrupted || signal?.aborted) reject(new DOMException("the question was interrupted", "AbortError"));
      else resolve(answer);
    });
    reader.question(text, (line) => {
      answer = line;
      reader.close();
    });
  });
}

import type { OutputFlags } from "./flags.ts";
import { toJson } from "./render/printable.ts";
import { type View, viewOf } from "./render/view.ts";

/** Lines at the bottom of standard error that are redrawn in place. */
export interface Footer {
  clear(): void;
}

/** The command's two outputs: results go to standard output, everything else to standard error. */
export class Terminal {
  readonly json: boolean;
  readonly stdout: View;
  readonly stderr: View;
  /** Whether standard error can be redrawn. */
  readonly live = process.stderr.isTTY && process.env.TERM !== "dumb" && process.stderr.columns > 0;
  footer: Footer | undefined;

  constructor({ json = false, verbose = false }: OutputFlags) {
    this.json = json;
    this.stdout = viewOf({ colour: wantsColour(process.stdout), width: process.stdout.columns, verbose });
    this.stderr = viewOf({ colour: wantsColour(process.stderr), width: process.stderr.columns, verbose });
  }

  print(lines: readonly string[]): void {
    this.#write(process.stdout, lines);
  }

  printJson(value: unknown): void {
    this.print([toJson(value, 2)]);
  }

  printEvent(event: object): void {
    this.print([toJson(event)]);
  }

  /** A result, as JSON or for people. */
  printResult<T>(result: T, render: (result: T, view: View) => readonly string[]): void {
    if (this.json) this.printJson(result);
    else this.print(render(result, this.stdout));
  }

  say(lines: readonly string[]): void {
    this.#write(process.stderr, lines);
  }

  #write(stream: NodeJS.WriteStream, lines: readonly string[]): void {
    if (lines.length === 0) return;
    this.footer?.clear();
    stream.write(`${lines.join("\n")}\n`);
  }
}

function wantsColour(stream: NodeJS.WriteStream): boolean {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  if (NO_COLOR) return false;
  if (FORCE_COLOR) return FORCE_COLOR !== "0";
  return stream.isTTY && TERM !== "dumb";
}

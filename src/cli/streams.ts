let outputLost = false;

/** A reader that goes away, as `head` does, must not end a run halfway. Output lost in any other way fails it. */
export function guardOutput(): void {
  process.stderr.on("error", () => {});
  process.stdout.on("error", ({ code }: NodeJS.ErrnoException) => {
    if (code === "EPIPE" || outputLost) return;
    outputLost = true;
    process.stderr.write(`error [file-unusable]: standard output cannot be written (${code})\n`);
  });
}

/** `process.exit` alone would cut off what a slow pipe has not taken yet. */
export async function exitWhenFlushed(status: number): Promise<never> {
  for (const stream of [process.stdout, process.stderr]) {
    await new Promise((resolve) => stream.write("", () => setImmediate(resolve)));
  }
  process.exit(outputLost ? 1 : status);
}

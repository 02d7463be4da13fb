import { Duplex } from "node:stream";
import { onInterrupt } from "./interrupt.ts";
import type { OpenScript } from "./shell.ts";
import type { Session } from "./types.ts";

interface SessionOptions {
  readonly host: string;
  readonly signal?: AbortSignal;
  /** Ends a process group on the host. */
  readonly stopGroup: (group: number) => Promise<unknown>;
}

/** Makes one stream of an open script's input and output. Destroying it ends the script. */
export function toSession(script: OpenScript, { host, signal, stopGroup }: SessionOptions): Session {
  const { input, output } = script;
  let running = true;

  const stream = new Duplex({
    writableHighWaterMark: 1 << 20,
    read: () => output.resume(),
    // Input that the script no longer reads is dropped: its status says more than EPIPE would.
    write: (chunk, _encoding, done) => input.write(chunk, () => done()),
    final: (done) => {
      input.end();
      done();
    },
    destroy: (error, done) => {
      output.resume();
      // The script is ended before its input is, so that it cannot take a part for the whole.
      const stopped = running ? script.group.then(stopGroup) : Promise.resolve();
      void stopped.catch(ignore).then(() => input.destroy());
      done(error);
    },
  });
  // `ended` carries the same error, so a caller need not listen to both.
  stream.on("error", ignore);

  output.on("data", (chunk: Buffer) => {
    if (!stream.destroyed && !stream.push(chunk)) output.pause();
  });
  const outputEnded = new Promise((resolve) => output.once("end", () => resolve(true)).once("close", resolve));

  const ended: Session["ended"] = new Promise((resolve, reject) => {
    const fail = (error: Error): void => {
      reject(error);
      stream.destroy(error);
    };
    const unwatch = onInterrupt(host, { signal }, fail);
    const finish = async (): Promise<void> => {
      const result = await script.ended.finally(() => {
        running = false;
        unwatch();
      });
      resolve(result);
      // Only a script that was seen to end has a whole output.
      if ((await outputEnded) === true) stream.push(null);
      else stream.destroy();
    };
    finish().catch(fail);
  });
  ended.catch(ignore);
  return { stream, ended };
}

function ignore(): void {}

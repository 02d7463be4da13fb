import { setMaxListeners } from "node:events";
import type { Terminal } from "./terminal.ts";

/** npx and sudo pass on a Ctrl-C that the terminal has delivered already, so it arrives twice. */
const echoMs = 250;

/** A signal that the first Ctrl-C, SIGTERM or hang-up aborts. The second ends the process at once. */
export function stopSignal(terminal: Terminal): AbortSignal {
  const controller = new AbortController();
  // Every running step listens, and Node would print a warning about the eleventh.
  setMaxListeners(0, controller.signal);
  let firstAt = 0;
  const stop = (): void => {
    if (!controller.signal.aborted) {
      firstAt = performance.now();
      terminal.say([terminal.stderr.yellow("Stopping. Press Ctrl-C again to quit at once.")]);
      controller.abort();
    } else if (performance.now() - firstAt > echoMs) {
      terminal.say(["Quit. Run the same command again to finish."]);
      process.exit(1);
    }
  };
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, stop);
  return controller.signal;
}

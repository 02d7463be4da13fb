// Stands in for k3s, on a real etcd and a real kube-apiserver: `node k3s.cjs RELEASE COMMAND [FLAG]...`.
// docs/k3s-tests.md says what it keeps of k3s's contract, and what it lacks.

import { runAgent } from "./agent.ts";
import { runCommand } from "./commands.ts";
import { agentFlags, serverFlags } from "./flags.ts";
import { describeMachine } from "./machine.ts";
import { fatal, log, messageOf, release, stopOnSignal } from "./process.ts";
import { runServer } from "./server.ts";
import { readSettings } from "./settings.ts";

async function main([command, ...args]: readonly string[]): Promise<void> {
  if (command !== "server" && command !== "agent") return runCommand([command ?? "", ...args]);
  const [flags, run] = command === "server" ? [serverFlags, runServer] : [agentFlags, runAgent];
  const settings = readSettings(flags, args, process.env);
  for (const key of settings.skipped) log("warning", `Unknown flag --${key} found in config.yaml, skipping`);
  log("info", `Starting k3s ${command === "agent" ? "agent " : ""}${release} (stand-in)`);
  stopOnSignal();
  return run(await describeMachine(settings));
}

main(process.argv.slice(3)).catch((error) => fatal(messageOf(error)));

// Stands in for k3s, on a real etcd and a real kube-apiserver: `node k3s.cjs RELEASE COMMAND [FLAG]...`.
// docs/development.md says what it keeps of k3s's contract, and what it lacks.
import { runAgent } from "./agent.ts";
import { agentFlags, type Flags, serverFlags, snapshotFlags } from "./flags.ts";
import { describeMachine } from "./machine.ts";
import { fatal, log, messageOf, release, stopOnSignal } from "./process.ts";
import { runServer } from "./server.ts";
import { readSettings, type Settings } from "./settings.ts";
import { saveSnapshot } from "./snapshot.ts";

function settingsFor(flags: Flags, args: readonly string[]): Settings {
  const settings = readSettings(flags, args, process.env);
  for (const key of settings.skipped) log("warning", `Unknown flag --${key} found in config.yaml, skipping`);
  return settings;
}

async function main([command, ...args]: readonly string[]): Promise<void> {
  if (command === "etcd-snapshot" && args[0] === "save") return saveSnapshot(settingsFor(snapshotFlags, args.slice(1)));
  if (command !== "server" && command !== "agent") throw new Error(`the stand-in has no command '${command}'`);
  const [flags, run] = command === "server" ? [serverFlags, runServer] : [agentFlags, runAgent];
  const settings = settingsFor(flags, args);
  log("info", `Starting k3s ${command === "agent" ? "agent " : ""}${release} (stand-in)`);
  stopOnSignal();
  return run(await describeMachine(settings));
}

main(process.argv.slice(3)).catch((error) => fatal(messageOf(error)));

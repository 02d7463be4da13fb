import { type Command, Option } from "commander";
import { addClusterFlags, yes } from "./flags.ts";
import type { ActionOf } from "./program.ts";

const stopAfter = (): Option =>
  new Option("--stop-after <phase>", "pause there, to update outside clients").choices(["trust", "reissue"]);

/** Each takes all there are, unless some are named. */
function verbOf(group: Command, name: string, description: string, names: string): Command {
  const command = group.command(name).description(description).argument("[names...]", `${names} (default: all)`);
  return addClusterFlags(command, "Inventory", "Connection");
}

export function addCertsCommands(certs: Command, actionOf: ActionOf): void {
  verbOf(certs, "list", "show every certificate and when it expires", "which certificates").action(
    actionOf(async () => (await import("./commands/certs-list.ts")).certsListVerb),
  );
  verbOf(certs, "renew", "issue certificates anew, and restart what cannot reload them", "which certificates")
    .option(...yes)
    .action(actionOf(async () => (await import("./commands/certs-renew.ts")).certsRenewVerb));
  verbOf(certs, "rotate-ca", "replace CAs while the cluster serves", "which CAs")
    .addOption(stopAfter())
    .option("--drop-old", "for k3s: stop trusting the old CAs, after which pods must restart")
    .option(...yes)
    .action(actionOf(async () => (await import("./commands/certs-rotate-ca.ts")).certsRotateCaVerb));
}

export function addTokensCommands(tokens: Command, actionOf: ActionOf): void {
  verbOf(tokens, "list", "show the tokens and keys, without their values", "which tokens and keys").action(
    actionOf(async () => (await import("./commands/tokens-list.ts")).tokensListVerb),
  );
  verbOf(tokens, "rotate", "replace tokens and keys while the cluster serves", "which tokens and keys")
    .addOption(stopAfter())
    .option(...yes)
    .action(actionOf(async () => (await import("./commands/tokens-rotate.ts")).tokensRotateVerb));
}

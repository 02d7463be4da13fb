import type { Command } from "commander";
import { addClusterFlags } from "./flags.ts";
import type { ActionOf } from "./program.ts";

/** Each takes all there are, unless some are named. */
export function verbOf(group: Command, name: string, description: string, names: string): Command {
  const command = group.command(name).description(description).argument("[names...]", `${names} (default: all)`);
  return addClusterFlags(command, "Inventory", "Connection");
}

export function addCertsCommands(_certs: Command, _actionOf: ActionOf): void {}

export function addTokensCommands(_tokens: Command, _actionOf: ActionOf): void {}

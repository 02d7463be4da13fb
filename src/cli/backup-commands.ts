import type { Command } from "commander";
import type { ActionOf } from "./program.ts";

export function addBackupCommands(_backup: Command, _actionOf: ActionOf): void {}

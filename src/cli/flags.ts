import type { EventEmitter } from "node:events";
import { type Command, InvalidArgumentError, Option } from "commander";

export interface OutputFlags {
  readonly json?: boolean;
  readonly verbose?: boolean;
}

export interface InventoryFlags extends OutputFlags {
  readonly inventory?: readonly string[];
  readonly extraVars?: readonly string[];
  readonly limit?: string;
  readonly vaultId?: readonly string[];
  readonly vaultPasswordFile?: readonly string[];
  readonly askVaultPass?: boolean;
}

export interface ClusterFlags extends InventoryFlags {
  readonly user?: string;
  readonly privateKey?: string;
  readonly askPass?: boolean;
  readonly become?: boolean;
  readonly askBecomePass?: boolean;
  readonly sshCommonArgs?: string;
  readonly forks?: number;
  readonly mirror?: string;
}

export const yes = ["-y, --yes", "do not ask; needed without a terminal"] as const;

export const repeatable = (flags: string, description: string): Option =>
  new Option(flags, description).argParser((value, earlier: readonly string[] = []) => [...earlier, value]);

export const countFrom =
  (least: number) =>
  (text: string): number => {
    if (/^\d{1,6}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
  };

const inventoryFlags = (): Option[] => [
  repeatable("-i, --inventory <source>", "a file, directory, script or host list; repeatable"),
  repeatable("-e, --extra-vars <vars>", "key=value, JSON, YAML or @file; repeatable"),
  new Option("-l, --limit <pattern>", "only the hosts that match"),
  repeatable("--vault-id <id>", "[label@]file, script or prompt; repeatable"),
  repeatable("--vault-password-file <file>", "a file or script with a vault password"),
  new Option("-J, --ask-vault-pass", "ask for the vault password"),
];

const connectionFlags = (): Option[] => [
  new Option("-u, --user <name>", "log in as this user"),
  new Option("--private-key <file>", "log in with this key"),
  new Option("-k, --ask-pass", "ask for the SSH password"),
  new Option("-b, --become", "use sudo, whatever the inventory says"),
  new Option("-K, --ask-become-pass", "ask for the sudo password"),
  new Option("--ssh-common-args <args>", "more arguments for ssh"),
  new Option("-f, --forks <count>", "hosts to work on at once (default: 50)").argParser(countFrom(1)),
];

const downloadFlags = (): Option[] => [new Option("--mirror <dir|url|bundle>", "take files and images from here")];

/** Ansible's other spellings. */
const synonyms = {
  "--inventory-file <source>": "inventory",
  "--vault-pass-file <file>": "vault-password-file",
  "--ask-vault-password": "ask-vault-pass",
  "--key-file <file>": "private-key",
};

const groups = { Inventory: inventoryFlags, Connection: connectionFlags, Download: downloadFlags };

/**
 * Every command on an inventory accepts all these flags, so that one set of arguments serves them all.
 * Its help shows only the groups that it has a use for.
 */
export function addClusterFlags(command: Command, ...shown: readonly (keyof typeof groups)[]): Command {
  // commander is an EventEmitter, though its types declare only `on`.
  const events = command as Command & EventEmitter;
  command.option("--json", "print JSON, errors too").option("-v, --verbose", "show more");
  for (const [name, flags] of Object.entries(groups)) {
    const hidden = !shown.some((group) => group === name);
    for (const flag of flags()) command.addOption(flag.helpGroup(`${name} options:`).hideHelp(hidden));
  }
  for (const [flags, meaning] of Object.entries(synonyms)) {
    const synonym = new Option(flags).hideHelp();
    command.addOption(synonym).on(`option:${synonym.name()}`, (value) => events.emit(`option:${meaning}`, value));
  }
  return command;
}

import { resolve } from "node:path";
import { KubekeelError, type Problem } from "../errors.ts";
import { type Config, readConfig } from "./config.ts";
import { Documents } from "./documents.ts";
import { readExtraVars } from "./extra-vars.ts";
import { LoadedInventory } from "./inventory.ts";
import { Precedence } from "./precedence.ts";
import { readSources } from "./sources.ts";
import { statIfPresent } from "./text.ts";
import type { Inventory, InventoryOptions } from "./types.ts";
import { isPrompt, openVault } from "./vault.ts";

const systemInventory = "/etc/ansible/hosts";

/** Reads an inventory as Ansible does. No template is rendered and no `!vault` value decrypted until it is needed. */
export async function loadInventory(options: InventoryOptions): Promise<Inventory> {
  const around = { cwd: resolve(options.cwd ?? "."), env: options.env ?? {} };
  const warnings: Problem[] = [];
  const config = readConfig(around, warnings);
  const sources = sourcesOf(options, config);
  const vaultIds = vaultIdsOf(options, config);
  const vault = await openVault(vaultIds, options.askVaultPassword, around);
  const documents = new Documents(around.cwd, vault, config.duplicateKeys, warnings);
  const reader = { around, config, documents, warnings, vaultIds: vaultIds.filter((id) => !isPrompt(id)) };

  const extraVars = readExtraVars(options.extraVars ?? [], reader);
  const { graph, directories } = await readSources(sources, reader);
  const precedence = new Precedence(directories, extraVars, reader);
  return new LoadedInventory(graph, { ...reader, precedence, vault, secrets: new Set() });
}

function sourcesOf({ inventory = [] }: InventoryOptions, config: Config): readonly string[] {
  const given = [inventory].flat().filter(Boolean);
  if (given.length > 0) return given;
  if (config.inventory.length > 0) return config.inventory;
  if (statIfPresent(systemInventory)) return [systemInventory];
  throw new KubekeelError({
    code: "inventory-not-found",
    cause: "no inventory was given",
    fix: "name one with -i, or with `inventory` in ansible.cfg",
  });
}

function vaultIdsOf({ vaultIds = [], askVaultPassword }: InventoryOptions, config: Config): readonly string[] {
  const ids = [...config.vaultIds, ...vaultIds];
  if (config.vaultPasswordFile) ids.push(config.vaultPasswordFile);
  return ids.length === 0 && config.askVaultPassword && askVaultPassword ? ["prompt"] : ids;
}

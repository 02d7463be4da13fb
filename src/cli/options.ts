import type { InventoryOptions } from "../inventory/types.ts";
import type { ApplyOptions } from "../operations/options.ts";
import type { ClusterFlags, InventoryFlags } from "./flags.ts";
import { startProgress } from "./progress/start.ts";
import { askPassword } from "./prompts.ts";
import { printable } from "./render/printable.ts";
import { stopSignal } from "./signals.ts";
import type { Terminal } from "./terminal.ts";

export function inventoryOptions(flags: InventoryFlags): InventoryOptions & { readonly limit?: string } {
  return {
    inventory: flags.inventory,
    extraVars: flags.extraVars,
    limit: flags.limit,
    vaultIds: [...(flags.vaultId ?? []), ...(flags.vaultPasswordFile ?? []), ...(flags.askVaultPass ? ["prompt"] : [])],
    askVaultPassword: (label) =>
      askPassword(label === "default" ? "Vault password" : `Vault password (${printable(label)})`),
    env: process.env,
  };
}

export type HostOptions = ApplyOptions & Required<Pick<ApplyOptions, "onEvent" | "signal">>;

/** Runs an operation that reaches the hosts: asks for passwords first, shows progress, and stops on Ctrl-C. */
export async function onHosts<T>(
  flags: ClusterFlags,
  terminal: Terminal,
  operation: (options: HostOptions) => Promise<T>,
): Promise<T> {
  const { user, become, privateKey, sshCommonArgs, forks, mirror } = flags;
  const passwords = await askPasswords(flags);
  const progress = await startProgress(terminal);
  try {
    return await operation({
      ...inventoryOptions(flags),
      ...{ user, become, privateKey, sshCommonArgs, forks, mirror },
      ...passwords,
      onEvent: progress.onEvent,
      signal: stopSignal(terminal),
    });
  } finally {
    progress.close();
  }
}

async function askPasswords(flags: ClusterFlags): Promise<Pick<ApplyOptions, "password" | "becomePassword">> {
  const password = flags.askPass ? await askPassword("SSH password") : undefined;
  if (!flags.askBecomePass) return { password };
  const becomePassword = await askPassword(password ? "sudo password (default: the SSH password)" : "sudo password");
  return { password, becomePassword: becomePassword || password };
}

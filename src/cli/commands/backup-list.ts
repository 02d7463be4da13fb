import { backupList } from "../../operations/backup-list.ts";
import type { InventoryFlags } from "../flags.ts";
import { inventoryOptions } from "../options.ts";
import { renderBackups } from "../render/backups.ts";
import type { Verb } from "../run.ts";

export const backupListVerb: Verb<InventoryFlags & { readonly from?: string }> = async (flags, terminal) => {
  terminal.printResult({ backups: await backupList({ ...inventoryOptions(flags), from: flags.from }) }, renderBackups);
  return 0;
};

import type { Command } from "commander";
import { addClusterFlags, countFrom, repeatable } from "./flags.ts";
import type { ActionOf } from "./program.ts";

export function addBackupCommands(backup: Command, actionOf: ActionOf): void {
  addClusterFlags(
    backup.command("create").description("save the data and the keys in one archive"),
    "Inventory",
    "Connection",
  )
    .option("--to <dir|s3://…>", "where to put it (default: kubekeel_backup_to)")
    .addOption(repeatable("--recipient <age1…>", "encrypt it for this key; repeatable"))
    .addOption(repeatable("--recipients-file <file>", "encrypt it for the keys in this file; repeatable"))
    .option("--unencrypted", "do not encrypt it; S3 needs this or a recipient")
    .option("--keep <count>", "then remove all but so many of this cluster's backups there", countFrom(1))
    .action(actionOf(async () => (await import("./commands/backup-create.ts")).backupCreateVerb));
  addClusterFlags(backup.command("list").description("list the backups in a place, the newest first"), "Inventory")
    .option("--from <dir|s3://…>", "the place (default: kubekeel_backup_to)")
    .action(actionOf(async () => (await import("./commands/backup-list.ts")).backupListVerb));
  const verify = backup.command("verify").description("check a backup, and restore it into a scratch etcd");
  addClusterFlags(verify, "Inventory", "Connection", "Download")
    .option("--from <backup|place>", "a file, an object, or a place for its newest (default: kubekeel_backup_to)")
    .addOption(repeatable("--identity <file>", "a file with age's secret keys; repeatable"))
    .action(actionOf(async () => (await import("./commands/backup-verify.ts")).backupVerifyVerb));
}

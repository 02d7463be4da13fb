import { describeSpan } from "../../errors.ts";
import type { ListedBackup } from "../../operations/backup-list.ts";
import { printable } from "./printable.ts";
import { megabytes, table } from "./text.ts";
import type { View } from "./view.ts";

export function renderBackups(
  { backups }: { backups: readonly ListedBackup[] },
  view: View,
  now = new Date(),
): string[] {
  if (backups.length === 0) return ["There is no backup there."];
  return table(
    printable(backups).map(({ created, size, encrypted, location }) => [
      `${describeSpan((now.getTime() - Date.parse(created)) / 1000)} ago`,
      megabytes(size),
      encrypted ? "encrypted" : view.yellow("unencrypted"),
      location,
    ]),
  );
}

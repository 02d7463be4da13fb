import { sh } from "../ssh/quote.ts";
import type { Connection } from "../ssh/types.ts";
import { changing } from "./files.ts";
import { ledgerPath, marksDir, replacedDir } from "./record.ts";
import { mustRun } from "./script.ts";

/** Deletes files that kubekeel wrote, in order, puts back those that they replaced, and strikes them from the ledger. */
export async function releaseFiles(connection: Connection, paths: readonly string[]): Promise<void> {
  const script = sh`
paths=(${paths}) ledger=${ledgerPath} replaced=${replacedDir}
exec 7<${marksDir}; flock 7
for path in "\${paths[@]}"; do
  rm -f -- "$path"
  [[ ! -e $replaced$path && ! -L $replaced$path ]] || cp -aT -- "$replaced$path" "$path"
done
{ grep -vxFf <(printf '%s\\n' "\${paths[@]}") "$ledger" || (($? == 1)); } >"$ledger.new"
sync -- "$ledger.new"
mv -fT -- "$ledger.new" "$ledger"
for path in "\${paths[@]}"; do rm -f -- "$replaced$path"; done
[[ "\${paths[*]}" != *.service* ]] || systemctl daemon-reload
`;
  await mustRun(connection, "remove its files", changing + script);
}

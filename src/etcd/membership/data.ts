import { changing, markPath } from "../../host/files.ts";
import { type MemberLayout, marks } from "../../host/record.ts";
import { mustRun } from "../../host/script.ts";
import { sh } from "../../ssh/quote.ts";
import type { Connection } from "../../ssh/types.ts";
import { bootstrapFile } from "../layout.ts";

/**
 * Stops the member for good, and renames its store. That stays inside the data directory, which is often a disk of its
 * own, so it is atomic and needs no space.
 */
export async function setDataAside(connection: Connection, layout: MemberLayout): Promise<void> {
  const script = sh`
unit=${layout.unit}
rm -f ${bootstrapFile(layout)}
if [[ $(systemctl show -p LoadState --value "$unit") != not-found ]]; then
  systemctl disable --quiet "$unit"
  systemctl stop "$unit"
  systemctl reset-failed "$unit" 2>/dev/null || true
fi
# The two differ until a move of the data has been finished.
for data in ${layout.dataDir} $(cat ${markPath(marks.store(layout.unit))} 2>/dev/null); do
  set_aside "$data/member" removed
done
`;
  await mustRun(connection, `set the data of ${layout.unit} aside`, changing + script);
}

import { changing } from "../../host/files.ts";
import type { MemberLayout } from "../../host/record.ts";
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
unit=${layout.unit} data=${layout.dataDir}
rm -f ${bootstrapFile(layout)}
if [[ $(systemctl show -p LoadState --value "$unit") != not-found ]]; then
  systemctl disable --quiet "$unit"
  systemctl stop "$unit"
  systemctl reset-failed "$unit" 2>/dev/null || true
fi
[[ -e $data/member ]] || exit 0
mv -T -- "$data/member" "$data/member.removed-$(date -u +%Y%m%dT%H%M%S.%3NZ)"
sync -- "$data"
`;
  await mustRun(connection, `set the data of ${layout.unit} aside`, changing + script);
}

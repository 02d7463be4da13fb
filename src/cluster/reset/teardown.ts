import { stopTimerScript } from "../../backup/timer/actions.ts";
import { bootstrapFile } from "../../etcd/layout.ts";
import { markPath } from "../../host/files.ts";
import { ledgerPath, type MemberLayout, marks, recordDir, recordPath, replacedDir } from "../../host/record.ts";
import { mustRun } from "../../host/script.ts";
import { hostsLineScript } from "../../host/system.ts";
import { teardownFunctions } from "../../host/teardown.ts";
import { removeK3s } from "../../k3s/actions/teardown.ts";
import { paths } from "../../kubernetes/layout.ts";
import { nodeScript } from "../../kubernetes/teardown.ts";
import { sh } from "../../ssh/quote.ts";
import type { Connection } from "../../ssh/types.ts";
import { stopVipScript } from "../virtual-ip/actions.ts";
import type { ResetAction } from "./plan.ts";

export async function tearDown(connection: Connection, action: ResetAction): Promise<void> {
  if (action.type === "remove-k3s") await removeK3s(connection, action);
  else await mustRun(connection, "reset it", teardownFunctions + scriptOf(action));
}

function scriptOf(action: Exclude<ResetAction, { type: "remove-k3s" }>): string {
  switch (action.type) {
    case "remove-member":
      return memberScript(action.member);
    case "remove-node":
      return nodeScript(action.node);
    case "remove-files":
      return stopTimerScript + stopVipScript + hostsLineScript() + containerdScript + filesScript;
  }
}

/** One rename takes the data away, so a kill never leaves half a store that etcd might start on. */
function memberScript(member: MemberLayout): string {
  return sh`
own ${member.unit} || exit 0
halt ${member.unit}
# The two differ until a move of the data has been finished.
for data in ${member.dataDir} $(cat ${markPath(marks.store(member.unit))} 2>/dev/null); do
  empty "$data/.member.kubekeel"
  empty "$data/member.reset"
  [[ ! -d $data/member ]] || mv -T -- "$data/member" "$data/member.reset"
  empty "$data/member.reset"
  rmdir -- "$data" 2>/dev/null || true
done
rm -f ${bootstrapFile(member)}
`;
}

/** One that was there for etcd, if only before a migration, is in no record: its configuration says where its state is. */
const containerdScript = sh`
if own containerd && grep -qs '^# Written by kubekeel' ${paths.containerdConfig}; then
  remove_containerd $(sed -nE '/^\\[/q; s/^(root|state) = "(.*)"$/\\2/p' ${paths.containerdConfig})
fi
`;

/** The record goes last, so that an interrupted reset can be run again. */
const filesScript = sh`
ledger=${ledgerPath} replaced=${replacedDir}
if [[ -e $ledger ]]; then
  while IFS= read -r path; do
    [[ $path != */ ]] || continue
    rm -f -- "$path" "\${path%/*}/.\${path##*/}.kubekeel"
    [[ ! -e $replaced$path && ! -L $replaced$path ]] || cp -aT -- "$replaced$path" "$path"
  done <$ledger
  sort -r $ledger | while IFS= read -r path; do [[ $path != */ ]] || rmdir -- "$path" 2>/dev/null || true; done
  rm -- $ledger
fi
[[ ! -d /run/systemd/system ]] || systemctl daemon-reload
find ${recordDir} -xdev -mindepth 1 ! -path ${recordPath} -delete
rm -r ${recordDir}
`;

import type { Handlers } from "../../engine/action.ts";
import { changing } from "../../host/files.ts";
import { ctr } from "../../host/images.ts";
import type { NodeLayout } from "../../host/record.ts";
import { releaseFiles } from "../../host/release.ts";
import { mustRun } from "../../host/script.ts";
import { teardownFunctions } from "../../host/teardown.ts";
import { sh } from "../../ssh/quote.ts";
import { componentNames, manifestPath } from "../layout.ts";
import type { Route } from "../network/bridge.ts";
import { nodeScript } from "../teardown.ts";
import { containerListing, type PodsOnNode } from "./static-pods.ts";

export type OnHost = Pick<PodsOnNode, "node" | "binDir">;

/** What is done on hosts when a node leaves, or leaves the control plane. */
export type RetirementAction =
  | { readonly type: "remove-node"; readonly node: NodeLayout }
  | ({ readonly type: "stop-control-plane" } & Stopping)
  | { readonly type: "change-routes"; readonly add: readonly Route[]; readonly drop: readonly string[] }
  | { readonly type: "release-files"; readonly paths: readonly string[] };

interface Stopping extends OnHost {
  /** Default: as long as the kubelet would give them. */
  readonly graceSeconds?: number;
}

/**
 * On SIGTERM the API server warns its balancers and leaves the `kubernetes` Service. The signal is not left to the
 * kubelet: one that had only just started has been seen to keep the pods of deleted manifests running.
 */
function stopScript({ node, binDir, graceSeconds = 30 }: Stopping): string {
  return `${changing}${containerListing}
tasks() { ${ctr(binDir)} tasks "$@" 2>/dev/null || true; }
${sh`
node=${node} own=() was_active=
for pod in ${componentNames}; do containers "$pod"; own+=("\${ids[@]}"); done
stop() {
  local id listed left=1
  for id in "\${own[@]}"; do tasks kill --signal "$1" "$id"; done
  SECONDS=0
  while [[ $left && $SECONDS -lt $2 ]]; do
    sleep 0.2
    listed=$(tasks ls) left=
    for id in "\${own[@]}"; do ! grep -q "^$id .*RUNNING" <<<"$listed" || left=$id; done
  done
  [[ ! $left ]]
}
if systemctl is-active --quiet kubelet; then was_active=1; systemctl stop kubelet; fi
rm -f -- ${componentNames.map(manifestPath)}
stop SIGTERM ${graceSeconds} || stop SIGKILL 10 || { echo 'its containers do not stop' >&2; exit 1; }
[[ ! $was_active ]] || systemctl start kubelet
`}`;
}

export const retirementHandlers: Handlers<RetirementAction> = {
  "remove-node": ({ node }, { connection }) =>
    mustRun(connection, "remove its node", teardownFunctions + nodeScript(node)),
  "stop-control-plane": (action, { connection }) => mustRun(connection, "stop its control plane", stopScript(action)),
  "change-routes"({ add, drop }, { connection }) {
    const lines = [
      ...add.map(({ subnet, via }) => sh`ip route replace ${subnet} via ${via}`),
      ...drop.map((subnet) => sh`ip route flush exact ${subnet}`),
    ];
    return mustRun(connection, "change its routes", lines.join("\n"));
  },
  "release-files": ({ paths }, { connection }) => releaseFiles(connection, paths),
};

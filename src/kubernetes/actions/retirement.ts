import type { Handlers } from "../../engine/action.ts";
import { changing } from "../../host/files.ts";
import type { NodeLayout } from "../../host/record.ts";
import { releaseFiles } from "../../host/release.ts";
import { mustRun } from "../../host/script.ts";
import { teardownFunctions } from "../../host/teardown.ts";
import { sh } from "../../ssh/quote.ts";
import { componentNames, manifestPath } from "../layout.ts";
import type { Route } from "../network/bridge.ts";
import { nodeScript } from "../teardown.ts";

/** What is done on hosts when a node leaves, or leaves the control plane. */
export type RetirementAction =
  | { readonly type: "remove-node"; readonly node: NodeLayout }
  | { readonly type: "stop-control-plane" }
  | { readonly type: "change-routes"; readonly add: readonly Route[]; readonly drop: readonly string[] }
  | { readonly type: "release-files"; readonly paths: readonly string[] };

/** The kubelet kills a pod that has not stopped after 30 s. */
const stopSeconds = 45;

/** By itself the API server first warns its balancers and leaves the `kubernetes` Service. A dead kubelet stops nothing. */
const stopScript = sh`
rm -f -- ${componentNames.map(manifestPath)}
runs() { grep -qsx kube-apiserver /proc/[0-9]*/comm; }
SECONDS=0
while runs && systemctl is-active --quiet kubelet && [[ $SECONDS -lt ${stopSeconds} ]]; do sleep 0.2; done
`;

export const retirementHandlers: Handlers<RetirementAction> = {
  "remove-node": ({ node }, { connection }) =>
    mustRun(connection, "remove its node", teardownFunctions + nodeScript(node)),
  "stop-control-plane": (_, { connection }) => mustRun(connection, "stop its control plane", changing + stopScript),
  "change-routes"({ add, drop }, { connection }) {
    const lines = [
      ...add.map(({ subnet, via }) => sh`ip route replace ${subnet} via ${via}`),
      ...drop.map((subnet) => sh`ip route flush exact ${subnet}`),
    ];
    return mustRun(connection, "change its routes", lines.join("\n"));
  },
  "release-files": ({ paths }, { connection }) => releaseFiles(connection, paths),
};

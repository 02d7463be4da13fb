import { idsOf, stepId } from "../../engine/step.ts";
import { environmentFile } from "../../host/unit-file.ts";
import { isAdopted } from "../../k3s/inherit/rewrite.ts";
import type { K3sNode } from "../../k3s/node.ts";
import type { K3sReview } from "../../k3s/review.ts";
import { toYaml } from "../../kubernetes/documents.ts";
import type { RevivalStep } from "./actions.ts";

/** A server whose data is out of the way joins the others by the ordinary plan. */
export function planClearing(server: K3sNode, aside: readonly string[], reason: string): RevivalStep {
  const { host, unit } = server;
  return {
    id: stepId("set-aside-k3s", host),
    host,
    service: unit,
    summary: `move the data of ${unit} aside`,
    reason,
    impact: "destructive",
    changes: aside.map((path) => ({ path, kind: "update", note: "moved aside, and kept" })),
    actions: [{ type: "clear-k3s", unit, aside }],
  };
}

export function memberFiles({ paths }: K3sNode): readonly string[] {
  return [`${paths.etcdDir}/member`, paths.memberName, paths.tombstone];
}

/** k3s's own `--cluster-reset`, with the tokens that the server has issued. */
export function resetting(
  server: K3sNode,
  { restores, hasAgentToken }: { readonly restores: boolean; readonly hasAgentToken: boolean },
): RevivalStep["actions"][number] {
  const { layout, installDir, config, paths } = server;
  // Another tool's file may name a `server`, and is not meant for a shell.
  const environment = isAdopted(server) ? environmentFile(server.environment) : undefined;
  const tokens = {
    "token-file": paths.issuedToken,
    ...(hasAgentToken && { "agent-token-file": paths.issuedAgentToken }),
  };
  return {
    type: "reset-k3s",
    k3s: layout,
    installDir,
    config: toYaml({ ...config, ...tokens }),
    environment,
    restores,
  };
}

export function planK3sRebuild({ holders, tokens }: K3sReview, chosen: string): readonly RevivalStep[] {
  const asides = holders
    .filter(({ host }) => host !== chosen)
    .map((server) => planClearing(server, memberFiles(server), "it joins anew"));
  const rebuilds = holders
    .filter(({ host }) => host === chosen)
    .map(
      (server): RevivalStep => ({
        id: stepId("rebuild-k3s", chosen),
        host: chosen,
        service: server.unit,
        summary: "have k3s make this server the only member of its etcd",
        reason: "the cluster has lost its quorum",
        impact: "destructive",
        after: idsOf(asides),
        changes: [{ path: `${server.paths.etcdDir}/member`, kind: "update", note: "a copy is kept beside it" }],
        actions: [
          { type: "keep-store-copy", dataDir: server.paths.etcdDir },
          resetting(server, { restores: false, hasAgentToken: tokens.agent !== undefined }),
        ],
      }),
    );
  return [...asides, ...rebuilds];
}

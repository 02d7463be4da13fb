import type { ActionContext } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { waitUntil } from "../../engine/wait.ts";
import { unitFailure } from "../../host/units.ts";
import { KubernetesApi } from "../client.ts";
import { kubeletVersionOf, type NodeObject, nodesPath, whyNotReady } from "../objects.ts";

export interface UpgradedNode {
  readonly api: readonly Endpoint[];
  readonly node: string;
  readonly version: string;
  /** A node that was not Ready before is not held to that now. */
  readonly wasReady: boolean;
}

/** A status with the new version is the new kubelet's own word, and no leftover of the old one's. */
export async function awaitUpgradedNode(
  { api: servers, node, version, wasReady }: UpgradedNode,
  context: ActionContext,
): Promise<void> {
  const api = new KubernetesApi(context.channels, servers);
  const check = async (): Promise<string | undefined> => {
    const found = await api.get<NodeObject>(`${nodesPath}/${node}`);
    if (kubeletVersionOf(found) !== version) return `its Node to show kubelet ${version}`;
    const fault = wasReady ? whyNotReady(found) : undefined;
    return fault && `its Node to be Ready (${fault})`;
  };
  const failure = (missing: string): ReturnType<typeof unitFailure> =>
    unitFailure(context.connection, "kubelet", `gave up waiting for ${missing}`);
  await waitUntil({ seconds: 300, check, failure }, context);
}

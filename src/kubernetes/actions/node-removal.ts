import type { ActionContext, Handlers } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError } from "../../errors.ts";
import { KubernetesApi } from "../client.ts";
import { isSilent, type NodeObject, nodesPath } from "../objects.ts";
import { controllerOf, listPods, podPath } from "../pods.ts";
import { type Drain, drainHandlers } from "./drain.ts";

interface OnNode {
  readonly api: readonly Endpoint[];
  readonly node: string;
}

/** These talk only to the API, so they serve every distribution. */
export type NodeRemovalAction =
  | ({ readonly type: "drain-unreached" } & Drain)
  | ({ readonly type: "reclaim-node"; readonly address: string } & OnNode)
  | ({ readonly type: "delete-node" | "renew-host-pods" } & OnNode);

export const nodeRemovalHandlers: Handlers<NodeRemovalAction> = {
  // A host that SSH does not reach may still run its pods, which then get their time to stop.
  "drain-unreached": async (request, context) =>
    drainHandlers.drain({ ...request, type: "drain", kubeletIsGone: !(await isHeardFrom(request, context)) }, context),
  "reclaim-node": reclaimNode,
  "delete-node": ({ api, node }, { channels }) => new KubernetesApi(channels, api).delete(`${nodesPath}/${node}`),
  "renew-host-pods": renewHostPods,
};

/** A kubelet renews its lease four times in each term. Comparing two readings needs no clock. */
async function isHeardFrom({ api: servers, node }: OnNode, context: ActionContext): Promise<boolean> {
  const api = new KubernetesApi(context.channels, servers);
  const read = async (): Promise<{ renewTime?: string; leaseDurationSeconds?: number } | undefined> =>
    (await api.get<{ spec: object }>(`/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${node}`))?.spec;
  const first = await read();
  if (!first || isSilent(await api.get<NodeObject>(`${nodesPath}/${node}`))) return false;

  const sign = `a sign of life from ${node}`;
  const silence = new KubekeelError({ code: "node-not-ready", cause: `no ${sign}`, fix: "" });
  const check = async (): Promise<string | undefined> =>
    (await read())?.renewTime === first.renewTime ? sign : undefined;
  const failure = (missing: string): KubekeelError =>
    missing === sign
      ? silence
      : new KubekeelError({
          code: "api-request-failed",
          cause: `could not tell whether ${node} runs: gave up waiting for ${missing}`,
          fix: "see `kubekeel status`, then run the command again",
        });
  try {
    await waitUntil({ seconds: 0.4 * (first.leaseDurationSeconds ?? 40), check, failure }, context);
    return true;
  } catch (error) {
    if (error === silence) return false;
    throw error;
  }
}

/** Makes the Node of a host that was wiped tell the truth: it is not Ready, and none of its pods runs. */
async function reclaimNode(request: OnNode & { readonly address: string }, context: ActionContext): Promise<void> {
  const api = new KubernetesApi(context.channels, request.api);
  const path = `${nodesPath}/${request.node}`;
  const found = await api.get<NodeObject>(path);
  if (!found) return;
  const former = found.status?.addresses?.find(({ type }) => type === "InternalIP")?.address;
  if (former !== request.address && (await isHeardFrom(request, context))) {
    throw new KubekeelError({
      code: "host-duplicate",
      host: context.connection.host,
      cause: `the Node ${request.node} belongs to a kubelet that still runs, at ${former}`,
      fix: "give the new host another name and remove the old one with --prune, or shut the old one down",
    });
  }
  const ready = { type: "Ready", status: "Unknown", reason: "HostReplaced", message: "its kubelet is yet to start" };
  await api.patch(`${path}/status`, { status: { conditions: [ready] } });
  // A pod with no controller would be lost, so the new kubelet starts it again.
  const pods = (await listPods(api, { node: request.node })).filter(controllerOf);
  await Promise.all(pods.map((pod) => api.delete(`${podPath(pod)}?gracePeriodSeconds=0`)));
}

/** kube-proxy and the network plugins read their node's address only as they start. */
async function renewHostPods({ api: servers, node }: OnNode, { channels }: ActionContext): Promise<void> {
  const api = new KubernetesApi(channels, servers);
  const pods = await listPods(api, { node });
  const stale = pods.filter((pod) => pod.spec?.hostNetwork && controllerOf(pod) === "DaemonSet");
  await Promise.all(stale.map((pod) => api.delete(podPath(pod))));
}

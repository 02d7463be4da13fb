import type { ActionContext, Handlers } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError } from "../../errors.ts";
import type { DrainSpec } from "../../spec/cluster.ts";
import { KubernetesApi } from "../client.ts";
import { cordonAnnotation, isOwedUncordon, type NodeObject, nodesPath } from "../objects.ts";

interface OnNode {
  readonly api: readonly Endpoint[];
  /** The Node's name. */
  readonly node: string;
}

export interface Drain extends OnNode, DrainSpec {
  /** No kubelet will confirm that a pod has stopped, so one that is evicted counts as gone. */
  readonly kubeletIsGone?: boolean;
}

/** These talk only to the API, so they serve every distribution, and need no connection to the node's host. */
export type DrainAction = ({ readonly type: "drain" } & Drain) | ({ readonly type: "cordon" | "uncordon" } & OnNode);

export const drainHandlers: Handlers<DrainAction> = { cordon, drain, uncordon };

interface PodOnNode {
  readonly metadata: {
    readonly name: string;
    readonly namespace: string;
    readonly uid: string;
    readonly deletionTimestamp?: string;
    readonly annotations?: Readonly<Record<string, string>>;
    readonly ownerReferences?: readonly { readonly kind: string; readonly controller?: boolean }[];
  };
  readonly status?: {
    readonly phase?: string;
    readonly conditions?: readonly { readonly type: string; readonly status: string }[];
  };
}

interface Obstacle {
  readonly pod: string;
  readonly why: string;
}

async function drain(request: Drain, context: ActionContext): Promise<void> {
  const api = new KubernetesApi(context.channels, request.api);
  await cordon(request, context);

  let present: ReadonlySet<string> | undefined;
  let obstacles: readonly Obstacle[] = [];
  const check = async (): Promise<string | undefined> => {
    const pods = (await podsOn(api, request)).filter(mustLeave);
    // A pod that arrives in spite of the cordon tolerates it, and would come back after each eviction.
    present ??= new Set(pods.map(({ metadata }) => metadata.uid));
    const left = pods.filter(({ metadata }) => present?.has(metadata.uid));
    obstacles = (await Promise.all(left.map((pod) => evict(api, pod, request)))).flat();
    const [first, ...others] = obstacles;
    return first && `${first.pod}${others.length > 0 ? ` and ${others.length} more` : ""} to leave`;
  };
  const failure = async (missing: string): Promise<KubekeelError> => {
    // The node goes on serving, so it should take pods again. If that fails too, the next run owes it.
    if (!request.kubeletIsGone) await uncordon(request, context).catch(() => undefined);
    return new KubekeelError({
      code: "drain-stuck",
      cause: `${request.node} is not drained after ${request.timeoutSeconds} s: gave up waiting for ${missing}`,
      fix: "give the pod's disruption budget room, move the pod yourself, or raise drain_timeout; then run the command again",
      details: obstacles.map(({ pod, why }) => `${pod}: ${why}`),
    });
  };
  await waitUntil({ seconds: request.timeoutSeconds, check, failure }, context);
}

/** A node that someone else has cordoned stays theirs to uncordon. */
function cordon(request: OnNode, context: ActionContext): Promise<void> {
  return changeNode(request, context, ({ spec }) =>
    spec?.unschedulable ? undefined : { unschedulable: true, note: "to drain it" },
  );
}

function uncordon(request: OnNode, context: ActionContext): Promise<void> {
  return changeNode(request, context, (node) =>
    isOwedUncordon(node) ? { unschedulable: null, note: null } : undefined,
  );
}

/** The cordon and its note change in one write, to the very version that was read: neither is ever another's. */
async function changeNode(
  { api: servers, node }: OnNode,
  context: ActionContext,
  decide: (found: NodeObject) => { unschedulable: true | null; note: string | null } | undefined,
): Promise<void> {
  const api = new KubernetesApi(context.channels, servers);
  const path = `${nodesPath}/${node}`;
  const check = async (): Promise<string | undefined> => {
    const found = await api.get<NodeObject>(path);
    const change = found && decide(found);
    if (!change) return undefined;
    const metadata = {
      resourceVersion: found.metadata.resourceVersion,
      annotations: { [cordonAnnotation]: change.note },
    };
    const isWritten = await api.patch(path, { metadata, spec: { unschedulable: change.unschedulable } });
    return isWritten ? undefined : "other writers of the Node";
  };
  const failure = (missing: string): KubekeelError =>
    new KubekeelError({
      code: "api-request-failed",
      cause: `could not cordon or uncordon ${node}: gave up waiting for ${missing}`,
      fix: "see `kubekeel status`, then run the command again",
    });
  await waitUntil({ seconds: 60, check, failure }, context);
}

async function podsOn(api: KubernetesApi, { node, podSelector }: Drain): Promise<readonly PodOnNode[]> {
  const query = new URLSearchParams({ fieldSelector: `spec.nodeName=${node}` });
  if (podSelector) query.set("labelSelector", podSelector);
  return (await api.get<{ items: readonly PodOnNode[] }>(`/api/v1/pods?${query}`))?.items ?? [];
}

/** Static pods and those of DaemonSets belong to the node, and one that has finished has nothing left to stop. */
function mustLeave({ metadata, status }: PodOnNode): boolean {
  const isStatic = metadata.annotations?.["kubernetes.io/config.mirror"] !== undefined;
  const isDaemon = metadata.ownerReferences?.some(({ kind, controller }) => controller && kind === "DaemonSet");
  return !isStatic && !isDaemon && status?.phase !== "Succeeded" && status?.phase !== "Failed";
}

/** Asks the pod to leave, and says what is still to wait for. */
async function evict(
  api: KubernetesApi,
  { metadata, status }: PodOnNode,
  { graceSeconds, kubeletIsGone }: Drain,
): Promise<readonly Obstacle[]> {
  const pod = `${metadata.namespace}/${metadata.name}`;
  const refusal = metadata.deletionTimestamp ? undefined : await api.evict(metadata, graceSeconds);
  if (!kubeletIsGone) return [{ pod, why: refusal ?? "it was evicted, and has not stopped yet" }];
  // A budget also holds on to a pod that is dead already, which would keep its replacement from ever being made.
  const serves = status?.conditions?.some((condition) => condition.type === "Ready" && condition.status === "True");
  return refusal && serves ? [{ pod, why: refusal }] : [];
}

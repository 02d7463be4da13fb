import type { ActionContext, Handlers } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError } from "../../errors.ts";
import type { DrainSpec } from "../../spec/cluster.ts";
import { KubernetesApi } from "../client.ts";
import { cordonAnnotation, isOwedUncordon, type NodeObject, nodesPath } from "../objects.ts";
import { controllerOf, isServing, type ListedPod, listPods } from "../pods.ts";
import { watchControllers } from "./controllers.ts";
import { isDnsPod, lastDnsPod } from "./last-dns-pod.ts";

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

/** Waiting for the controllers and for another DNS server is a courtesy, which never makes a drain fail. */
const courtesySeconds = 60;

interface Obstacle {
  readonly pod: string;
  readonly why: string;
}

async function drain(request: Drain, context: ActionContext): Promise<void> {
  const api = new KubernetesApi(context.channels, request.api);
  await cordon(request, context);

  const courtesyEnds = performance.now() + Math.min(courtesySeconds, request.timeoutSeconds / 2) * 1000;
  const areControllersAtWork = watchControllers(api);
  let present: ReadonlySet<string> | undefined;
  let obstacles: readonly Obstacle[] = [];
  const check = async (): Promise<string | undefined> => {
    const pods = (await listPods(api, { node: request.node, labels: request.podSelector })).filter(mustLeave);
    // A pod that arrives in spite of the cordon tolerates it, and would come back after each eviction.
    present ??= new Set(pods.map(({ metadata }) => metadata.uid));
    const left = pods.filter(({ metadata }) => present?.has(metadata.uid));
    const isCourteous = left.length > 0 && !request.kubeletIsGone && performance.now() < courtesyEnds;
    if (isCourteous && !(await areControllersAtWork())) return "a controller manager to be at work";
    const spared = isCourteous && left.some(isDnsPod) ? await lastDnsPod(api, request.node) : undefined;
    const attempts = left.map((pod) =>
      pod.metadata.uid === spared ? [{ pod: nameOf(pod), why: "it is the last DNS server" }] : evict(api, pod, request),
    );
    obstacles = (await Promise.all(attempts)).flat();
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

/** Static pods and those of DaemonSets belong to the node, and one that has finished has nothing left to stop. */
function mustLeave(pod: ListedPod): boolean {
  const isStatic = pod.metadata.annotations?.["kubernetes.io/config.mirror"] !== undefined;
  const hasFinished = pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed";
  return !isStatic && !hasFinished && controllerOf(pod) !== "DaemonSet";
}

/** Asks the pod to leave, and says what is still to wait for. */
async function evict(
  api: KubernetesApi,
  pod: ListedPod,
  { graceSeconds, kubeletIsGone }: Drain,
): Promise<readonly Obstacle[]> {
  const refusal = pod.metadata.deletionTimestamp ? undefined : await api.evict(pod.metadata, graceSeconds);
  // A budget also holds on to a pod that is dead already, which would keep its replacement from ever being made.
  if (kubeletIsGone && !(refusal && isServing(pod))) return [];
  return [{ pod: nameOf(pod), why: refusal ?? "it was evicted, and has not stopped yet" }];
}

function nameOf({ metadata }: ListedPod): string {
  return `${metadata.namespace}/${metadata.name}`;
}

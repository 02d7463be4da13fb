import type { ActionContext } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError, listHosts, type Problem } from "../../errors.ts";
import { journalOf } from "../../host/units.ts";
import { KubernetesApi, probeApiServer } from "../client.ts";
import { compareNode, newNodeObject, type WantedNode } from "../node-object.ts";
import {
  dnsDeploymentPath,
  hasRegistered,
  isDnsUp,
  type NodeObject,
  nodesPath,
  type Pod,
  type Workload,
  whyNotReady,
  whyStuck,
} from "../objects.ts";
import { readNodes } from "../observe.ts";
import { isServing, listPods } from "../pods.ts";

/** The kubelet and the controllers write to a Node too, so a write that loses the race is made again. */
export async function updateNode(
  wanted: WantedNode,
  servers: readonly Endpoint[],
  context: ActionContext,
): Promise<void> {
  const api = new KubernetesApi(context.channels, servers);
  const path = `${nodesPath}/${wanted.name}`;
  const check = async (): Promise<string | undefined> => {
    const found = await api.get<NodeObject>(path);
    const difference = compareNode(wanted, found);
    const isWritten = found
      ? !difference || (await api.patch(path, difference.patch))
      : await api.create(nodesPath, newNodeObject(wanted));
    return isWritten ? undefined : "other writers of the Node";
  };
  const failure = (missing: string): KubekeelError =>
    new KubekeelError({
      code: "api-request-failed",
      host: context.connection.host,
      cause: `could not update its Node: gave up waiting for ${missing}`,
      fix: "check its labels and taints, and `kubekeel status`",
    });
  await waitUntil({ seconds: 20, check, failure }, context);
}

export interface Readiness {
  readonly api: readonly Endpoint[];
  /** `unit` is what runs the kubelet, if that is not a unit of its own. */
  readonly nodes: readonly {
    readonly name: string;
    readonly host: string;
    readonly unit?: string;
    readonly isStarted?: boolean;
  }[];
  /** kube-proxy must run on the nodes that this run has started. */
  readonly hasProxy?: boolean;
  /** Without a pod network no node becomes Ready, so having registered is all that can be asked. */
  readonly hasNetwork: boolean;
  /** CoreDNS is not kubekeel's to bring up. */
  readonly ignoresDns?: boolean;
}

const readySeconds = 600;
const journalsShown = 3;
/** After this long, the progress says which pod is in the way. */
const patienceMs = 20_000;

export async function awaitCluster(
  { api: servers, nodes, hasNetwork, hasProxy, ignoresDns }: Readiness,
  context: ActionContext,
): Promise<void> {
  const api = new KubernetesApi(context.channels, servers);
  const faultOf = (node: NodeObject | undefined): string | undefined =>
    !hasNetwork && hasRegistered(node) ? undefined : whyNotReady(node);
  const hasDns = async (): Promise<boolean> =>
    ignoresDns || !hasNetwork || isDnsUp(await api.get<Workload>(dnsDeploymentPath));
  const awaitsProxy = hasProxy && nodes.some(({ isStarted }) => isStarted);
  const started = performance.now();
  let late: readonly { host: string; unit: string; fault: string }[] = [];

  const check = async (): Promise<string | undefined> => {
    const [found, proxied] = await Promise.all([readNodes(api), awaitsProxy ? nodesWithProxy(api) : undefined]);
    late = nodes.flatMap(({ name, host, unit = "kubelet", isStarted }) => {
      const lacksProxy = isStarted && proxied && !proxied.has(name);
      const fault = faultOf(found.get(name)) ?? (lacksProxy ? "kube-proxy does not run on it" : undefined);
      return fault ? [{ host, unit, fault }] : [];
    });
    if (late.length === 0 && (await hasDns())) return undefined;
    const awaited = listHosts(late.map(({ host }) => host)) || "CoreDNS";
    const [stuck] = performance.now() - started > patienceMs ? await stuckPods(api) : [];
    return stuck ? `${awaited} (${stuck.name}: ${stuck.reason})` : awaited;
  };
  const failure = async (missing: string): Promise<KubekeelError> => {
    const problems = late.map(
      async ({ host, unit, fault }, index): Promise<Problem> => ({
        code: "node-not-ready",
        host,
        cause: fault,
        fix: `mend what the journal of ${unit} shows, then apply again`,
        details: index < journalsShown ? await journalOf(context.connectionTo(host), unit) : undefined,
      }),
    );
    const fix = "see `kubectl -n kube-system describe pods`";
    const details = (await stuckPods(api).catch(() => [])).map(
      ({ name, reason, message }) => `${name}: ${reason}: ${message}`,
    );
    const timedOut: Problem = { code: "timed-out", cause: `gave up waiting for ${missing}`, fix, details };
    return new KubekeelError(timedOut, ...(await Promise.all(problems)));
  };
  await waitUntil({ seconds: readySeconds, check, failure }, context);
}

async function nodesWithProxy(api: KubernetesApi): Promise<ReadonlySet<string | undefined>> {
  const pods = await listPods(api, { namespace: "kube-system", labels: { "k8s-app": "kube-proxy" } });
  return new Set(pods.filter(isServing).map(({ spec }) => spec?.nodeName));
}

async function stuckPods(api: KubernetesApi): Promise<readonly { name: string; reason?: string; message?: string }[]> {
  const pods = await api.get<{ items: readonly Pod[] }>("/api/v1/namespaces/kube-system/pods");
  const stuck = (pods?.items ?? []).flatMap((pod) => {
    const why = whyStuck(pod);
    return why ? [{ name: pod.metadata.name, ...why }] : [];
  });
  // A pod that has no node to run on is more often a consequence than the cause.
  return stuck.sort((a, b) => Number(a.reason === "Unschedulable") - Number(b.reason === "Unschedulable"));
}

export interface ApiGuard {
  readonly server: Endpoint;
  readonly others: readonly Endpoint[];
  readonly unlessDown?: boolean;
}

export async function checkOtherApiServers(
  { server, others, unlessDown }: ApiGuard,
  context: ActionContext,
): Promise<void> {
  if (unlessDown && (await probeApiServer(context.channels, server)).fault) return;
  const check = async (): Promise<string | undefined> => {
    for (const other of others) {
      const { fault } = await probeApiServer(context.channels, other);
      if (fault) return `the API server on ${other.host} (${fault})`;
    }
    return undefined;
  };
  const failure = (missing: string): KubekeelError =>
    new KubekeelError({
      code: "control-plane-degraded",
      host: server.host,
      cause: `this API server was not restarted, since another is not ready: ${missing}`,
      fix: "mend that one, then apply again",
    });
  await waitUntil({ seconds: 30, check, failure }, context);
}

import { type ActionContext, finished } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError } from "../../errors.ts";
import { journalOf, unitFailure } from "../../host/units.ts";
import { KubernetesApi, probeApiServer } from "../../kubernetes/client.ts";
import { hasRegistered, type NodeObject, nodesPath } from "../../kubernetes/objects.ts";
import type { OnNode } from "./joining.ts";

const waitSeconds = 180;
const graceSeconds = 10;

export function awaitApi(
  { unit, server }: { readonly unit: string; readonly server: Endpoint },
  context: ActionContext,
): Promise<void> {
  const check = async (): Promise<string | undefined> => {
    const { fault } = await probeApiServer(context.channels, server);
    return fault && `its API to be ready (${fault})`;
  };
  const failure = (missing: string): Promise<KubekeelError> =>
    unitFailure(context.connection, unit, `gave up waiting for ${missing}`);
  return waitUntil({ seconds: waitSeconds, check, failure }, context);
}

/** systemd hears that k3s is ready before its kubelet has registered. */
export function awaitNode(
  { api: servers, node, unit }: OnNode & { readonly unit: string },
  context: ActionContext,
): Promise<void> {
  const { connection, channels } = context;
  const api = new KubernetesApi(channels, servers);
  const check = async (): Promise<string | undefined> =>
    hasRegistered(await api.get<NodeObject>(`${nodesPath}/${node}`)) ? undefined : `the Node ${node} to register`;
  const failure = async (missing: string): Promise<KubekeelError> =>
    new KubekeelError({
      code: "node-not-ready",
      host: connection.host,
      cause: `gave up waiting for ${missing}`,
      fix: `mend what the journal of ${unit} shows, then apply again`,
      details: await journalOf(connection, unit),
    });
  return waitUntil({ seconds: waitSeconds, check, failure }, context);
}

/** A Node that is missing may be that of a k3s which had only just started. */
export async function skipIfRegistered({ api: servers, node }: OnNode, context: ActionContext): Promise<unknown> {
  const api = new KubernetesApi(context.channels, servers);
  const absent = new KubekeelError({ code: "node-not-ready", cause: `there is no Node ${node}`, fix: "" });
  const check = async (): Promise<string | undefined> =>
    (await api.get(`${nodesPath}/${node}`)) ? undefined : `the Node ${node} to register by itself`;
  return waitUntil({ seconds: graceSeconds, check, failure: () => absent }, context).then(
    () => finished,
    (error: unknown) => {
      if (error !== absent) throw error;
    },
  );
}

import { type ActionContext, finished } from "../../engine/action.ts";
import type { Channels, Endpoint } from "../../engine/channels.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError } from "../../errors.ts";
import { callEtcd, type ListedMember } from "../../etcd/client.ts";
import { callRoll, isListedAs, nameOf } from "../../etcd/peers.ts";
import type { AmongPeers } from "../../etcd/quorum.ts";
import { changing } from "../../host/files.ts";
import { mustRun } from "../../host/script.ts";
import { KubernetesApi } from "../../kubernetes/client.ts";
import { nodesPath } from "../../kubernetes/objects.ts";
import { sh } from "../../ssh/quote.ts";
import type { Connection } from "../../ssh/types.ts";

export interface OnNode {
  readonly api: readonly Endpoint[];
  readonly node: string;
}

export interface Clearing {
  readonly unit: string;
  /** If this exists, the host has got in by itself: it is left running, and the step is finished. */
  readonly unless?: string;
  /** Each is renamed where it is, in this order. */
  readonly aside: readonly string[];
}

/** Stops a k3s that would otherwise keep trying to get in while what it once was is removed. */
export async function clearK3s(connection: Connection, { unit, unless = "", aside }: Clearing): Promise<unknown> {
  const script = sh`
unit=${unit} proof=${unless}
[[ ! -e $proof ]] || { echo in; exit; }
stop_unit "$unit"
[[ ! -e $proof ]] || { systemctl start --no-block "$unit"; echo in; exit; }
for path in ${aside}; do set_aside "$path" removed; done
`;
  const said = await mustRun(connection, `stop ${unit}`, changing + script);
  return said.trim() === "in" ? finished : undefined;
}

/** The next password that comes with the name takes its place. */
export function forgetPassword({ api, node }: OnNode, { channels }: ActionContext): Promise<void> {
  return new KubernetesApi(channels, api).delete(`/api/v1/namespaces/kube-system/secrets/${node}.node-password.k3s`);
}

/** k3s's controllers hold a Node until they have cleaned up after it. Its password they delete only some time later. */
export async function forgetNode({ api: servers, node }: OnNode, context: ActionContext): Promise<void> {
  const api = new KubernetesApi(context.channels, servers);
  const path = `${nodesPath}/${node}`;
  const check = async (): Promise<string | undefined> => {
    // The Node goes last: while it exists, the next run finds the rest.
    await forgetPassword({ api: servers, node }, context);
    await api.delete(path);
    return (await api.get(path)) ? `the Node ${node} to go` : undefined;
  };
  const failure = (missing: string): KubekeelError =>
    new KubekeelError({
      code: "timed-out",
      cause: `gave up waiting for ${missing}`,
      fix: `see its finalizers, with \`kubectl get node ${node} -o yaml\`, and the servers' journals`,
    });
  await waitUntil({ seconds: 120, check, failure }, context);
}

/**
 * A server adds itself to etcd as it starts, through any voter, and some releases exit if they are refused. etcd refuses
 * while it has a learner, and until that voter has been connected to all others for five seconds.
 */
export async function awaitAdmission({ peers, member }: AmongPeers, context: ActionContext): Promise<void> {
  const check = async (): Promise<string | undefined> => {
    const roll = await callRoll(context.channels, {
      ...peers,
      all: peers.all.filter(({ host }) => host !== member.host),
    });
    if (!roll?.source) return "a quorum";
    if (roll.members.some((listed) => isListedAs(listed, member))) return undefined;
    for (const voter of roll.members) {
      const { peer, health } = await roll.ask(voter);
      if (!peer || health.fault) return `${nameOf(voter)} (${health.fault})`;
      if (roll.members.length > 1 && !(await wouldAdd(context.channels, peer, voter)))
        return "etcd to take a new member";
    }
    return undefined;
  };
  const failure = (missing: string): KubekeelError =>
    new KubekeelError({
      code: "etcd-degraded",
      host: member.host,
      cause: `this server was not started, since etcd would refuse it: gave up waiting for ${missing}`,
      fix: "mend what `kubekeel status` shows, then apply again",
    });
  await waitUntil({ seconds: 120, check, failure }, context);
}

/** Asks the voter to add itself. That always fails, and fails for being a duplicate only once all else is in order. */
function wouldAdd(channels: Channels, voter: Endpoint, { peerUrls }: ListedMember): Promise<boolean> {
  return callEtcd(channels, voter, "Cluster/MemberAdd", { peerUrls, isLearner: true }, 2_000).then(
    () => false,
    (error: unknown) => {
      if (!(error instanceof KubekeelError) || error.code !== "etcd-request-failed") throw error;
      return /already exist/i.test(error.message);
    },
  );
}

import { type ActionContext, finished, type Handlers } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError, listHosts } from "../../errors.ts";
import { linesOf, mustRun } from "../../host/script.ts";
import { sh } from "../../ssh/quote.ts";
import { KubernetesApi } from "../client.ts";
import { listPods } from "../pods.ts";
import { readTokenSecrets, signerOf } from "../service-account-tokens.ts";

const waitSeconds = 300;

/** Kubernetes's client libraries keep a token this long before they read its file again, even if it is refused. */
const rereadSeconds = 60;

interface Signer {
  readonly api: readonly Endpoint[];
  /** Of the new key. */
  readonly keyId: string;
}

interface OnNode extends Signer {
  readonly node: string;
  readonly kubeletDir: string;
}

export type PodTokenAction =
  | ({ readonly type: "skip-if-tokens-new" | "await-tokens-new" | "await-tokens-read" } & OnNode)
  | ({ readonly type: "regenerate-token-secrets" } & Signer);

export const podTokenHandlers: Handlers<PodTokenAction> = {
  "skip-if-tokens-new": async (action, context) =>
    (await readPodTokens(action, context)).every(({ isNew }) => isNew) ? finished : undefined,
  "await-tokens-new": (action, context) => awaitTokens(action, context, "get a new token", ({ isNew }) => isNew),
  "await-tokens-read": awaitRereading,
  "regenerate-token-secrets": regenerateTokenSecrets,
};

interface PodToken {
  readonly pod: string;
  readonly isNew: boolean;
  readonly ageSeconds: number;
}

/** A kubelet renews no token of a pod that has ended or is being deleted, so those are left out. */
async function readPodTokens(
  { api, node, kubeletDir, keyId }: OnNode,
  { channels, connection }: ActionContext,
): Promise<readonly PodToken[]> {
  const pods = await listPods(new KubernetesApi(channels, api), { node });
  const files = pods
    .filter(({ metadata, status }) => !metadata.deletionTimestamp && !/Succeeded|Failed/.test(status?.phase ?? ""))
    .flatMap(({ metadata: { namespace, name, uid }, spec }) =>
      (spec?.volumes ?? []).flatMap((volume) =>
        (volume.projected?.sources ?? [])
          .flatMap(({ serviceAccountToken }) => serviceAccountToken ?? [])
          .map(({ path }) => ({
            pod: `${namespace}/${name}`,
            path: `${kubeletDir}/pods/${uid}/volumes/kubernetes.io~projected/${volume.name}/${path}`,
          })),
      ),
    );
  // Only each token's header leaves the host.
  const script = sh`
index=-1 now=$(date +%s)
for path in ${files.map(({ path }) => path)}; do
  index=$((index + 1))
  if written=$(stat -L -c %Y -- "$path" 2>/dev/null) && IFS= read -r -d . header <"$path"; then
    echo "$index $((now - written)) $header"
  fi
done`;
  return linesOf(await mustRun(connection, "read which key signed the pods' tokens", script)).map((line) => {
    const [index, age, header = ""] = line.split(" ");
    return { pod: files[Number(index)]?.pod ?? "", isNew: signerOf(header) === keyId, ageSeconds: Number(age) };
  });
}

function awaitTokens(
  action: OnNode,
  context: ActionContext,
  what: string,
  isDone: (token: PodToken) => boolean,
): Promise<void> {
  const check = async (): Promise<string | undefined> => {
    const late = (await readPodTokens(action, context)).filter((token) => !isDone(token));
    return late.length > 0 ? `${listHosts([...new Set(late.map(({ pod }) => pod))])} to ${what}` : undefined;
  };
  const fix = "see `journalctl -u kubelet` there, or delete those pods; then run the command again";
  return waitUntil({ seconds: waitSeconds, check, failure: timedOut(fix, context.connection.host) }, context);
}

/** A pod that starts meanwhile has never seen an old token, so it does not prolong the wait. */
function awaitRereading(action: OnNode, context: ActionContext): Promise<void> {
  const started = performance.now();
  const isRead = ({ isNew, ageSeconds }: PodToken): boolean =>
    isNew && Math.max(ageSeconds, (performance.now() - started) / 1000) >= rereadSeconds;
  return awaitTokens(action, context, "read the new token, which takes up to a minute", isRead);
}

/** The controller manager fills in a token that is missing. */
async function regenerateTokenSecrets({ api: servers, keyId }: Signer, context: ActionContext): Promise<void> {
  const api = new KubernetesApi(context.channels, servers);
  const check = async (): Promise<string | undefined> => {
    const late = (await readTokenSecrets(api)).filter(({ signer }) => signer !== keyId);
    for (const { namespace, name } of late.filter(({ isFilled }) => isFilled)) {
      await api.patchIfThere(`/api/v1/namespaces/${namespace}/secrets/${name}`, { data: { token: null } });
    }
    const names = late.map(({ namespace, name }) => `${namespace}/${name}`);
    return late.length > 0 ? `a new token in the Secret ${listHosts(names)}` : undefined;
  };
  const fix = "see the controller manager's log, or delete those Secrets; then run the command again";
  await waitUntil({ seconds: waitSeconds, check, failure: timedOut(fix) }, context);
}

function timedOut(fix: string, host?: string): (missing: string) => KubekeelError {
  return (missing) => new KubekeelError({ code: "timed-out", host, cause: `gave up waiting for ${missing}`, fix });
}

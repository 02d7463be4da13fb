import type { ActionContext } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { waitUntil } from "../../engine/wait.ts";
import { writeFiles } from "../../host/files.ts";
import { mustRun } from "../../host/script.ts";
import { startUnit, unitFailure } from "../../host/units.ts";
import { randomWord } from "../../pki/keyring.ts";
import { sh } from "../../ssh/quote.ts";
import { KubernetesApi } from "../client.ts";
import { type Kubeconfig, renderKubeconfig } from "../kubeconfig.ts";
import { paths } from "../layout.ts";

const waitSeconds = 120;
const tokenLifeMs = 15 * 60_000;
const secretsPath = "/api/v1/namespaces/kube-system/secrets";

/** Watches a shell condition on the host, and gives up early on a kubelet that keeps exiting. */
async function awaitKubelet(
  condition: string,
  what: string,
  { connection, signal, waitingFor }: ActionContext,
): Promise<void> {
  waitingFor(what);
  const script = `
SECONDS=0 looked=0
until ${condition}; do
  ((SECONDS < ${waitSeconds})) || exit 1
  if ((SECONDS > looked)); then
    looked=$SECONDS
    (($(systemctl show -p NRestarts --value kubelet) < 2)) || exit 3
  fi
  sleep 0.2
done`;
  const { status } = await connection.run(script, { signal });
  if (status === 0) return;
  throw await unitFailure(
    connection,
    "kubelet",
    status === 3 ? "kubelet keeps exiting" : `gave up waiting for ${what}`,
  );
}

export async function awaitKubeletHealth(url: string, context: ActionContext): Promise<void> {
  await awaitKubelet(sh`curl --silent --fail --noproxy '*' --max-time 5 ${url}`, "kubelet to be healthy", context);
}

export interface Join {
  readonly api: readonly Endpoint[];
  readonly login: Omit<Kubeconfig, "credentials">;
}

/** The kubelet asks for its own certificate, with a token that is made for it alone and deleted afterwards. */
export async function joinNode({ api: servers, login }: Join, context: ActionContext): Promise<void> {
  const { connection, channels, keyring } = context;
  const api = new KubernetesApi(channels, servers);
  const [id, secret] = [randomWord(6), randomWord(16)];
  const name = `bootstrap-token-${id}`;
  await api.create(secretsPath, {
    metadata: { name },
    type: "bootstrap.kubernetes.io/token",
    stringData: {
      description: `kubekeel: ${login.user}`,
      "token-id": id,
      "token-secret": secret,
      expiration: new Date(Date.now() + tokenLifeMs).toISOString().replace(/\.\d+/, ""),
      "usage-bootstrap-authentication": "true",
      "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
    },
  });
  try {
    const content = await keyring.text(renderKubeconfig({ ...login, credentials: { token: `${id}.${secret}` } }));
    const stale = [paths.kubeletKubeconfig, paths.kubeletClient];
    await writeFiles(connection, [{ path: paths.bootstrapKubeconfig, content, mode: 0o600 }], stale);
    await startUnit(connection, "kubelet", "restart");
    await awaitKubelet(sh`[[ -s ${paths.kubeletClient} ]]`, "kubelet to be issued its certificate", context);
    await mustRun(connection, "sync the kubelet's certificate", sh`sync ${stale}`);
    await writeFiles(connection, [], [paths.bootstrapKubeconfig]);
  } finally {
    // A token that cannot be deleted now expires by itself.
    await api.delete(`${secretsPath}/${name}`).catch(() => undefined);
  }
}

/** Ready may be left over from before a restart. A lease renewed since, by the host's own clock, is not. */
export async function awaitHeartbeat(
  node: string,
  servers: readonly Endpoint[],
  context: ActionContext,
  unit = "kubelet",
): Promise<void> {
  const { connection, channels } = context;
  const api = new KubernetesApi(channels, servers);
  const started = sh`date -d "$(TZ=UTC systemctl show -p ExecMainStartTimestamp --value ${unit})" +%s000`;
  const since = Number(await mustRun(connection, "tell when the kubelet started", started));
  const check = async (): Promise<string | undefined> => {
    const path = `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${node}`;
    const lease = await api.get<{ spec: { renewTime: string } }>(path);
    return lease && Date.parse(lease.spec.renewTime) >= since ? undefined : "kubelet to report to the API";
  };
  const failure = (missing: string): ReturnType<typeof unitFailure> =>
    unitFailure(connection, unit, `gave up waiting for ${missing}`);
  await waitUntil({ seconds: waitSeconds, check, failure }, context);
}

import type { ActionContext } from "../../engine/action.ts";
import { KubekeelError } from "../../errors.ts";
import { markFile, writeFiles } from "../../host/files.ts";
import { ctr } from "../../host/images.ts";
import { marks } from "../../host/record.ts";
import { gatherReport, type Report } from "../../host/report.ts";
import { lastLines, linesOf, mustRun } from "../../host/script.ts";
import { journalOf } from "../../host/units.ts";
import { sh } from "../../ssh/quote.ts";
import type { Connection } from "../../ssh/types.ts";
import { fromYaml } from "../documents.ts";
import { amendManifest } from "../inherit/amendments.ts";
import { paths } from "../layout.ts";
import { nextManifest } from "../pod-restart.ts";
import { manifestPathOf, podDigest, type StaticPod } from "../static-pod.ts";

export interface PodsOnNode {
  readonly node: string;
  /** The folder of `ctr`, and of kubeadm unless a pod names another. */
  readonly binDir: string;
  readonly pods: readonly StaticPod[];
}

/** Longer than the kubelet's longest pause between two starts of a crashing container. */
const startTimeoutSeconds = 330;
const crashesTolerated = 2;

/** The kubelet links each container's log as it starts it, which tells of a new one with no call to the runtime. */
export const containerListing = `
shopt -s nullglob
containers() {
  local link
  ids=()
  for link in /var/log/containers/"$1"-"$node"_kube-system_"$1"-*.log; do link=\${link##*-}; ids+=("\${link%.log}"); done
}
`;

/** Places the manifests, sees that each pod starts anew, and waits until it serves unless no kubelet runs yet. */
export async function runPods(request: PodsOnNode & { readonly wait: boolean }, context: ActionContext): Promise<void> {
  const { connection, signal } = context;
  const report = await examinePods(request, context);
  const runs = request.pods.map((pod) => {
    const path = manifestPathOf(pod);
    const wanted = pod.manifest ?? amendManifest(report.all("rendered").get(pod.name) ?? "", pod.rendering?.amendments);
    const before = linesOf(report.text("containers", pod.name));
    const hasRestarted = report.all("restarted").has(pod.name);
    return {
      pod,
      path,
      before,
      ...nextManifest(wanted, report.all("file").get(path), { containers: before, hasRestarted }),
    };
  });
  signal.throwIfAborted();
  await writeFiles(
    connection,
    runs.map(({ path, manifest }) => ({ path, content: manifest, mode: 0o600 })),
  );

  // The kubelet replaces a pod whose manifest has changed. Any other is stopped here, and the kubelet starts it again.
  const unchanged = runs.filter(({ isSame }) => isSame).flatMap(({ before }) => before);
  if (unchanged.length > 0) {
    const kill = `${sh`for id in ${unchanged}`}; do ${ctr(request.binDir)} tasks kill "$id" 2>/dev/null || true; done`;
    await mustRun(connection, "stop its static pods", kill);
  }
  for (const { pod, before, manifest } of request.wait ? runs : []) {
    // A balancer rewrites its own arguments, so only kubeadm's pods can be told by theirs.
    await awaitPod(request, pod, { before, command: pod.manifest ? [] : commandOf(manifest) }, context);
  }
  await writeFiles(
    connection,
    runs.map(({ pod, manifest }) => markFile(marks.pod(pod.name), podDigest(pod, manifest))),
  );
}

export async function awaitPods(request: PodsOnNode, context: ActionContext): Promise<void> {
  for (const pod of request.pods) await awaitPod(request, pod, {}, context);
}

/** kubeadm renders into a scratch folder, since it would write a live manifest in place. `config` is shell text. */
export function renderScript(folder: string, config: string): string {
  return `
scratch=$(mktemp -d /run/kubekeel.XXXXXX)
trap 'rm -rf -- "$scratch"' EXIT
KUBEADM_INIT_DRYRUN_DIR=$scratch ${sh`${`${folder}/kubeadm`}`} init phase control-plane all --dry-run --config ${config} >/dev/null
shopt -s globstar
for manifest in "$scratch"/**/kube-*.yaml; do entry rendered "$(basename "$manifest" .yaml)"; cat "$manifest"; done
`;
}

function examinePods({ node, binDir, pods }: PodsOnNode, { connection, signal }: ActionContext): Promise<Report> {
  const { folder = binDir, config = paths.kubeadmConfig } = pods[0]?.rendering ?? {};
  const render = renderScript(folder, sh`${config}`);
  const script = sh`
node=${node}
file ${pods.map(manifestPathOf)}
for pod in ${pods.map(({ name }) => name)}; do
  containers "$pod"; entry containers "$pod"; printf '%s\\n' "\${ids[@]}"
  # A log is named after the count of restarts.
  for id in "\${ids[@]}"; do [[ $(readlink /var/log/containers/*-"$id".log) == */0.log ]] || entry restarted "$pod"; done
done
`;
  const needsKubeadm = pods.some(({ manifest }) => manifest === undefined);
  return gatherReport(connection, containerListing + (needsKubeadm ? render : "") + script, {
    signal,
    purpose: "render its static pods",
  });
}

/** Empty if the kubelet would expand something in it. */
function commandOf(manifest: string): readonly string[] {
  const [pod] = fromYaml<{ spec?: { containers?: readonly { command?: readonly string[] }[] } }>(manifest);
  const command = pod?.spec?.containers?.[0]?.command ?? [];
  return command.some((word) => word.includes("$")) ? [] : command;
}

/**
 * With `before`, an answer counts only once a new container has started and all of those have ended. A kubelet that was
 * itself restarted has been seen to start the new one beside the old, which then keeps the port and answers for it.
 * With `command`, a process must also run exactly that, since a new container can come from the former manifest.
 */
async function awaitPod(
  { node, binDir }: PodsOnNode,
  pod: StaticPod,
  { before, command = [] }: { before?: readonly string[]; command?: readonly string[] },
  context: ActionContext,
): Promise<void> {
  const { connection, signal, waitingFor } = context;
  waitingFor(`${pod.name} to be ready`);
  const script = `terminate() { ${ctr(binDir)} tasks kill "$1" 2>/dev/null || true; }${sh`
node=${node} pod=${pod.name} before=${before?.join(" ") ?? ""} needed=${before ? 1 : 0}
former=$before told=
former_have_ended() {
  local id left=
  for id in $former; do
    grep -qsF -- "$id" /proc/[0-9]*/cgroup || continue
    left=1
    [[ $told == *$id* ]] || { told+=" $id"; terminate "$id"; }
  done
  [[ ! $left ]]
}
((needed)) || { containers "$pod"; before=\${ids[*]}; }
name=${command[0] ?? ""} command=${command.join(" ")}
runs_command() {
  [[ -n $name ]] || return 0
  for line in $(grep -lsxzF -- "$name" /proc/[0-9]*/cmdline); do
    [[ $(tr '\\0' ' ' <"$line") != "$command " ]] || return 0
  done
  return 1
}
starts=0 SECONDS=0
while [[ $SECONDS -lt ${startTimeoutSeconds} ]]; do
  containers "$pod"
  for id in "\${ids[@]}"; do [[ $before == *$id* ]] || before+=" $id" starts=$((starts + 1)); done
  ((starts >= needed)) && former_have_ended &&
    curl --silent --noproxy '*' --max-time 5 --output /dev/null ${pod.probe} && runs_command && exit
  [[ $starts -le ${crashesTolerated} ]] || exit 3
  sleep 0.25
done
exit 1
`}`;
  const { status } = await connection.run(containerListing + script, { signal });
  if (status === 0) return;
  throw new KubekeelError({
    code: "service-failed",
    host: connection.host,
    cause: status === 3 ? `${pod.name} keeps crashing` : `${pod.name} is not ready after ${startTimeoutSeconds} s`,
    fix: "mend what its log shows (/var/log/containers has more), then apply again",
    details: await logOf(connection, node, pod),
  });
}

/** The two newest containers' logs, as the very newest may have said nothing yet; the kubelet's if there are none. */
async function logOf(connection: Connection, node: string, { name }: StaticPod): Promise<readonly string[]> {
  const script = sh`ls -tr /var/log/pods/kube-system_${`${name}-${node}`}_*/${name}/*.log | tail -n 2 | xargs -r tail -qn 15 | cut -d ' ' -f 4-`;
  const log = lastLines((await connection.run(script, { timeoutMs: 10_000 })).stdout);
  return log.length > 0 ? log : journalOf(connection, "kubelet");
}

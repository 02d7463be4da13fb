import type { KubernetesApi } from "../client.ts";
import { isSilent, rolloutOf, type Workload } from "../objects.ts";
import { readNodes } from "../observe.ts";
import { isServing, type ListedPod, listPods, podPath } from "../pods.ts";

export const settingsAnnotation = "kubekeel/settings";

/** Begins to follow a workload before its template changes. The check says what is missing, as `waitUntil` wants. */
export async function followRollout(
  api: KubernetesApi,
  path: string,
  digest: string,
): Promise<{ readonly seconds: number; readonly check: () => Promise<string | undefined> }> {
  const found = await api.get<Workload>(path);
  const before = rolloutOf(found);
  const query = { namespace: found?.metadata.namespace, labels: found?.spec?.selector?.matchLabels };
  const pods = async (): Promise<readonly ListedPod[]> => (query.labels ? listPods(api, query) : []);
  const served = (await pods()).filter(isServing).map(nodeOf);

  /**
   * A pod on a silent node is never replaced. It also uses up what a DaemonSet may have unavailable, so that the
   * controller replaces no other: here they are deleted one by one, each when all the others serve.
   */
  const checkLivePods = async (silent: ReadonlySet<string>): Promise<string | undefined> => {
    const live = (await pods()).filter((pod) => !silent.has(nodeOf(pod)));
    const old = live.filter(({ metadata }) => metadata.annotations?.[settingsAnnotation] !== digest);
    const serving = new Set(live.filter(isServing).map(nodeOf));
    const expected = served.filter((node) => !silent.has(node));
    const isDaemonSet = path.includes("/daemonsets/");
    const isUp = isDaemonSet ? expected.every((node) => serving.has(node)) : expected.length === 0 || serving.size > 0;
    if (isUp && isDaemonSet && old[0]) await api.delete(podPath(old[0]));
    return isUp && old.length === 0 ? undefined : `its pods (${live.length - old.length} of ${live.length} replaced)`;
  };

  const check = async (): Promise<string | undefined> => {
    const { isSeen, wanted, updated, existing, available } = rolloutOf(await api.get<Workload>(path));
    const isRolled = isSeen && updated >= wanted && existing <= updated;
    // A pod that was down before is not this change's fault.
    const isUp = available >= Math.min(before.available, wanted);
    if ((isRolled || before.available === 0) && isUp) return undefined;
    const silent = isSeen ? [...(await readNodes(api))].filter(([, node]) => isSilent(node)) : [];
    if (silent.length === 0) return `its pods (${updated} of ${wanted} replaced)`;
    return checkLivePods(new Set(silent.map(([name]) => name)));
  };
  return { seconds: 120 + 30 * before.wanted, check };
}

function nodeOf({ spec }: ListedPod): string {
  return spec?.nodeName ?? "";
}

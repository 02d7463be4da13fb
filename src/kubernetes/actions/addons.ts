import { type ActionContext, finished } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError } from "../../errors.ts";
import { changing } from "../../host/files.ts";
import { mustRun } from "../../host/script.ts";
import type { Material } from "../../pki/material.ts";
import type { Strings } from "../../spec/cluster.ts";
import { sh } from "../../ssh/quote.ts";
import { type ApiObject, KubernetesApi } from "../client.ts";
import { digestOf, toYaml } from "../documents.ts";
import { appliedMapName, type ConfigMap, configMapPath } from "../objects.ts";
import { followRollout, settingsAnnotation } from "./rollout.ts";

export interface KubeadmPhase {
  readonly binDir: string;
  readonly phase: readonly string[];
  readonly config: string;
  /** By file name, for a `config` that names `patchesDir`. */
  readonly patches?: Strings;
}

export const patchesDir = "/run/kubekeel.patches";

export async function runKubeadm(
  { binDir, phase, config, patches = {} }: KubeadmPhase,
  { connection }: ActionContext,
): Promise<void> {
  const writing = Object.entries(patches).map(
    ([name, text]) => sh`mkdir -p ${patchesDir}; printf %s ${text} >${`${patchesDir}/${name}`}\n`,
  );
  const script = sh`${`${binDir}/kubeadm`} init phase ${phase} --config <(printf %s ${config}) >/dev/null`;
  await mustRun(connection, `run kubeadm's phase ${phase.join(" ")}`, changing + writing.join("") + script);
}

export interface Applied {
  readonly api: readonly Endpoint[];
  readonly addon: string;
  readonly inputs: string;
}

export async function skipIfApplied({ api, addon, inputs }: Applied, { channels }: ActionContext): Promise<unknown> {
  const map = await new KubernetesApi(channels, api).get<ConfigMap>(configMapPath(appliedMapName));
  return map?.data?.[addon] === inputs ? finished : undefined;
}

/** Each add-on is a field manager of its own, so that steps which run at once keep each other's keys. */
export async function noteApplied({ api, addon, inputs }: Applied, { channels }: ActionContext): Promise<void> {
  await new KubernetesApi(channels, api).apply(configMap(appliedMapName, { [addon]: inputs }), `kubekeel-${addon}`);
}

export function configMap(name: string, data: ConfigMap["data"]): ApiObject & ConfigMap {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace: "kube-system" }, data };
}

export async function applyObjects(
  objects: readonly ApiObject[],
  servers: readonly Endpoint[],
  context: ActionContext,
): Promise<void> {
  const api = new KubernetesApi(context.channels, servers);
  for (const object of objects) {
    const check = async (): Promise<string | undefined> =>
      (await api.apply(object)) ? undefined : `the API to know the kind ${object.kind}`;
    await waitUntil({ seconds: 20, check, failure: gaveUp(`apply ${object.kind} ${object.metadata.name}`) }, context);
  }
}

/** kubeadm publishes the address of the host that it ran on. */
export async function publishEndpoint(
  { api, server, authority }: { api: readonly Endpoint[]; server: string; authority: Material },
  { channels, keyring }: ActionContext,
): Promise<void> {
  const cluster = {
    server,
    "certificate-authority-data": Buffer.from(await keyring.text(authority)).toString("base64"),
  };
  const kubeconfig = toYaml({ apiVersion: "v1", kind: "Config", clusters: [{ name: "", cluster }] });
  await new KubernetesApi(channels, api).patch(configMapPath("cluster-info", "kube-public"), { data: { kubeconfig } });
}

/** Pods do not notice a changed ConfigMap. A changed template makes their controller replace them, a few at a time. */
export async function rollWorkload(
  { api: servers, path, inputs }: Omit<Applied, "addon"> & { path: string },
  context: ActionContext,
): Promise<void> {
  const api = new KubernetesApi(context.channels, servers);
  const digest = digestOf(inputs);
  const rollout = await followRollout(api, path, digest);
  await api.patch(path, { spec: { template: { metadata: { annotations: { [settingsAnnotation]: digest } } } } });
  await waitUntil({ ...rollout, failure: gaveUp(`roll ${path.replace(/.*\//, "")} out`) }, context);
}

function gaveUp(purpose: string): (missing: string) => KubekeelError {
  return (missing) =>
    new KubekeelError({
      code: "timed-out",
      cause: `could not ${purpose}: gave up waiting for ${missing}`,
      fix: "see `kubectl get events --all-namespaces`, then apply again",
    });
}

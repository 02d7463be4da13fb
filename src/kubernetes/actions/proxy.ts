import type { ActionContext } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError } from "../../errors.ts";
import { KubernetesApi } from "../client.ts";
import { type ConfigMap, configMapPath, kubeProxyPath, type Workload } from "../objects.ts";

export interface ProxyAmendment {
  readonly api: readonly Endpoint[];
  readonly image: string;
  /** The keys of its ConfigMap that change. */
  readonly data: ConfigMap["data"];
}

/** kubeadm would replace all of an adopted kube-proxy, and with that whatever the operator has added. */
export async function amendProxy({ api: servers, image, data }: ProxyAmendment, context: ActionContext): Promise<void> {
  const api = new KubernetesApi(context.channels, servers);
  await api.patch(configMapPath("kube-proxy"), { data });
  const check = async (): Promise<string | undefined> => {
    const found = await api.get<Workload & { metadata: { resourceVersion: string } }>(kubeProxyPath);
    const [first, ...others] = found?.spec?.template?.spec?.containers ?? [];
    if (!found || first?.image === image) return undefined;
    const template = { spec: { containers: [{ ...first, image }, ...others] } };
    const { resourceVersion } = found.metadata;
    const isWritten = await api.patch(kubeProxyPath, { metadata: { resourceVersion }, spec: { template } });
    return isWritten ? undefined : "other writers of its DaemonSet";
  };
  const failure = (missing: string): KubekeelError =>
    new KubekeelError({
      code: "api-request-failed",
      cause: `could not change kube-proxy's image: gave up waiting for ${missing}`,
      fix: "see `kubekeel status`, then apply again",
    });
  await waitUntil({ seconds: 20, check, failure }, context);
}

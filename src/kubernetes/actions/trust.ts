import type { ActionContext, Handlers } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError } from "../../errors.ts";
import type { Material } from "../../pki/material.ts";
import { KubernetesApi } from "../client.ts";
import { type ConfigMap, configMapPath } from "../objects.ts";
import { rollWorkload } from "./addons.ts";

interface Trust {
  readonly api: readonly Endpoint[];
  readonly authority: Material;
}

export type TrustAction =
  | ({ readonly type: "publish-client-ca"; readonly key: string } & Trust)
  | ({ readonly type: "await-root-ca" } & Trust)
  /** `authority` is whatever the pods read only as they start. Those that started with it are left alone. */
  | ({ readonly type: "roll-readers"; readonly paths: readonly string[] } & Trust);

export const trustHandlers: Handlers<TrustAction> = {
  // API servers add their CAs to this map for aggregated servers, and remove none before it expires.
  async "publish-client-ca"({ api: servers, key, authority }, { channels, keyring }) {
    const api = new KubernetesApi(channels, servers);
    const path = configMapPath("extension-apiserver-authentication");
    if (await api.get(path)) await api.patch(path, { data: { [key]: await keyring.text(authority) } });
  },
  "await-root-ca": awaitRootCa,
  async "roll-readers"({ api, paths, authority }, context) {
    const inputs = await context.keyring.text(authority);
    // A network plugin's pods go before those that depend on them.
    for (const path of paths) {
      if (await new KubernetesApi(context.channels, api).get(path)) await rollWorkload({ api, path, inputs }, context);
    }
  },
};

async function awaitRootCa({ api: servers, authority }: Trust, context: ActionContext): Promise<void> {
  const api = new KubernetesApi(context.channels, servers);
  const wanted = (await context.keyring.text(authority)).trim();
  const check = async (): Promise<string | undefined> => {
    const published = await api.get<ConfigMap>(configMapPath("kube-root-ca.crt"));
    return published?.data?.["ca.crt"]?.trim() === wanted ? undefined : "the controller manager to publish the CA";
  };
  const failure = (missing: string): KubekeelError =>
    new KubekeelError({
      code: "timed-out",
      cause: `gave up waiting for ${missing} in the ConfigMap kube-root-ca.crt`,
      fix: "see its log in /var/log/containers on the control-plane hosts, then run the command again",
    });
  await waitUntil({ seconds: 180, check, failure }, context);
}

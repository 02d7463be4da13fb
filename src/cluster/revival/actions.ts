import type { Handlers } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import type { Step } from "../../engine/step.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError } from "../../errors.ts";
import { type RebuildAction, rebuildHandlers } from "../../etcd/rebuild-actions.ts";
import { type K3sResetAction, k3sResetHandlers } from "../../k3s/actions/reset.ts";
import { watchControllers } from "../../kubernetes/actions/controllers.ts";
import { KubernetesApi } from "../../kubernetes/client.ts";
import type { ClusterAction } from "../plan.ts";

/** What only `restore` and `recover` do. */
export type RevivalAction =
  RebuildAction | K3sResetAction | { readonly type: "await-controllers"; readonly api: readonly Endpoint[] };

export type RevivalStep = Step<ClusterAction | RevivalAction>;

export const revivalHandlers: Handlers<RevivalAction> = {
  ...rebuildHandlers,
  ...k3sResetHandlers,

  "await-controllers"({ api }, context) {
    const isAtWork = watchControllers(new KubernetesApi(context.channels, api));
    const check = async (): Promise<string | undefined> => ((await isAtWork()) ? undefined : "a controller manager");
    const failure = (missing: string): KubekeelError =>
      new KubekeelError({
        code: "timed-out",
        cause: `gave up waiting for ${missing}`,
        fix: "see its log in /var/log/containers on the control plane, then run the command again",
      });
    return waitUntil({ seconds: 180, check, failure }, context);
  },
};

import type { KubernetesApi } from "../client.ts";

const leasePath = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager";

/** A new leader spends about this long on starting its controllers and filling their caches. */
const warmUpMs = 10_000;

/**
 * Tells, when asked again and again, once a controller manager is at work. The last host's turn may have ended its
 * leader, and until another has taken over, an evicted pod stays in its Services and gets no replacement.
 */
export function watchControllers(api: KubernetesApi): () => Promise<boolean> {
  let firstSeen: string | undefined;
  let isAtWork = false;
  return async () => {
    if (isAtWork) return true;
    const lease = await api.get<{ spec: { acquireTime: string; renewTime: string } }>(leasePath);
    // A lone server may hold no elections.
    if (!lease) return true;
    const { acquireTime, renewTime } = lease.spec;
    firstSeen ??= renewTime;
    isAtWork = renewTime !== firstSeen && Date.parse(renewTime) - Date.parse(acquireTime) >= warmUpMs;
    return isAtWork;
  };
}

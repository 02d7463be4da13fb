import type { KubernetesSpec, Strings } from "../cluster.ts";
import { union } from "../dialects/layout.ts";
import type { Context } from "./context.ts";
import { toStrings } from "./fold.ts";

/** Gives each host's proxy variables. The long list of exceptions is made once, and only if a host has a proxy. */
export function proxyEnvironments(context: Context, kubernetes: KubernetesSpec | undefined): (host: string) => Strings {
  const { read } = context;
  let generated: string | undefined;

  return (host) => {
    const proxies = toStrings({ HTTP_PROXY: read.get("http_proxy", host), HTTPS_PROXY: read.get("https_proxy", host) });
    if (Object.keys(proxies).length === 0) return {};

    const own = read.get("no_proxy", host)?.join(",");
    if (own === undefined) generated ??= clusterExceptions(context, kubernetes).join(",");
    const parts = [own ?? generated, ...(read.get("additional_no_proxy", host) ?? [])];
    return { ...proxies, NO_PROXY: parts.filter(Boolean).join(",") };
  };
}

function clusterExceptions({ read, layout, addresses }: Context, kubernetes: KubernetesSpec | undefined): string[] {
  const workers = read.get("no_proxy_exclude_workers") ? [] : layout.workers;
  const hosts = union(layout.members, layout.controlPlane, workers).flatMap((host) => {
    const { address, accessAddress } = addresses.get(host) ?? {};
    return [address, accessAddress];
  });
  const inCluster = kubernetes && [
    kubernetes.serviceSubnet,
    kubernetes.podSubnet,
    ".svc",
    `.${kubernetes.dnsDomain}`,
    kubernetes.outsideBalancer?.name,
    kubernetes.outsideBalancer?.address,
  ];
  const entries = ["localhost", "127.0.0.1", ...(inCluster ?? []), ...hosts];
  return [...new Set(entries)].filter((entry) => entry !== undefined);
}

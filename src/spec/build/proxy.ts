import type { HostSpec, KubernetesSpec } from "../cluster.ts";
import { union } from "../dialects/layout.ts";
import type { Context } from "./context.ts";
import { toStrings } from "./fold.ts";

type Proxy = Pick<HostSpec, "proxyEnvironment" | "lacksExceptions">;

/** Gives each host's proxy variables. The long list of exceptions is made once, and only if a host has a proxy. */
export function proxyEnvironments(context: Context, kubernetes: KubernetesSpec | undefined): (host: string) => Proxy {
  const { read } = context;
  let generated: string | undefined;
  let isAnyUnknown: boolean | undefined;

  return (host) => {
    const proxies = toStrings({ HTTP_PROXY: read.get("http_proxy", host), HTTPS_PROXY: read.get("https_proxy", host) });
    if (Object.keys(proxies).length === 0) return { proxyEnvironment: {} };

    const own = read.get("no_proxy", host)?.join(",");
    if (own === undefined) {
      generated ??= clusterExceptions(context, kubernetes).join(",");
      isAnyUnknown ??= exceptedHosts(context).some((peer) => !context.addresses.get(peer)?.address);
    }
    const parts = [own ?? generated, ...(read.get("additional_no_proxy", host) ?? [])];
    const proxyEnvironment = { ...proxies, NO_PROXY: parts.filter(Boolean).join(",") };
    return own === undefined && isAnyUnknown ? { proxyEnvironment, lacksExceptions: true } : { proxyEnvironment };
  };
}

function exceptedHosts({ read, layout }: Context): readonly string[] {
  return union(layout.members, layout.controlPlane, read.get("no_proxy_exclude_workers") ? [] : layout.workers);
}

function clusterExceptions(context: Context, kubernetes: KubernetesSpec | undefined): string[] {
  const hosts = exceptedHosts(context).flatMap((host) => {
    const { address, accessAddress } = context.addresses.get(host) ?? {};
    return [address, accessAddress];
  });
  const inCluster = kubernetes && [
    kubernetes.serviceSubnet,
    kubernetes.podSubnet,
    ".svc",
    `.${kubernetes.dnsDomain}`,
    kubernetes.outsideBalancer?.name,
    kubernetes.outsideBalancer?.address,
    context.read.get("kubekeel_vip"),
  ];
  const entries = ["localhost", "127.0.0.1", ...(inCluster ?? []), ...hosts];
  return [...new Set(entries)].filter((entry) => entry !== undefined);
}

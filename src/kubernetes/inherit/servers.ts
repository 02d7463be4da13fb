import type { KubernetesSpec } from "../../spec/cluster.ts";
import type { InheritedCluster } from "../../spec/inheritance/node.ts";
import type { Issuer } from "../certificates.ts";
import type { Address, Node } from "../node.ts";

export function addressOf(server: string | undefined): Address | undefined {
  const [, host, port = 443] = /^https:\/\/([^/:]+)(?::(\d+))?\/?$/.exec(server ?? "") ?? [];
  return host ? { host, port: Number(port) } : undefined;
}

export function isLoopback({ host }: Address): boolean {
  return host === "localhost" || host === "127.0.0.1";
}

function isBalancedAsBefore(kubernetes: KubernetesSpec, { balancer, endpoint }: InheritedCluster): boolean {
  const { localBalancer: local, outsideBalancer: outside } = kubernetes;
  if (balancer.kind === "local") return local?.port === balancer.port;
  return balancer.kind === "none"
    ? !local && !outside
    : outside?.name === endpoint.host && outside.port === endpoint.port;
}

/**
 * In an adopted cluster a client goes on dialling what it dials, until that no longer leads to the API or the inventory
 * asks for another balancer. No `node` stands for a client that runs on every node.
 */
export function keptServer(
  { kubernetes, apiAddresses }: Pick<Issuer, "kubernetes" | "apiAddresses">,
  node: Pick<Node, "controlPlane" | "observed"> | undefined,
  server: string | undefined,
): string | undefined {
  const { inherited, apiPort, localBalancer, outsideBalancer } = kubernetes;
  const address = addressOf(server);
  if (!inherited || !address) return undefined;
  const { host, port } = address;
  const isOwn = isLoopback(address) || host === node?.observed.spec.address;
  if (node?.controlPlane && isOwn && port === apiPort) return server;
  if (!isBalancedAsBefore(kubernetes, inherited)) return undefined;
  if (isLoopback(address)) return port === localBalancer?.port ? server : undefined;
  const isOutside = host === outsideBalancer?.name && port === outsideBalancer.port;
  return isOutside || (apiAddresses.includes(host) && port === apiPort) ? server : undefined;
}

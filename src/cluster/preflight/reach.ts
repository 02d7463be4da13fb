import type { ObservedHost } from "../../engine/observed-host.ts";
import { type Destination, unreachableFrom } from "../../host/reach.ts";
import type { ClusterSpec } from "../../spec/cluster.ts";
import type { K3sSpec } from "../../spec/k3s.ts";
import type { Fleet } from "../fleet.ts";
import type { UnlessSilent } from "../unreachable.ts";
import type { Finding } from "./finding.ts";
import { checkAddresses } from "./fit.ts";
import { k3sPortsOn } from "./k3s.ts";
import { isNew } from "./ports.ts";

interface Route extends Destination {
  readonly peer: string;
  readonly service: string;
}

/** Each connection that the cluster will depend on and has never made is tried first. A converged one tries none. */
export async function checkReach(
  fleet: Fleet,
  { k3s }: ClusterSpec,
  hosts: readonly ObservedHost[],
  unlessSilent: UnlessSilent,
): Promise<readonly Finding[]> {
  // A wrong `ip` is reported as that, and whoever really has the address is not dialled.
  const servers = hosts
    .filter(({ layout }) => layout.members.length > 0 || layout.node?.controlPlane || layout.k3s?.role === "server")
    .filter((host) => checkAddresses(host).length === 0);
  const findings = await fleet.each(hosts, async (host) => {
    const routes = servers.flatMap((peer) =>
      peer === host ? [] : [...newRoutes(host, peer), ...(k3s ? newK3sRoutes(k3s, host, peer) : [])],
    );
    if (routes.length === 0) return [];
    const options = { signal: fleet.signal, timeoutMs: 30_000 };
    const blocked = await unlessSilent(host.name, unreachableFrom(fleet.connectionTo(host.name), routes, options));
    return blocked.map(
      ({ peer, service, address, port }): Finding => ({
        code: "peer-unreachable",
        host: host.name,
        cause: `it cannot reach ${service} on ${peer}, at ${address}:${port}`,
        fix: "open that port in the firewalls between them, or correct `ip` or `access_ip`",
      }),
    );
  });
  return findings.flat();
}

function newRoutes(host: ObservedHost, peer: ObservedHost): readonly Route[] {
  const { members, node, k3s } = host.layout;
  const client = (node?.controlPlane && "kubelet") || (k3s?.role === "server" && k3s.unit);
  const toEtcd = peer.layout.members.flatMap(({ unit, accessAddress: address, peerPort, clientPort }) => {
    const asPeer = members.some((own) => own.unit === unit) && (isNew(host, unit) || isNew(peer, unit));
    const asClient = client && (isNew(host, client) || isNew(peer, unit));
    const ports = [...(asPeer ? [peerPort] : []), ...(asClient ? [clientPort] : [])];
    return ports.map((port) => ({ peer: peer.name, service: unit, address, port }));
  });
  const api = peer.layout.node;
  const dialsApi = node && api?.controlPlane && (isNew(host, "kubelet") || isNew(peer, "kubelet"));
  return dialsApi
    ? [...toEtcd, { peer: peer.name, service: "the API", address: api.accessAddress, port: api.apiPort }]
    : toEtcd;
}

function newK3sRoutes(k3s: K3sSpec, host: ObservedHost, peer: ObservedHost): readonly Route[] {
  const [own, server] = [host.layout.k3s, peer.layout.k3s];
  if (!own || server?.role !== "server" || !(isNew(host, own.unit) || isNew(peer, server.unit))) return [];
  const toEtcd = k3sPortsOn(k3s, peer).filter(({ user }) => user === "etcd" && own.role === "server");
  return [
    { peer: peer.name, service: "the API", address: server.accessAddress, port: server.httpsPort },
    ...toEtcd.map(({ port }) => ({ peer: peer.name, service: "etcd", address: server.address, port })),
  ];
}

import type { ObservedHost } from "../../engine/observed-host.ts";
import { type Destination, unreachableFrom } from "../../host/reach.ts";
import type { Fleet } from "../fleet.ts";
import type { Finding } from "./finding.ts";
import { checkAddresses } from "./fit.ts";
import { isNew } from "./ports.ts";

interface Route extends Destination {
  readonly peer: string;
  readonly service: string;
}

/** Each connection that the cluster will depend on and has never made is tried first. A converged one tries none. */
export async function checkReach(fleet: Fleet, hosts: readonly ObservedHost[]): Promise<readonly Finding[]> {
  // A wrong `ip` is reported as that, and whoever really has the address is not dialled.
  const servers = hosts
    .filter(({ layout }) => layout.members.length > 0 || layout.node?.controlPlane)
    .filter((host) => checkAddresses(host).length === 0);
  const findings = await fleet.each(hosts, async (host) => {
    const routes = servers.flatMap((peer) => (peer === host ? [] : newRoutes(host, peer)));
    if (routes.length === 0) return [];
    const blocked = await unreachableFrom(fleet.connectionTo(host.name), routes, {
      signal: fleet.signal,
      timeoutMs: 30_000,
    });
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
  const { members, node } = host.layout;
  const toEtcd = peer.layout.members.flatMap(({ unit, accessAddress: address, peerPort, clientPort }) => {
    const asPeer = members.some((own) => own.unit === unit) && (isNew(host, unit) || isNew(peer, unit));
    const asClient = node?.controlPlane && (isNew(host, "kubelet") || isNew(peer, unit));
    const ports = [...(asPeer ? [peerPort] : []), ...(asClient ? [clientPort] : [])];
    return ports.map((port) => ({ peer: peer.name, service: unit, address, port }));
  });
  const api = peer.layout.node;
  const dialsApi = node && api?.controlPlane && (isNew(host, "kubelet") || isNew(peer, "kubelet"));
  return dialsApi
    ? [...toEtcd, { peer: peer.name, service: "the API", address: api.accessAddress, port: api.apiPort }]
    : toEtcd;
}

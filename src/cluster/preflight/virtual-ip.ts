import type { ObservedHost } from "../../engine/observed-host.ts";
import { neighbourAt } from "../../host/reach.ts";
import type { VirtualIpSpec } from "../../spec/cluster.ts";
import type { Fleet } from "../fleet.ts";
import { interfaceFor, vipPaths } from "../virtual-ip/layout.ts";
import type { Finding } from "./finding.ts";

/** Each control-plane host must be on the address's link, and an address that is new to the cluster must be free. */
export async function checkVirtualIp(
  fleet: Fleet,
  vip: VirtualIpSpec | undefined,
  hosts: readonly ObservedHost[],
): Promise<readonly Finding[]> {
  const holders = hosts.filter(({ layout }) => layout.virtualIp);
  if (!vip || !holders[0]) return [];
  const { address } = vip;
  const offLink = holders.flatMap((host): readonly Finding[] => {
    const link = interfaceFor(vip, host);
    if (host.facts.addresses.some((own) => own.interface === link)) return [];
    const cause = link ? `it has no address on ${link}` : `none of its subnets holds kubekeel_vip (${address})`;
    const fix = "choose an address on a link that all control-plane hosts share, or set kubekeel_vip_interface";
    return [{ code: "address-not-local", host: host.name, cause, fix }];
  });
  const isOwn = hosts.some(({ files }) => files.get(vipPaths.config)?.includes(` ${address}/32`));
  if (offLink.length > 0 || isOwn) return offLink;

  const owner =
    hosts.find(({ facts }) => facts.addresses.some((own) => own.address === address))?.name ??
    (await neighbourAt(fleet.connectionTo(holders[0].name), address, { signal: fleet.signal }));
  if (!owner) return [];
  const fix = "choose a free address, or first stop what holds this one, such as kube-vip";
  return [{ code: "host-duplicate", cause: `kubekeel_vip (${address}) is in use, by ${owner}`, fix }];
}

import type { ObservedHost } from "../../engine/observed-host.ts";
import { listHosts } from "../../errors.ts";
import { neighbourAt } from "../../host/reach.ts";
import { linesOf } from "../../host/script.ts";
import { hostsFile, hostsLineTag } from "../../host/system.ts";
import { parseKubeconfig } from "../../kubernetes/kubeconfig.ts";
import { paths } from "../../kubernetes/layout.ts";
import type { VirtualIpSpec } from "../../spec/cluster.ts";
import type { Fleet } from "../fleet.ts";
import { configuredAddress } from "../virtual-ip/files.ts";
import { interfaceFor } from "../virtual-ip/layout.ts";
import type { Finding } from "./finding.ts";

/** Each control-plane host must be on the address's link, and an address that is new to the cluster must be free. */
export async function checkVirtualIp(
  fleet: Fleet,
  vip: VirtualIpSpec | undefined,
  hosts: readonly ObservedHost[],
): Promise<readonly Finding[]> {
  const holders = hosts.filter(({ layout }) => layout.virtualIp);
  const ofFormer = checkFormerAddress(vip, hosts);
  if (!vip || !holders[0] || ofFormer.length > 0) return ofFormer;
  const { address } = vip;
  const offLink = holders.flatMap((host): readonly Finding[] => {
    const link = interfaceFor(vip, host);
    if (host.facts.addresses.some((own) => own.interface === link)) return [];
    const cause = link ? `it has no address on ${link}` : `none of its subnets holds kubekeel_vip (${address})`;
    const fix = "choose an address on a link that all control-plane hosts share, or set kubekeel_vip_interface";
    return [{ code: "address-not-local", host: host.name, cause, fix }];
  });
  if (offLink.length > 0 || hosts.some((host) => configuredAddress(host) === address)) return offLink;

  const owner =
    hosts.find(({ facts }) => facts.addresses.some((own) => own.address === address))?.name ??
    (await neighbourAt(fleet.connectionTo(holders[0].name), address, { signal: fleet.signal }));
  if (!owner) return holders.flatMap(warnOfSelinux);
  const fix = "choose a free address, or first stop what holds this one, such as kube-vip";
  return [{ code: "host-duplicate", cause: `kubekeel_vip (${address}) is in use, by ${owner}`, fix }];
}

function warnOfSelinux({ name, facts }: ObservedHost): readonly Finding[] {
  if (!facts.selinuxEnforcing) return [];
  const cause =
    "SELinux may keep keepalived from asking the API server, and the virtual IP then stays with one that is down";
  const fix = "run `setsebool -P keepalived_connect_any on`";
  return [{ code: "selinux-enforcing", host: name, cause, fix, onlyWarns: true }];
}

/** Kubelets are moved in turns, and each would be cut off from the moment that the address goes until its own. */
function checkFormerAddress(vip: VirtualIpSpec | undefined, hosts: readonly ObservedHost[]): readonly Finding[] {
  const former = hosts.map(configuredAddress).find((address) => address && address !== vip?.address);
  const dialling = (former ? hosts : []).filter(({ files }) => {
    const name = parseKubeconfig(files.get(paths.kubeletKubeconfig)).server?.replace(/^https:\/\/|:\d+$/g, "");
    return name === former || linesOf(files.get(hostsFile)).includes(`${former} ${name} ${hostsLineTag}`);
  });
  if (dialling.length === 0) return [];
  return [
    {
      code: "change-unsupported",
      cause: `the inventory gives up the virtual IP ${former}, through which ${listHosts(dialling.map(({ name }) => name))} reach the API`,
      fix: "keep it, and first apply with another balancer for them, such as loadbalancer_apiserver_localhost",
    },
  ];
}

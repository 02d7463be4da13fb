import { isIn } from "../addresses.ts";
import type { VirtualIpSpec } from "../cluster.ts";
import type { Context } from "./context.ts";

interface Api {
  readonly port: number;
  readonly podSubnet: string;
  readonly serviceSubnet: string;
}

export function buildVirtualIp({ read, layout, addresses }: Context, api: Api): VirtualIpSpec | undefined {
  const address = read.get("kubekeel_vip");
  if (!address) return undefined;
  const fix = "choose an address that nothing else has, in the subnet of the control-plane hosts";
  const [owner] = [...addresses].find(([, own]) => own.address === address || own.accessAddress === address) ?? [];
  if (owner) read.refuse(["kubekeel_vip"], { cause: `kubekeel_vip is ${address}, the address of ${owner}`, fix });
  const covering = [api.podSubnet, api.serviceSubnet].find((subnet) => isIn(subnet)(address));
  if (covering) {
    const cause = `kubekeel_vip (${address}) is in ${covering}, which is for pods or Services`;
    read.refuse(["kubekeel_vip"], { code: "subnets-overlap", cause, fix });
  }
  const interfaces = layout.controlPlane.flatMap((host) => {
    const named = read.get("kubekeel_vip_interface", host);
    return named ? [[host, named] as const] : [];
  });
  return { address, port: api.port, interfaces: Object.fromEntries(interfaces) };
}

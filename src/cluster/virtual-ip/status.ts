import { listHosts, type Problem } from "../../errors.ts";
import type { RecordedHost } from "../recorded.ts";
import { vipUnit } from "./layout.ts";

export function vipStatus(hosts: readonly RecordedHost[]): { readonly problems: readonly Problem[] } {
  const address = hosts.find(({ record }) => record.layout.virtualIp)?.record.layout.virtualIp?.address;
  if (!address) return { problems: [] };
  const holders = hosts.filter(({ facts }) => facts.addresses.some((own) => own.address === address));
  return {
    problems:
      holders.length === 1
        ? []
        : [
            notOneHolder(
              address,
              holders.map(({ name }) => name),
            ),
          ],
  };
}

export function notOneHolder(address: string, holders: readonly string[]): Problem {
  const code = "virtual-ip-failed";
  if (holders.length === 0) {
    return {
      code,
      cause: `no host that answers holds the virtual IP ${address}`,
      fix: `see \`journalctl -u ${vipUnit}\` on the control-plane hosts`,
    };
  }
  return {
    code,
    cause: `${listHosts(holders)} all hold the virtual IP ${address}`,
    fix: "let VRRP, IP protocol 112, pass between them",
  };
}

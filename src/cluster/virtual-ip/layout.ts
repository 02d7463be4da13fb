import type { ObservedHost } from "../../engine/observed-host.ts";
import type { HostFacts } from "../../host/facts.ts";
import type { Layout } from "../../host/record.ts";
import type { Questions } from "../../host/state.ts";
import { unitPath } from "../../host/unit-file.ts";
import { isIn } from "../../spec/addresses.ts";
import type { VirtualIpSpec } from "../../spec/cluster.ts";

/** A unit and files of its own, so that a keepalived which the operator runs is left alone. */
export const vipUnit = "kubekeel-vip";

export const vipPidFile = `/run/${vipUnit}.pid`;

/** How keepalived asks its host's API server. */
export const readyCheck = { everySeconds: 1, maxSeconds: 2 } as const;

export const vipPaths = {
  config: "/etc/keepalived/kubekeel.conf",
  script: "/etc/keepalived/kubekeel.sh",
  unit: unitPath(vipUnit),
} as const;

export function vipQuestions(facts: HostFacts, layout: Layout): readonly Questions[] {
  const isConcerned = layout.virtualIp || facts.ownFiles.has(vipPaths.unit);
  return isConcerned ? [{ files: Object.values(vipPaths), units: [vipUnit] }] : [];
}

export function interfaceFor(
  { address, interfaces }: VirtualIpSpec,
  { name, facts }: ObservedHost,
): string | undefined {
  const ipv4 = facts.addresses.filter((own) => own.address !== address && !own.address.includes(":"));
  const found = ipv4.find((own) => isIn(`${own.address}/${own.prefixLength}`)(address));
  return Object.hasOwn(interfaces, name) ? interfaces[name] : found?.interface;
}

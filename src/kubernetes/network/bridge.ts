import type { WantedFile } from "../../engine/wanted-files.ts";
import { KubekeelError } from "../../errors.ts";
import { commandLine, managedNotice, serviceFile, unitPath } from "../../host/unit-file.ts";
import type { KubernetesSpec } from "../../spec/cluster.ts";
import { sh } from "../../ssh/quote.ts";
import { paths } from "../layout.ts";
import type { Node } from "../node.ts";
import { contains, subnetsOf } from "../subnets.ts";

export const bridgeUnit = "kubekeel-pod-network";
export const bridgeChain = "KUBEKEEL-PODS";
export const bridgeConfigPath = `${paths.cniConfigs}/10-kubekeel-bridge.conflist`;
export const routingScriptPath = `${paths.configDir}/pod-network.sh`;

export interface Route {
  readonly subnet: string;
  readonly via: string;
}

/**
 * A subnet for each node, by its name. One that a Node object or a host already has stays its own; a new node gets the
 * lowest that is free. `routed` has the address to which the hosts now send each subnet.
 */
export function assignSubnets(
  { podSubnet, nodePrefixLength }: KubernetesSpec,
  nodes: readonly Node[],
  registered: ReadonlyMap<string, string>,
  routed: ReadonlyMap<string, string> = new Map(),
): ReadonlyMap<string, string> {
  const assigned = new Map(registered);
  const taken = new Set(assigned.values());
  const assign = (name: string, subnet: string): void => {
    assigned.set(name, subnet);
    taken.add(subnet);
  };
  const fits = (subnet: string): boolean =>
    subnet.endsWith(`/${nodePrefixLength}`) && contains(podSubnet, subnet.replace(/\/.*/, ""));
  for (const { name, observed } of nodes) {
    const subnet = /"subnet": "([\d.]+\/\d+)"/.exec(observed.files.get(bridgeConfigPath) ?? "")?.[1];
    if (subnet && fits(subnet) && !assigned.has(name) && !taken.has(subnet)) assign(name, subnet);
  }
  const routedTo = new Map([...routed].map(([subnet, via]) => [via, subnet]));
  for (const { name, observed } of nodes) {
    const subnet = routedTo.get(observed.spec.address);
    if (subnet && fits(subnet) && !assigned.has(name) && !taken.has(subnet)) assign(name, subnet);
  }

  const candidates = subnetsOf(podSubnet, nodePrefixLength);
  for (const { name, host } of nodes) {
    while (!assigned.has(name)) {
      const subnet = candidates.next().value;
      if (!subnet) {
        const cause = `every /${nodePrefixLength} of ${podSubnet} is taken`;
        throw new KubekeelError({
          code: "topology-invalid",
          host,
          cause,
          fix: "first remove the nodes that are gone for good, with --prune",
        });
      }
      if (!taken.has(subnet) && !routed.has(subnet)) assign(name, subnet);
    }
  }
  return assigned;
}

/** The same on every node, which skips its own line: 5,000 nodes then share one text. */
export function routingScript(podSubnet: string, routes: readonly Route[]): string {
  const lines = routes.map(({ subnet, via }) => sh`route ${subnet} ${via}\n`);
  return `${managedNotice}${sh`pods=${podSubnet} chain=${bridgeChain}`} own=$1
route() { [ "$1" = "$own" ] || ip route replace "$1" via "$2"; }
rule() { table=$1 verb=$2; shift 2; iptables -w -t "$table" -C "$@" 2>/dev/null || iptables -w -t "$table" "$verb" "$@"; }

for table in nat filter; do iptables -w -t $table -N $chain 2>/dev/null || true; done
# Pods see each other's own addresses, and the world sees the node's.
rule nat -A $chain -s "$own" ! -d $pods -j MASQUERADE
rule nat -A POSTROUTING -j $chain
rule filter -A $chain -s $pods -j ACCEPT
rule filter -A $chain -d $pods -j ACCEPT
rule filter -A FORWARD -j $chain

${lines.join("")}`;
}

export function routesIn(script: string): readonly Route[] {
  return [...script.matchAll(/^route '([\d./]+)' '([\d.]+)'$/gm)].map(([, subnet = "", via = ""]) => ({ subnet, via }));
}

export function bridgeFiles(subnet: string, script: string): readonly WantedFile[] {
  const plugins = [
    {
      type: "bridge",
      bridge: "cni0",
      isGateway: true,
      hairpinMode: true,
      ipam: { type: "host-local", subnet, routes: [{ dst: "0.0.0.0/0" }] },
    },
    { type: "portmap", capabilities: { portMappings: true } },
  ];
  const unit = serviceFile(
    {
      Description: "Routes and masquerading for pods",
      Before: "kubelet.service",
      // When it restarts, networkd deletes the routes that are not its own.
      After: "systemd-networkd.service",
      PartOf: "systemd-networkd.service",
    },
    { Type: "oneshot", RemainAfterExit: "yes", ExecStart: commandLine("/bin/sh", "-e", routingScriptPath, subnet) },
  );
  const restarts = [bridgeUnit];
  return [
    {
      path: bridgeConfigPath,
      kind: "public",
      content: `${JSON.stringify({ cniVersion: "1.0.0", name: "pods", plugins }, null, 2)}\n`,
    },
    { path: routingScriptPath, kind: "public", content: script, restarts },
    { path: unitPath(bridgeUnit), kind: "public", content: unit, restarts },
  ];
}

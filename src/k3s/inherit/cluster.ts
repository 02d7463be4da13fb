import { cannotAdopt, type Legacy } from "../../engine/legacy.ts";
import type { K3sSpec } from "../../spec/k3s.ts";
import type { NodeLegacy } from "./legacy.ts";

/** Adds what no host can tell alone. Pure. */
export function joinLegacies(nodes: ReadonlyMap<string, NodeLegacy>): ReadonlyMap<string, Legacy> {
  const all = [...nodes.values()];
  const servers = all.filter(({ layout }) => layout.role === "server");
  const names = servers.flatMap(({ k3s }) => [k3s.options["tls-san"], k3s.beside?.options["tls-san"]].flat());
  // Nodes that cannot pull k3s's images must get the next release's too.
  const airgap = all.every(({ hasImages }) => hasImages) && { k3s_airgap: true };
  const embedded = servers.some(({ isMember }) => isMember) && { k3s_etcd_datastore: true };
  const agentsHaveToken = servers.some(({ hasAgentToken }) => hasAgentToken);
  const isDualStack = servers.some(({ k3s }) =>
    hasTwin(k3s.options["cluster-cidr"] ?? k3s.beside?.options["cluster-cidr"]),
  );

  return new Map(
    [...nodes].map(([host, node]): [string, Legacy] => {
      const { settings, ownSettings, claims, services, formed, marks, obstacles = [] } = node;
      const exposure = cannotAdopt(
        host,
        "it joined with a bootstrap token, and kubekeel would give it the servers' token, which opens the CAs' keys",
        "give the servers an agent-token first",
      );
      // The inventory is no way out, since it counts only after the adoption.
      const halfAddressed = cannotAdopt(
        host,
        "the cluster is dual-stack, and the node-ip that kubekeel would write has no IPv6 address",
        `set node-ip in ${node.layout.configFile} to its Node's addresses, as IPV4,IPV6; that needs no restart`,
      );
      return [
        host,
        {
          ...{ ownSettings, claims, services, formed, marks },
          settings: { ...settings, ...airgap, ...embedded },
          k3s: { ...node.k3s, registration: fixedAddress(node.joinUrl, names) },
          obstacles: [
            ...obstacles,
            ...(node.hasBootstrapToken && !agentsHaveToken ? [exposure] : []),
            ...(isDualStack && !hasTwin(node.k3s.options["node-ip"]) ? [halfAddressed] : []),
          ],
        },
      ];
    }),
  );
}

function hasTwin(value: unknown): boolean {
  return String(value).includes(",");
}

/** An address that the servers' certificate was told to name. Only the inventory can tell whether it is one server's. */
function fixedAddress(joinUrl = "", names: readonly unknown[]): K3sSpec["registration"] {
  const url = URL.canParse(joinUrl) ? new URL(joinUrl) : undefined;
  return url && names.includes(url.hostname) ? { address: url.hostname, port: Number(url.port || 443) } : undefined;
}

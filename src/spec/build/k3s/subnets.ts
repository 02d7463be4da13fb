import { isIn, overlap, prefixLength } from "../../addresses.ts";
import type { K3sSpec } from "../../k3s.ts";
import type { Context } from "../context.ts";
import type { Shared } from "./agreement.ts";
import type { NodeOptions } from "./options.ts";

export function buildSubnets(
  { addresses }: Context,
  nodes: readonly NodeOptions[],
  shared: Shared,
): Pick<K3sSpec, "podSubnet" | "serviceSubnet"> {
  const [podSubnet = "", podTwin] = String(shared["cluster-cidr"]).split(",");
  const [serviceSubnet = ""] = String(shared["service-cidr"]).split(",");
  const server = nodes.find(({ role, isKnown }) => role === "server" && isKnown);
  if (!server) return { podSubnet, serviceSubnet };

  if (overlap(podSubnet, serviceSubnet)) {
    const cause = `cluster-cidr (${podSubnet}) and service-cidr (${serviceSubnet}) overlap`;
    server.refuse(["cluster-cidr", "service-cidr"], { code: "subnets-overlap", cause, fix: "move one of them" });
  }
  for (const [key, subnet] of Object.entries({ "cluster-cidr": podSubnet, "service-cidr": serviceSubnet })) {
    const holds = isIn(subnet);
    const [host, { address = "" } = {}] = [...addresses].find(([, own]) => own.address && holds(own.address)) ?? [];
    if (host === undefined) continue;
    server.refuse([key], {
      code: "subnets-overlap",
      cause: `${key} (${subnet}) holds ${address}, the address of ${host}`,
      fix: `give the servers a ${key} that the hosts' network does not use`,
    });
  }

  const [dns] = server.list("cluster-dns");
  if (dns !== undefined && !isIn(serviceSubnet)(dns) && !server.list("disable").includes("coredns")) {
    const cause = `cluster-dns (${dns}) is outside service-cidr (${serviceSubnet})`;
    server.refuse(["cluster-dns"], { cause, fix: "remove it, to get the subnet's tenth address" });
  }
  refuseTooFewShares(server, podSubnet, nodes.length, shared["flannel-backend"] === "none");

  for (const node of podTwin ? nodes.filter((each) => each.isKnown && each.list("node-ip").length < 2) : []) {
    node.refuse(["node-ip"], {
      cause: "cluster-cidr is dual-stack, and node-ip has no IPv6 address",
      fix: "give each node a node-ip of the form IPV4,IPV6",
    });
  }
  return { podSubnet, serviceSubnet };
}

/** Another network plugin may well hand out addresses in its own way. */
function refuseTooFewShares(server: NodeOptions, podSubnet: string, nodes: number, flannelOff: boolean): void {
  const sizes = server
    .list("kube-controller-manager-arg")
    .map((arg) => /node-cidr-mask-size(?:-ipv4)?=(\d+)$/.exec(arg));
  const size = Number(sizes.findLast(Boolean)?.[1] ?? 24);
  const shares = Math.floor(2 ** (size - prefixLength(podSubnet)));
  if (flannelOff || shares >= nodes) return;
  server.refuse(["cluster-cidr"], {
    cause: `cluster-cidr (${podSubnet}) has room for ${shares} nodes with a /${size} each, and the cluster has ${nodes}`,
    fix: "widen it",
  });
}

import type { Problem } from "../../errors.ts";
import type { KubernetesSpec } from "../../spec/cluster.ts";
import { balancerOn } from "../balancer.ts";
import { isStacked } from "../layout.ts";
import type { Node } from "../node.ts";
import { adoptedBalancerOn } from "./balancer.ts";

/** What the inventory may ask of a cluster of kubekeel's own, and not of an adopted one. */
export function checkInherited(kubernetes: KubernetesSpec, node: Node): readonly Problem[] {
  const { host, inherited, observed, controlPlane } = node;
  if (!inherited) return [];
  const refuse = (cause: string, fix: string): readonly Problem[] => [{ code: "change-unsupported", host, cause, fix }];
  const replace = "or remove the host with --prune and add it again";

  const { address = observed.spec.address } = inherited.adopted ?? {};
  if (address !== observed.spec.address) {
    return refuse(
      `the inventory moves an adopted node to ${observed.spec.address}`,
      `set \`ip\` to ${address}, ${replace}`,
    );
  }
  if (controlPlane && isStacked(kubernetes) && !observed.spec.roles.includes("etcd")) {
    return refuse(
      "each API server of this cluster uses its own host's etcd, and this host has none",
      "put it in the group `etcd`",
    );
  }
  const [found, wanted, { balancer }] = [adoptedBalancerOn(node), balancerOn(kubernetes, node), inherited.cluster];
  if (found && wanted && balancer.kind === "local" && (found.type !== wanted.type || balancer.port !== wanted.port)) {
    const cause = `the inventory changes its adopted balancer, ${found.type} on port ${balancer.port}, to ${wanted.type} on ${wanted.port}`;
    return refuse(cause, `have the inventory say what runs, ${replace}`);
  }
  return [];
}

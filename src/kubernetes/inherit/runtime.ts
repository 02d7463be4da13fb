import { minorOf } from "../../artifacts/upgrade-paths.ts";
import type { Versions } from "../../artifacts/versions.ts";
import { presentVersion } from "../../host/programs.ts";
import type { Node } from "../node.ts";
import type { NodeObject } from "../objects.ts";
import type { KubernetesHealth } from "../observe.ts";

export function containerdVersionOf(node: NodeObject | undefined): string | undefined {
  return /^containerd:\/\/v?(\d+\.\d+\.\d+)/.exec(node?.status?.nodeInfo?.containerRuntimeVersion ?? "")?.[1];
}

/** The release of an adopted node's containerd, which the operator may have upgraded since. */
export function adoptedRuntimeOf({ name, inherited }: Node, { objects }: KubernetesHealth): string | undefined {
  const adopted = inherited?.adopted;
  return adopted && (containerdVersionOf(objects?.nodes.get(name)) ?? adopted.containerdVersion);
}

/** Until the first upgrade an adopted node's tools stay as they are, unless kubeadm must render its manifests and cannot. */
export function keepsTool(node: Node, program: "kubeadm" | "kubectl", { kubernetes }: Versions): boolean {
  const { inherited, observed, controlPlane } = node;
  if (!inherited?.adopted || inherited.cluster.version !== kubernetes) return false;
  const present = presentVersion(observed, program);
  return !controlPlane || program === "kubectl" || (present !== undefined && minorOf(present) === minorOf(kubernetes));
}

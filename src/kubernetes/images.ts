import type { KubernetesSpec, NodeSpec, Strings } from "../spec/cluster.ts";
import { balancerOn } from "./balancer.ts";
import { componentNames } from "./layout.ts";

interface Release {
  readonly kubernetes: KubernetesSpec;
  readonly version: string;
}

/** By add-on, the images whose pods may run on any node. */
export function addonImages({ kubernetes, version }: Release): Strings {
  const { repository, coredns } = kubernetes.images;
  return { ...(kubernetes.kubeProxy && { "kube-proxy": `${repository}/kube-proxy:v${version}` }), coredns };
}

/** All that the node needs, but for the network plugin's. */
export function nodeImages(release: Release, node: NodeSpec): readonly string[] {
  const { kubernetes, version } = release;
  const { repository, pause } = kubernetes.images;
  return [
    pause,
    balancerOn(kubernetes, node)?.image,
    ...(node.controlPlane ? componentNames : []).map((name) => `${repository}/${name}:v${version}`),
    ...Object.values(addonImages(release)),
  ].filter((image) => image !== undefined);
}

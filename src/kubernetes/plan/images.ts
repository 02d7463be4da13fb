import { containerdTraits } from "../../artifacts/versions.ts";
import { architectureOf, installStepId } from "../../engine/program-review.ts";
import { stepId } from "../../engine/step.ts";
import { markPath } from "../../host/files.ts";
import type { ImageDelivery } from "../../host/images.ts";
import { marks } from "../../host/record.ts";
import { isRunning } from "../../host/state.ts";
import { nodeImages } from "../images.ts";
import { folderOf, type Node } from "../node.ts";
import { hasRun } from "../programs.ts";
import type { KubernetesReview } from "../review.ts";
import { ids, type KubernetesStep, type Planning } from "./situation.ts";

/** Each image is delivered once. If the kubelet later collects it as garbage, that is no reason for a step. */
export function lackingImages(review: KubernetesReview, node: Node): readonly string[] {
  const { pause, coredns } = review.kubernetes.images;
  // An adopted node's runtime has its own pause image, and the cluster's DNS is left alone.
  const spared = node.inherited?.adopted ? [pause, coredns] : [];
  return nodeImages(review, node)
    .filter((image) => !spared.includes(image))
    .filter((image) => hasNoImages(node) || !node.observed.facts.marks.has(marks.image(image)));
}

function hasNoImages({ inherited, observed, containerd }: Node): boolean {
  return !inherited?.adopted && !observed.filledStores.has(containerd.rootDir);
}

function deliveryTo(node: Node, containerd: string): Omit<ImageDelivery, "image"> {
  return {
    architecture: architectureOf(node.observed),
    binDir: folderOf(node, "ctr"),
    proxy: node.observed.spec.proxyEnvironment,
    pullsInDaemon: containerdTraits(containerd).pullsInDaemon,
  };
}

/** `containerd` is the version that will take the images. */
export function planImages({ review, network }: Planning, node: Node, containerd: string): readonly KubernetesStep[] {
  const { host } = node;
  const images = lackingImages(review, node);
  if (images.length === 0) return [];
  const delivery = deliveryTo(node, containerd);
  const deliver = (image: string): KubernetesStep["actions"] => {
    if (!node.inherited?.adopted) return [{ type: "deliver-image", delivery: { ...delivery, image } }];
    // `ctr` knows nothing of the runtime's own mirrors and logins, so the operator may have pulled it.
    const mark = { path: markPath(marks.image(image)), kind: "public", content: "" } as const;
    return [
      { type: "deliver-image", delivery: { ...delivery, image, mayBeThere: true } },
      { type: "write-files", files: [mark] },
    ];
  };
  // The network's leave no sign in a later plan, so they go before those that do.
  const ofNetwork: KubernetesStep["actions"] =
    network && (hasNoImages(node) || !hasRun(node))
      ? [{ type: "deliver-network-images", input: network, nodes: [{ host, delivery }] }]
      : [];
  return [
    {
      id: ids.images(host),
      host,
      service: "containerd",
      summary: `fetch images: ${images.map((image) => image.replace(/.*\//, "")).join(", ")}`,
      reason: "not on the host",
      impact: "none",
      needs: [installStepId("containerd", host), ids.start("containerd", host), stepId("update-containerd", host)],
      actions: [...ofNetwork, ...images.flatMap(deliver)],
    },
  ];
}

/** For a change of the network plugin's release. A new node gets them with its other images. */
export function networkImagesForRunningNodes({
  review,
  network,
  versions,
  health,
}: Planning): KubernetesStep["actions"] {
  if (!network || !health.objects?.hasNetwork) return [];
  const nodes = review.nodes
    .filter((node) => hasRun(node) && isRunning(node.observed, "containerd"))
    .map((node) => ({ host: node.host, delivery: deliveryTo(node, versions.containerd) }));
  return [{ type: "deliver-network-images", input: network, nodes }];
}

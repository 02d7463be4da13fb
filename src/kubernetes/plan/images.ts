import { containerdTraits } from "../../artifacts/versions.ts";
import { installStepId } from "../../engine/program-review.ts";
import { stepId } from "../../engine/step.ts";
import { markPath } from "../../host/files.ts";
import { marks } from "../../host/record.ts";
import type { Strings } from "../../spec/cluster.ts";
import { balancerOn } from "../balancer.ts";
import { componentNames } from "../layout.ts";
import { folderOf, type Node } from "../node.ts";
import type { KubernetesReview } from "../review.ts";
import { ids, type KubernetesStep } from "./situation.ts";

/** By add-on, the images whose pods may run on any node. */
export function addonImages({ kubernetes, version }: KubernetesReview): Strings {
  const { repository, coredns } = kubernetes.images;
  return { ...(kubernetes.kubeProxy && { "kube-proxy": `${repository}/kube-proxy:v${version}` }), coredns };
}

/** Each image is delivered once. If the kubelet later collects it as garbage, that is no reason for a step. */
export function lackingImages(review: KubernetesReview, node: Node): readonly string[] {
  const { kubernetes, version } = review;
  const { observed } = node;
  const { repository, pause } = kubernetes.images;
  const isAdopted = node.inherited?.adopted !== undefined;
  // An adopted node's runtime has its own pause image, and the cluster's DNS is left alone.
  const spared = isAdopted ? [pause, kubernetes.images.coredns] : [];
  const wanted = [
    pause,
    balancerOn(kubernetes, node)?.image,
    ...(node.controlPlane ? componentNames : []).map((name) => `${repository}/${name}:v${version}`),
    ...Object.values(addonImages(review)),
  ];
  const isEmpty = !isAdopted && !observed.filledStores.has(node.containerd.rootDir);
  return wanted
    .filter((image) => image !== undefined)
    .filter((image) => !spared.includes(image))
    .filter((image) => isEmpty || !observed.facts.marks.has(marks.image(image)));
}

/** `containerd` is the version that will take the images. */
export function planImages(review: KubernetesReview, node: Node, containerd: string): readonly KubernetesStep[] {
  const { host, observed } = node;
  const images = lackingImages(review, node);
  if (images.length === 0) return [];
  const [binDir, proxy] = [folderOf(node, "ctr"), observed.spec.proxyEnvironment];
  const { pullsInDaemon } = containerdTraits(containerd);
  const deliver = (image: string): KubernetesStep["actions"] => {
    const delivery = { image, binDir, proxy, pullsInDaemon };
    if (!node.inherited?.adopted) return [{ type: "deliver-image", delivery }];
    // `ctr` knows nothing of the runtime's own mirrors and logins, so the operator may have pulled it.
    const mark = { path: markPath(marks.image(image)), kind: "public", content: "" } as const;
    return [
      { type: "deliver-image", delivery: { ...delivery, mayBeThere: true } },
      { type: "write-files", files: [mark] },
    ];
  };
  return [
    {
      id: ids.images(host),
      host,
      service: "containerd",
      summary: `fetch images: ${images.map((image) => image.replace(/.*\//, "")).join(", ")}`,
      reason: "not on the host",
      impact: "none",
      needs: [installStepId("containerd", host), ids.start("containerd", host), stepId("update-containerd", host)],
      actions: images.flatMap(deliver),
    },
  ];
}

import { containerdTraits } from "../../artifacts/versions.ts";
import { installStepId, planInstall, systemStepId } from "../../engine/program-review.ts";
import { stepId } from "../../engine/step.ts";
import { reviewUnit } from "../../engine/unit-review.ts";
import { reviewFiles } from "../../engine/wanted-files.ts";
import { marks } from "../../host/record.ts";
import { balancerOn } from "../balancer.ts";
import { containerdFiles, formerRegistryFiles } from "../containerd.ts";
import { componentNames, paths } from "../layout.ts";
import { bridgeFiles, bridgeUnit } from "../network/bridge.ts";
import type { Node } from "../node.ts";
import { canReport, kubeletChecks, planUnit } from "./services.ts";
import { ids, type KubernetesStep, type Planning } from "./situation.ts";

/** What a node needs before its kubelet can run a pod: programs, containerd, images and, for `bridge`, its network. */
export function planRuntime(planning: Planning, node: Node): readonly KubernetesStep[] {
  return [
    ...planPrograms(planning, node),
    ...planContainerd(planning, node),
    ...planImages(planning, node),
    ...planBridge(planning, node),
  ];
}

function planPrograms({ versions }: Planning, { observed, controlPlane }: Node): readonly KubernetesStep[] {
  const folder = observed.layout.binDir;
  const runtime = [
    { program: "containerd", folder, archiveFolder: "bin" },
    { program: "runc", folder },
    { program: "cni-plugins", folder: paths.cniPrograms, archiveFolder: "." },
  ] as const;
  const tools = (["kubelet", "kubeadm", ...(controlPlane ? (["kubectl"] as const) : [])] as const).map((program) => ({
    program,
    folder,
  }));
  return [
    ...planInstall(observed, "containerd", runtime, versions),
    ...planInstall(observed, "kubelet", tools, versions),
  ];
}

function planContainerd(planning: Planning, node: Node): readonly KubernetesStep[] {
  const { observed, host } = node;
  const wanted = containerdFiles(node, planning.versions.containerd, planning.review.kubernetes.images.pause);
  const files = reviewFiles(observed, wanted, formerRegistryFiles(node, observed.facts.ownFiles));
  const review = reviewUnit(observed, "containerd", files);
  const needs = [systemStepId(host), installStepId("containerd", host)];
  if (!review) return [];
  // systemd restarts the kubelet along with it.
  const takesKubelet = review.need === "restart" && canReport(planning, node);
  const checks = takesKubelet ? kubeletChecks(planning, node, true) : [];
  const step = planUnit(planning, node, { unit: "containerd", review, needs, checks });
  return [takesKubelet ? { ...step, summary: "restart containerd, and the kubelet with it" } : step];
}

/** Each image is delivered once. If the kubelet later collects it as garbage, that is no reason for a step. */
function planImages({ review: { kubernetes, version }, versions }: Planning, node: Node): readonly KubernetesStep[] {
  const { host, observed } = node;
  const { repository, pause, coredns } = kubernetes.images;
  const released = [...(node.controlPlane ? componentNames : []), ...(kubernetes.kubeProxy ? ["kube-proxy"] : [])];
  const wanted = [
    pause,
    balancerOn(kubernetes, node)?.image,
    ...released.map((name) => `${repository}/${name}:v${version}`),
    coredns,
  ];
  const isEmpty = !observed.filledStores.has(node.containerd.rootDir);
  const images = wanted
    .filter((image) => image !== undefined)
    .filter((image) => isEmpty || !observed.facts.marks.has(marks.image(image)));
  if (images.length === 0) return [];
  const { binDir, proxyEnvironment: proxy } = observed.spec;
  const { pullsInDaemon } = containerdTraits(versions.containerd);
  return [
    {
      id: ids.images(host),
      host,
      service: "containerd",
      summary: `fetch images: ${images.map((image) => image.replace(/.*\//, "")).join(", ")}`,
      reason: "not on the host",
      impact: "none",
      needs: [installStepId("containerd", host), ids.start("containerd", host), stepId("update-containerd", host)],
      actions: images.map((image) => ({ type: "deliver-image", delivery: { image, binDir, proxy, pullsInDaemon } })),
    },
  ];
}

function planBridge(planning: Planning, node: Node): readonly KubernetesStep[] {
  const { bridge } = planning;
  const subnet = bridge?.subnets.get(node.name);
  if (!bridge || !subnet) return [];
  const review = reviewUnit(node.observed, bridgeUnit, reviewFiles(node.observed, bridgeFiles(subnet, bridge.script)));
  if (!review) return [];
  // Running the unit again only adds routes and rules, so no pod notices.
  const step = planUnit(planning, node, { unit: bridgeUnit, review, needs: [systemStepId(node.host)] });
  return [
    {
      ...step,
      id: ids.network(node.host),
      service: "network",
      summary: "route the nodes' pod subnets",
      impact: "none",
    },
  ];
}

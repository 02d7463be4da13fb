import { kubernetesTraits } from "../../artifacts/versions.ts";
import { describeUpgrades } from "../../engine/program-upgrade.ts";
import type { Problem } from "../../errors.ts";
import { isRunning } from "../../host/state.ts";
import { addonImages } from "../images.ts";
import type { Node } from "../node.ts";
import { hasRegistered, isSilent, kubeletVersionOf } from "../objects.ts";
import { hasRun, otherControlPlaneVersion, upgradesOf, versionsOn } from "../programs.ts";
import { lackingImages } from "./images.ts";
import { canReport } from "./services.ts";
import { ids, type KubernetesSituation, type KubernetesStep, type Planning } from "./situation.ts";

/** The steps that bring the control plane to the new version. Nothing that talks to it may get there first. */
export function controlPlaneUpgrades({ review }: KubernetesSituation): readonly string[] {
  return review.apiServers
    .filter(({ node }) => otherControlPlaneVersion(node, review.version))
    .flatMap(({ node }) => [ids.start("control-plane", node.host), ids.restart("control-plane", node.host)]);
}

/** Its program is another, or was replaced by hand under a kubelet that still runs the old one. */
export function whyUpgradeKubelet(planning: Planning, node: Node): string | undefined {
  const { health } = planning;
  const versions = versionsOn(node, planning.versions);
  const upgrades = upgradesOf(node, "kubelet", versions);
  if (upgrades.length > 0) return describeUpgrades(upgrades);
  const reported = kubeletVersionOf(health.objects?.nodes.get(node.name));
  const isBehind = reported && reported !== versions.kubernetes && isRunning(node.observed, "kubelet");
  return isBehind && canReport(planning, node) ? `kubelet ${reported} to ${versions.kubernetes}` : undefined;
}

/** Why the node has a turn in which it is drained. A containerd that is down has no pods to move, and is just started. */
export function whyUpgradeNode(planning: Planning, node: Node): string | undefined {
  const runtime = isRunning(node.observed, "containerd") ? upgradesOf(node, "containerd", planning.versions) : [];
  return [whyUpgradeKubelet(planning, node), describeUpgrades(runtime)].filter(Boolean).join(", ") || undefined;
}

export const adminRoleStepId = ids.addon("admin-role");

/** From 1.29 the administrators' certificates name a group, which must have its role before they are issued. */
export function planAdminRole({ review, health, admin, api }: Planning): readonly KubernetesStep[] {
  const former = review.apiServers.flatMap(({ node }) => otherControlPlaneVersion(node, review.version) ?? []);
  const isCrossing = former.some((version) => !kubernetesTraits(version).superAdmin);
  if (!health.objects || !isCrossing || !kubernetesTraits(review.version).superAdmin) return [];
  const [name, apiGroup] = ["kubeadm:cluster-admins", "rbac.authorization.k8s.io"];
  const binding = {
    apiVersion: `${apiGroup}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name },
    roleRef: { apiGroup, kind: "ClusterRole", name: "cluster-admin" },
    subjects: [{ apiGroup, kind: "Group", name }],
  };
  return [
    {
      id: adminRoleStepId,
      host: admin.host,
      service: "cluster",
      summary: `give the group ${name} its role`,
      reason: `Kubernetes ${review.version} puts the administrators in it`,
      impact: "none",
      clusterWide: true,
      actions: [{ type: "apply-objects", api, objects: [binding] }],
    },
  ];
}

type Reach = Pick<KubernetesSituation, "review" | "health" | "chosen">;

interface HeldBack {
  readonly addons: readonly string[];
  readonly why: string;
}

/**
 * The add-ons that stay at their old release for now, as the skew policy lets them. Their new pods may land on any
 * node, and one that has not been given the image might be left with none.
 */
export function heldBack(situation: Reach): HeldBack | undefined {
  const addons = Object.entries(addonImages(situation.review))
    .filter(([name, image]) => lastApplied(situation, name)?.includes(image) === false)
    .map(([name]) => name);
  const why = addons.length > 0 ? whyNotEverywhere(situation) : undefined;
  return why ? { addons, why } : undefined;
}

/** An adopted kube-proxy has no note until it is first changed, and keeps its image until the cluster is upgraded. */
function lastApplied({ review, health: { objects } }: Reach, addon: string): string | undefined {
  const isUpgraded = review.kubernetes.inherited && review.kubernetes.inherited.version !== review.version;
  return objects?.applied[addon] ?? (isUpgraded && addon === "kube-proxy" ? objects?.proxyImage : undefined);
}

function whyNotEverywhere({ review, health, chosen }: Reach): string | undefined {
  const alive = review.absent.find(({ name }) => {
    const found = health.objects?.nodes.get(name);
    return hasRegistered(found) && !isSilent(found);
  });
  if (alive) return `${alive.host} runs pods, and cannot be reached to give it the images`;
  const images = Object.values(addonImages(review));
  const left = review.nodes.find(
    (node) =>
      !chosen.has(node.host) && hasRun(node) && lackingImages(review, node).some((image) => images.includes(image)),
  );
  return left && `--limit leaves out ${left.host}, which lacks the images`;
}

export function warnOfHeldAddons(situation: Reach): readonly Problem[] {
  const held = heldBack(situation);
  if (!held) return [];
  const cause = `the upgrade of ${held.addons.join(" and ")} must wait: ${held.why}`;
  return [{ code: "upgrade-postponed", cause, fix: "apply again once every node has taken part, or has been removed" }];
}

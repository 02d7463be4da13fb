import type { Versions } from "../../artifacts/versions.ts";
import { deliveriesOf, installStepId, planDeliveries, planInstall, systemStepId } from "../../engine/program-review.ts";
import { activation, describeUpgrades, planStaging, stagingStepId } from "../../engine/program-upgrade.ts";
import { reviewUnit } from "../../engine/unit-review.ts";
import { reviewFiles } from "../../engine/wanted-files.ts";
import { containerdFiles, formerRegistryFiles } from "../containerd.ts";
import { withUnitsAsTheyAre } from "../inherit/files.ts";
import { adoptedRuntimeOf, keepsTool } from "../inherit/runtime.ts";
import { bridgeFiles, bridgeUnit } from "../network/bridge.ts";
import { folderOf, type Node } from "../node.ts";
import { hasRun, programsOf, toolsOf, upgradesOf, versionsOn } from "../programs.ts";
import { planImages } from "./images.ts";
import { canReport, kubeletChecks, planUnit } from "./services.ts";
import { ids, type KubernetesStep, type Planning } from "./situation.ts";

/** What a node needs before its kubelet can run a pod: programs, containerd, images and, for `bridge`, its network. */
export function planRuntime(planning: Planning, node: Node): readonly KubernetesStep[] {
  const held = heldVersions(versionsOn(node, planning.versions), node);
  const containerd = planContainerd(planning, node);
  // Images arrive after a start of containerd, and before a restart.
  const restarts = containerd.some(({ impact }) => impact === "restart");
  return [
    ...planPrograms(planning, node, held),
    ...containerd,
    ...planImages(
      planning,
      node,
      adoptedRuntimeOf(node, planning.health) ?? (restarts ? held : planning.versions).containerd,
    ),
    ...planBridge(planning, node),
  ];
}

/** What the node keeps until its turn. */
function heldVersions(versions: Versions, node: Node): Versions {
  const upgrades = [...upgradesOf(node, "containerd", versions), ...upgradesOf(node, "kubelet", versions)];
  const held = (program: string): string | undefined =>
    upgrades.find(({ installation }) => installation.name === program)?.from;
  return {
    ...versions,
    kubernetes: held("kubelet") ?? versions.kubernetes,
    containerd: held("containerd") ?? versions.containerd,
    runc: held("runc") ?? versions.runc,
    cniPlugins: held("cni-plugins") ?? versions.cniPlugins,
  };
}

/** No unit runs kubeadm or kubectl, so those two need not wait for a turn. */
function planPrograms({ versions }: Planning, node: Node, held: Versions): readonly KubernetesStep[] {
  const { host, observed } = node;
  const tools = toolsOf(node)
    .filter((program) => !keepsTool(node, program, versions))
    .map((program) => ({ program, folder: folderOf(node, program) }));
  // On a new host the images wait for containerd's step, and only the kubelet needs the CNI plugins.
  const runtime = programsOf(node, "containerd");
  const isNew = !hasRun(node) && upgradesOf(node, "containerd", versions).length === 0;
  const later = runtime.filter(({ program }) => isNew && program === "cni-plugins");
  const first = runtime.filter((one) => !later.includes(one));
  return [
    ...planInstall(observed, "containerd", first, held),
    ...planDeliveries(observed, "kubelet", [
      ...deliveriesOf(observed, [...programsOf(node, "kubelet"), ...later], held),
      ...deliveriesOf(observed, tools, versions),
    ]),
    ...planStaging(host, "containerd", upgradesOf(node, "containerd", versions)),
    ...planStaging(host, "kubelet", upgradesOf(node, "kubelet", versions)),
  ];
}

function planContainerd(planning: Planning, node: Node): readonly KubernetesStep[] {
  const { observed, host } = node;
  const wanted = containerdFiles(node, planning.versions.containerd, planning.review.kubernetes.images.pause);
  const files = node.inherited?.adopted
    ? reviewFiles(observed, [])
    : reviewFiles(observed, wanted, formerRegistryFiles(node, observed.facts.ownFiles));
  const upgrades = upgradesOf(node, "containerd", planning.versions);
  const unit = reviewUnit(withUnitsAsTheyAre(node), "containerd", files, [], describeUpgrades(upgrades));
  if (!unit) return [];
  // The programs go first: a newer containerd reads an older configuration, and not the other way round.
  const review = { ...unit, prepare: [...activation(upgrades, ["containerd"]), ...unit.prepare] };
  const needs = [systemStepId(host), installStepId("containerd", host), stagingStepId("containerd", host)];
  // systemd restarts the kubelet along with it.
  const takesKubelet = review.need === "restart" && canReport(planning, node);
  const checks = takesKubelet ? kubeletChecks(planning, node, true) : [];
  const step = planUnit(planning, node, { unit: "containerd", review, needs, checks });
  const what = upgrades.length > 0 ? "upgrade the runtime, and restart" : "restart containerd, and";
  return [takesKubelet ? { ...step, summary: `${what} the kubelet with it` } : step];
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

import { formedStepId } from "../../engine/formed.ts";
import { installStepId } from "../../engine/program-review.ts";
import { idsOf, placeAfter } from "../../engine/step.ts";
import { diffOf } from "../../engine/wanted-files.ts";
import { kubernetesPart } from "../layout.ts";
import type { Addon } from "./addon.ts";
import { adoptedKubeadmConfig, joinRules, kubeadmConfig } from "./addon-kubeadm.ts";
import { coreDns, kubeProxy, packagedNetwork } from "./addon-workloads.ts";
import { ids, type KubernetesStep, type Planning } from "./situation.ts";
import { controlPlaneUpgrades, heldBack } from "./upgrade.ts";

export function planAddons(planning: Planning): readonly KubernetesStep[] {
  const isAdopted = planning.review.kubernetes.inherited !== undefined;
  // What kubekeel did not put there it cannot apply unseen.
  if (isAdopted && !planning.health.objects) return [];
  const first = planAddon(planning, joinRules(planning));
  const held = heldBack(planning)?.addons ?? [];
  const addons = isAdopted ? [adoptedKubeadmConfig, kubeProxy] : [kubeadmConfig, kubeProxy, packagedNetwork, coreDns];
  const others = addons.flatMap((describe) => {
    const addon = describe(planning);
    return addon && !held.includes(addon.name) ? planAddon(planning, addon) : [];
  });
  // kubeadm's first call gives the administrators their role, and in some releases two that race to do so fail.
  return [...first, ...others.map((step) => placeAfter(step, idsOf(first)))];
}

/** What `adopt` notes as applied, so that these are first touched when they change. */
export function adoptedAddons(planning: Planning): readonly Pick<Addon, "name" | "inputs">[] {
  return [joinRules(planning), adoptedKubeadmConfig(planning)];
}

function planAddon(planning: Planning, addon: Addon): readonly KubernetesStep[] {
  const { review, health, admin, api } = planning;
  const { name, summary, inputs, isPresent, due, workload, needs = [] } = addon;
  const noted = health.objects?.applied[name];
  const applied = noted ?? addon.found;
  if (isPresent && applied === inputs && !due) return [];

  const isUnknown = !health.objects && review.witnesses.length > 0 && !due;
  const isChange = applied !== undefined;
  const note = { api, addon: name, inputs };
  const rolls = workload !== undefined && (isChange || isUnknown);
  const whyChanged = applied === inputs ? "it is missing or was altered" : "its settings changed";
  const whyKnown = due ?? (isChange ? whyChanged : "it is new");
  return [
    {
      id: ids.addon(name),
      host: admin.host,
      service: workload ? name : "cluster",
      summary,
      reason: isUnknown ? "only if it is out of date: the API does not answer yet" : whyKnown,
      impact: isChange && rolls ? "restart" : "none",
      clusterWide: true,
      needs: [
        formedStepId(kubernetesPart),
        ids.start("control-plane", admin.host),
        ids.secrets(admin.host),
        installStepId("kubelet", admin.host),
        ...controlPlaneUpgrades(planning),
        ...needs,
      ],
      after: rolls ? review.nodes.map(({ host }) => ids.images(host)) : [],
      changes: isChange && applied !== inputs ? [{ path: name, kind: "update", diff: diffOf(applied, inputs) }] : [],
      actions: [
        ...(isUnknown ? [{ type: "skip-if-applied", ...note } as const] : []),
        // Without it, a run that is killed before the pods are replaced would leave no sign of that.
        ...(applied !== undefined && noted === undefined
          ? [{ type: "note-applied", ...note, inputs: applied } as const]
          : []),
        ...addon.actions,
        ...(rolls ? [{ type: "roll-workload", api, path: workload, inputs } as const] : []),
        { type: "note-applied", ...note },
      ],
    },
  ];
}

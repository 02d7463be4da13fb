import { installStepId } from "../../engine/program-review.ts";
import { activation, stagingStepId } from "../../engine/program-upgrade.ts";
import { idsOf } from "../../engine/step.ts";
import { reviewUnit, settling, whyRestart } from "../../engine/unit-review.ts";
import { describeChanges, diffOf, reviewFiles } from "../../engine/wanted-files.ts";
import { certificatesStepId } from "../../etcd/step-ids.ts";
import type { KubernetesSpec } from "../../spec/cluster.ts";
import { balancerConfig, balancerConfigPaths, balancerManifest, balancerOn, balancerPod } from "../balancer.ts";
import { adoptedBalancerConfig, adoptedBalancerOn, adoptedBalancerPod } from "../inherit/balancer.ts";
import { unlessInPlace, withUnitsAsTheyAre } from "../inherit/files.ts";
import { kubeletFiles, kubeletIdentityFiles, kubeletLogin, whyNoIdentity } from "../kubelet.ts";
import { manifestPath, pairPaths, paths } from "../layout.ts";
import { apiAddressOf, folderOf, type Node } from "../node.ts";
import { whyNotReady } from "../objects.ts";
import { upgradesOf, versionsOn } from "../programs.ts";
import { manifestPathOf, type StaticPod, whyStale } from "../static-pod.ts";
import { apiServerCare } from "./control-plane.ts";
import { describeStep, isInService, kubeletChecks, planUnit } from "./services.ts";
import { ids, type KubernetesStep, type Planning } from "./situation.ts";
import { controlPlaneUpgrades, whyUpgradeKubelet } from "./upgrade.ts";

/** A kubelet that is down is first started as it is: its upgrade must wait for the control plane's, which may need it. */
export function planKubelet(planning: Planning, node: Node): readonly KubernetesStep[] {
  const steps = planAsItIs(planning, node);
  const reason = whyUpgradeKubelet(planning, node);
  if (!reason) return steps;
  const restart = steps.find(({ impact }) => impact === "restart");
  const earlier = steps.filter((step) => step !== restart);
  return [...earlier, planUpgrade(planning, node, { reason, restart, earlier })];
}

function planUpgrade(
  planning: Planning,
  node: Node,
  { reason, restart, earlier }: { reason: string; restart?: KubernetesStep; earlier: readonly KubernetesStep[] },
): KubernetesStep {
  const { api, versions, health } = planning;
  const { host, name } = node;
  const wasReady = !whyNotReady(health.objects?.nodes.get(name));
  const restarting = restart?.actions ?? [
    { type: "restart-unit", unit: "kubelet" },
    ...settling("kubelet", ...kubeletChecks(planning, node, false)),
  ];
  // A new kubelet may compute other IDs for the static pods, and then replaces them.
  const care = apiServerCare(planning, node);
  return {
    ...describeStep(node, "restart", "kubelet", { reason, changes: restart?.changes ?? [] }),
    summary: "upgrade the kubelet",
    outage: care.outage,
    needs: [
      ...(restart?.needs ?? [installStepId("kubelet", host), ids.images(host)]),
      ...idsOf(earlier),
      stagingStepId("kubelet", host),
      ...controlPlaneUpgrades(planning),
    ],
    actions: [
      ...care.before,
      ...activation(upgradesOf(node, "kubelet", versions), ["kubelet"]),
      ...restarting,
      { type: "await-upgraded-node", api, node: name, version: versionsOn(node, versions).kubernetes, wasReady },
      ...care.after,
    ],
  };
}

function planAsItIs(planning: Planning, node: Node): readonly KubernetesStep[] {
  const { review, api, health } = planning;
  const { host, observed } = node;
  const fault = whyNoIdentity(review, node);
  const joins = fault !== undefined && !node.controlPlane;
  const wanted = [...kubeletFiles(review, node), ...kubeletIdentityFiles(review, node)];
  const files = reviewFiles(observed, unlessInPlace(node, wanted), joins ? [] : [paths.bootstrapKubeconfig]);
  const needs = [
    installStepId("kubelet", host),
    ids.start("containerd", host),
    ids.images(host),
    ids.network(host),
    ids.secrets(host),
    certificatesStepId(host),
    ids.start(balancerPod, host),
    // With its Node made first, a new host has its taints before any pod can be scheduled there.
    ...(joins || health.objects ? [ids.node(host)] : []),
  ];

  if (joins) {
    const reason = observed.files.has(paths.kubeletClient) ? `its certificate is unusable: ${fault}` : "it is new";
    const controlPlanes = review.apiServers.map((server) => ids.start("control-plane", server.node.host));
    return [
      {
        ...describeStep(node, "start", "kubelet", { reason, changes: files.changes }),
        summary: "join the cluster with a short-lived token",
        needs: [...needs, ids.addon("join-rules"), ...controlPlaneUpgrades(planning)],
        after: controlPlanes,
        actions: [
          ...files.actions,
          { type: "join", api, login: kubeletLogin(review, node) },
          { type: "settle", services: ["kubelet"] },
        ],
      },
    ];
  }

  const unit = reviewUnit(withUnitsAsTheyAre(node), "kubelet", files);
  if (!unit) return [];
  const checks = kubeletChecks(planning, node, unit.need === "restart" && isInService(planning, node));
  return [planUnit(planning, node, { unit: "kubelet", review: unit, needs, checks })];
}

export function planBalancer(planning: Planning, node: Node): readonly KubernetesStep[] {
  const { kubernetes, apiServers } = planning.review;
  const { host, observed } = node;
  const balancer = balancerOn(kubernetes, node);
  if (!balancer) return [];

  const servers = apiServers.map((server) => apiAddressOf(kubernetes, server.node));
  const adopted = adoptedBalancerOn(node);
  const config = adopted ? adoptedBalancerConfig(node, adopted, servers) : balancerConfig(balancer, servers);
  const files = reviewFiles(
    observed,
    [config],
    balancerConfigPaths.filter((path) => path !== config.path),
  );
  const pod = balancerPodOf(kubernetes, balancer, node);
  const { manifest } = pod;
  const reason =
    whyStale(observed, pod) ?? whyRestart(observed, balancerPod, [files]) ?? describeChanges(files.changes);
  if (!reason) return [];

  const path = manifestPathOf(pod);
  const found = observed.files.get(path);
  const placed =
    found === undefined
      ? { path, kind: "create" as const }
      : { path, kind: "update" as const, diff: diffOf(found, manifest) };
  const changes = [...files.changes, ...(found === manifest ? [] : [placed])];
  const isRolled = found !== undefined && isInService(planning, node);
  return [
    {
      ...describeStep(node, isRolled ? "restart" : "start", balancerPod, { reason, changes }),
      summary: `${isRolled ? "restart" : "set up"} ${balancer.type}, the local balancer of the API`,
      needs: [ids.images(host), ids.secrets(host)],
      after: isRolled ? [ids.start("kubelet", host)] : [],
      actions: [
        ...files.actions,
        { type: "run-pods", node: node.name, binDir: folderOf(node, "ctr"), pods: [pod], wait: isRolled },
        { type: "settle", services: [balancerPod] },
      ],
    },
  ];
}

export function balancerPodOf(
  { certDir }: KubernetesSpec,
  balancer: NonNullable<KubernetesSpec["localBalancer"]>,
  node: Node,
): StaticPod & { readonly manifest: string } {
  // Any answer will do: it shows that a connection gets through to an API server.
  const probe = ["--cacert", pairPaths(certDir, "ca").certificate, `https://127.0.0.1:${balancer.port}/livez`];
  const adopted = adoptedBalancerOn(node);
  if (adopted) return { ...adoptedBalancerPod(node, adopted, balancer.image), probe };
  const manifest = balancerManifest(balancer);
  return { name: balancerPod, inputs: manifest, manifest, probe };
}

/** After a move to an outside balancer, and only once the kubelet and kube-proxy use that. */
export function planBalancerRemoval({ review }: Planning, node: Node): readonly KubernetesStep[] {
  if (balancerOn(review.kubernetes, node)) return [];
  const manifest = adoptedBalancerOn(node)?.manifestFile ?? manifestPath(balancerPod);
  const { changes, actions } = reviewFiles(node.observed, [], [manifest, ...balancerConfigPaths]);
  if (changes.length === 0) return [];
  return [
    {
      ...describeStep(node, "update", balancerPod, { reason: "nothing uses it any more", changes }),
      summary: "remove the local balancer of the API",
      needs: [ids.start("kubelet", node.host), ids.restart("kubelet", node.host), ids.addon("kube-proxy")],
      actions,
    },
  ];
}

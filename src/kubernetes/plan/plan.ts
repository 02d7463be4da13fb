import { formedStepId, planFormed } from "../../engine/formed.ts";
import { describeChanges } from "../../engine/wanted-files.ts";
import { refuseIfAny } from "../../errors.ts";
import { isKnown } from "../../pki/material.ts";
import { kubernetesPart } from "../layout.ts";
import { networkInputOf } from "../network/packaged.ts";
import { settleRouting } from "../network/routes.ts";
import type { Node } from "../node.ts";
import { compareNode, wantedNode } from "../node-object.ts";
import { type ApiServer, hasApiServer } from "../review.ts";
import { planAddons } from "./addons.ts";
import { planControlPlane } from "./control-plane.ts";
import { planBalancer, planBalancerRemoval, planKubelet } from "./kubelet.ts";
import { planReady } from "./ready.ts";
import { planRemovals, straysOf } from "./removal.ts";
import { planRuntime } from "./runtime.ts";
import { ids, type KubernetesSituation, type KubernetesStep, type Planning } from "./situation.ts";
import { straysToPrune } from "./strays.ts";
import { withDemotions, withTransitions } from "./transitions.ts";
import { planTrust } from "./trust.ts";
import { adminRoleStepId, planAdminRole } from "./upgrade.ts";
import { checkUpgrade } from "./upgrade-checks.ts";
import { rollRestarts } from "./waves.ts";

export function planKubernetes(situation: KubernetesSituation): readonly KubernetesStep[] {
  refuseIfAny(checkUpgrade(situation));
  const planning = makeChoices(situation);
  const { review, admin, chosen } = planning;
  const onNodes = withTransitions(planning, [
    ...review.nodes.flatMap((node) => [
      ...planSecrets(planning, node),
      ...planRuntime(planning, node),
      ...planBalancer(planning, node),
      ...planBalancerRemoval(planning, node),
      ...planNodeObject(planning, node),
      ...planKubelet(planning, node),
    ]),
    ...planControlPlane(planning),
  ]);
  const formed =
    review.witnesses.length > 0
      ? []
      : [planFormed(kubernetesPart, admin.host, [...chosen], [ids.start("control-plane", admin.host)])];
  const rolled = rollRestarts(planning, onNodes, planAddons(planning));
  const harmless = onNodes.filter(({ impact }) => impact !== "restart");
  const staying = withDemotions(planning, [...planAdminRole(planning), ...harmless, ...formed, ...rolled]);
  const all = [...staying, ...planTrust(planning, staying), ...planRemovals(planning, staying)];
  return [...all, ...planReady(planning, all)];
}

export function makeChoices(situation: KubernetesSituation): Planning {
  const { review, health, chosen } = situation;
  const rank = ({ node }: ApiServer): number =>
    (health.apiServers.get(node.host)?.fault ? 4 : 0) + (hasApiServer(node) ? 0 : 2) + (chosen.has(node.host) ? 0 : 1);
  const servers = review.apiServers.toSorted((a, b) => rank(a) - rank(b));
  if (!servers[0]) throw new Error("a Kubernetes cluster has a control plane");
  const leaving = situation.prune ? straysToPrune(straysOf(situation)) : [];
  const isBridge = review.kubernetes.network.plugin === "bridge";
  return {
    ...situation,
    admin: servers[0].node,
    api: servers.map(({ endpoint }) => endpoint),
    leaving,
    network: networkInputOf(review.kubernetes, review.version, {
      endpoint: review.endpoint,
      etcdUrls: review.etcdUrls.main,
    }),
    bridge: isBridge
      ? settleRouting(
          review,
          health.objects?.nodes,
          leaving.map(({ name }) => name),
        )
      : undefined,
  };
}

/** One stream to each host, tokens and all. */
function planSecrets({ review }: Planning, { host, controlPlane }: Node): readonly KubernetesStep[] {
  const { changes = [], actions = [] } = review.secrets.get(host) ?? {};
  if (changes.length === 0) return [];
  // A new CA's key must be safe on the control plane before any worker trusts it.
  const waitsForKey = !controlPlane && !isKnown(review.authorities.ca.certificate);
  return [
    {
      id: ids.secrets(host),
      host,
      service: "certificates",
      summary: controlPlane ? "write certificates, keys and kubeconfigs" : "write the cluster's CA certificate",
      reason: describeChanges(changes),
      impact: "none",
      needs: waitsForKey ? review.apiServers.map(({ node }) => ids.secrets(node.host)) : [adminRoleStepId],
      changes,
      actions,
    },
  ];
}

function planNodeObject({ review, health, admin, api, bridge }: Planning, node: Node): readonly KubernetesStep[] {
  const wanted = wantedNode(node, review.version, bridge?.subnets.get(node.name));
  const found = health.objects?.nodes.get(node.name);
  const difference = compareNode(wanted, found);
  if (!difference) return [];
  const isUnknown = !health.objects && review.witnesses.length > 0;
  const whyNew = isUnknown ? "only if they differ: the API does not answer yet" : "it is new";
  return [
    {
      id: ids.node(node.host),
      host: node.host,
      service: "node",
      summary: "set the Node's labels and taints",
      reason: found ? "they differ" : whyNew,
      impact: "none",
      needs: health.objects ? [] : [ids.start("control-plane", admin.host), formedStepId(kubernetesPart)],
      changes: found ? [{ path: `Node ${node.name}`, kind: "update", diff: difference.lines.join("\n") }] : [],
      actions: [{ type: "update-node", api, wanted }],
    },
  ];
}

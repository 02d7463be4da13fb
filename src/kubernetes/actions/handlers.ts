import type { Handlers } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import type { Material } from "../../pki/material.ts";
import type { ApiObject } from "../client.ts";
import { type NetworkInput, renderNetwork } from "../network/packaged.ts";
import type { WantedNode } from "../node-object.ts";
import {
  type Applied,
  applyObjects,
  type KubeadmPhase,
  noteApplied,
  publishEndpoint,
  rollWorkload,
  runKubeadm,
  skipIfApplied,
} from "./addons.ts";
import { type DrainAction, drainHandlers } from "./drain.ts";
import { awaitHeartbeat, awaitKubeletHealth, type Join, joinNode } from "./kubelet.ts";
import { deliverNetworkImages, type NetworkImages } from "./network.ts";
import { type NodeRemovalAction, nodeRemovalHandlers } from "./node-removal.ts";
import { type ApiGuard, awaitCluster, checkOtherApiServers, type Readiness, updateNode } from "./nodes.ts";
import { type PodTokenAction, podTokenHandlers } from "./pod-tokens.ts";
import { amendProxy, type ProxyAmendment } from "./proxy.ts";
import { type RetirementAction, retirementHandlers } from "./retirement.ts";
import { type Rewrite, rewriteObjects } from "./rewrite.ts";
import { awaitPods, type PodsOnNode, runPods } from "./static-pods.ts";
import { type TrustAction, trustHandlers } from "./trust.ts";
import { awaitUpgradedNode, type UpgradedNode } from "./upgrade.ts";

interface ThroughApi {
  /** The servers to try, in order. */
  readonly api: readonly Endpoint[];
}

export type KubernetesAction =
  | DrainAction
  | NodeRemovalAction
  | RetirementAction
  | TrustAction
  | PodTokenAction
  | ({ readonly type: "amend-proxy" } & ProxyAmendment)
  | ({ readonly type: "rewrite-objects" } & Rewrite)
  | ({ readonly type: "run-pods"; readonly wait: boolean } & PodsOnNode)
  | ({ readonly type: "await-pods" } & PodsOnNode)
  | ({ readonly type: "check-api-servers" } & ApiGuard)
  | { readonly type: "await-kubelet"; readonly url: string }
  | ({ readonly type: "await-heartbeat"; readonly node: string; readonly unit?: string } & ThroughApi)
  | ({ readonly type: "await-upgraded-node" } & UpgradedNode)
  | ({ readonly type: "join" } & Join)
  | ({ readonly type: "update-node"; readonly wanted: WantedNode } & ThroughApi)
  | ({ readonly type: "await-cluster" } & Readiness)
  | ({ readonly type: "kubeadm" } & KubeadmPhase)
  | ({ readonly type: "skip-if-applied" | "note-applied" } & Applied)
  | ({ readonly type: "apply-objects"; readonly objects: readonly ApiObject[] } & ThroughApi)
  | ({ readonly type: "apply-network"; readonly input: NetworkInput } & ThroughApi)
  | ({ readonly type: "deliver-network-images" } & NetworkImages)
  | ({ readonly type: "publish-endpoint"; readonly server: string; readonly authority: Material } & ThroughApi)
  | ({ readonly type: "roll-workload"; readonly path: string; readonly inputs: string } & ThroughApi);

export const kubernetesHandlers: Handlers<KubernetesAction> = {
  ...drainHandlers,
  ...nodeRemovalHandlers,
  ...retirementHandlers,
  ...trustHandlers,
  ...podTokenHandlers,
  "amend-proxy": amendProxy,
  "rewrite-objects": rewriteObjects,
  "run-pods": runPods,
  "await-pods": awaitPods,
  "check-api-servers": checkOtherApiServers,
  "await-kubelet": ({ url }, context) => awaitKubeletHealth(url, context),
  "await-heartbeat": ({ node, api, unit }, context) => awaitHeartbeat(node, api, context, unit),
  "await-upgraded-node": awaitUpgradedNode,
  join: joinNode,
  "update-node": ({ wanted, api }, context) => updateNode(wanted, api, context),
  "await-cluster": awaitCluster,
  kubeadm: runKubeadm,
  "skip-if-applied": skipIfApplied,
  "note-applied": noteApplied,
  "apply-objects": ({ objects, api }, context) => applyObjects(objects, api, context),
  "apply-network": async ({ input, api }, context) =>
    applyObjects(await renderNetwork(input, context.store), api, context),
  "deliver-network-images": deliverNetworkImages,
  "publish-endpoint": publishEndpoint,
  "roll-workload": rollWorkload,
};

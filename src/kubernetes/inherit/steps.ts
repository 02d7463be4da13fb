// What `adopt` does for Kubernetes, so that `apply` finds nothing left. None of it disturbs a service. Pure.

import type { Change } from "../../engine/events.ts";
import { cannotAdopt } from "../../engine/legacy.ts";
import { stepId } from "../../engine/step.ts";
import { planSystem } from "../../engine/system-review.ts";
import type { WantedFile } from "../../engine/wanted-files.ts";
import { type Problem, refuseIfAny } from "../../errors.ts";
import { markPath } from "../../host/files.ts";
import { marks, replacedDir } from "../../host/record.ts";
import { balancerOn } from "../balancer.ts";
import { parseKubeconfig } from "../kubeconfig.ts";
import { kubeletIdentityFiles, whyNoIdentity } from "../kubelet.ts";
import { componentNames, paths } from "../layout.ts";
import type { Node } from "../node.ts";
import { taintId, wantedNode } from "../node-object.ts";
import { adoptedAddons } from "../plan/addons.ts";
import { controlPlaneFiles, podOf } from "../plan/control-plane.ts";
import { balancerPodOf } from "../plan/kubelet.ts";
import { ids, type KubernetesStep, type Planning } from "../plan/situation.ts";
import { manifestPathOf, podDigest } from "../static-pod.ts";
import { unlessInPlace } from "./files.ts";
import { clusterFiles } from "./legacy.ts";
import { keptServer } from "./servers.ts";

export function planTakeover(planning: Planning): readonly KubernetesStep[] {
  const { review, admin, api } = planning;
  refuseIfAny([...review.nodes.flatMap((node) => checkCredentials(planning, node)), ...checkProxy(planning)]);
  const notes: KubernetesStep = {
    id: ids.addon("adoption"),
    host: admin.host,
    service: "cluster",
    summary: "note kubeadm's configuration in the cluster",
    reason: "it is stored again only when it changes",
    impact: "none",
    actions: adoptedAddons(planning).map(({ name, inputs }) => ({ type: "note-applied", api, addon: name, inputs })),
  };
  const onNodes = review.nodes.flatMap((node) => [
    ...planSystem({ ...node.observed, needs: { commands: node.observed.needs.commands } }),
    planFiles(planning, node),
    planNodeObject(planning, node),
  ]);
  return [...onNodes, notes];
}

function checkProxy({ review, health, admin }: Planning): readonly Problem[] {
  const { server } = parseKubeconfig(health.objects?.proxyKubeconfig);
  if (!server || keptServer(review, undefined, server)) return [];
  return [
    cannotAdopt(admin.host, `kube-proxy dials ${server}, which is neither kubeadm's endpoint nor a control-plane host`),
  ];
}

/** What `apply` would do to the files of a cluster that kubekeel had built, too. */
function isUpkeep({ kind, note = "" }: Change): boolean {
  return kind === "create" || /^(issued: expire|renewed)/.test(note);
}

/** Anything else that `apply` would write shows a file that kubekeel does not understand. */
function checkCredentials({ review }: Planning, node: Node): readonly Problem[] {
  const { host, observed } = node;
  const { changes = [] } = review.secrets.get(host) ?? {};
  // A CA that is renewed changes every kubeconfig.
  if (review.authorities.ca.found) return [];
  const fault = whyNoIdentity(review, node);
  const isRewritten = unlessInPlace(node, kubeletIdentityFiles(review, node)).length > 0;
  const causes = [
    ...changes
      .filter((change) => !isUpkeep(change))
      .map(({ path, note }) => `kubekeel would have to rewrite ${path}${note ? ` (${note})` : ""}`),
    ...(fault ? [`its kubelet's certificate is unusable: ${fault}`] : []),
    ...(!fault && isRewritten && observed.files.has(paths.kubeletKubeconfig)
      ? [
          `${paths.kubeletKubeconfig} names another CA than the control plane's, or a server that is neither its endpoint nor one of its hosts`,
        ]
      : []),
  ];
  return causes.map((cause) => cannotAdopt(host, cause));
}

function planFiles({ review }: Planning, node: Node): KubernetesStep {
  const { kubernetes } = review;
  const { host, observed, inherited, controlPlane } = node;
  const balancer = balancerOn(kubernetes, node);
  const pods = [
    ...(controlPlane ? componentNames.map((name) => podOf(review, node, name)) : []),
    ...(balancer && inherited?.adopted?.balancer ? [balancerPodOf(kubernetes, balancer, node)] : []),
  ];
  const digests = pods.map(
    (pod): WantedFile => ({
      path: markPath(marks.pod(pod.name)),
      kind: "public",
      content: podDigest(pod, observed.files.get(manifestPathOf(pod)) ?? ""),
    }),
  );
  // Such as a CA's key that only a peer had.
  const secrets = review.secrets.get(host);
  const changes = secrets?.changes.filter(({ kind }) => kind === "create") ?? [];
  const lacking = (secrets?.actions ?? [])
    .flatMap((action) => (action.type === "write-files" ? action.files : []))
    .filter(({ path }) => changes.some((change) => change.path === path));
  const tokens = [...observed.facts.ownFiles].filter((path) => path.startsWith(`${kubernetes.tokenDir}/`));
  const claimed = inherited?.adopted ? clusterFiles(kubernetes.certDir, inherited.cluster, inherited.adopted) : [];
  return {
    id: stepId("adopt-node", host),
    host,
    service: "record",
    summary: "note its static pods and keys",
    reason: "they stay as they run",
    impact: "none",
    changes,
    actions: [
      {
        type: "write-files",
        files: [...lacking, ...(controlPlane ? controlPlaneFiles(review, node) : []), ...digests],
        remove: [...claimed, ...tokens].map((path) => replacedDir + path),
      },
    ],
  };
}

/** Of the inventory's labels and taints, those that the Node has become kubekeel's. The others are left to `apply`. */
function planNodeObject({ review, health, api }: Planning, node: Node): KubernetesStep {
  const found = health.objects?.nodes.get(node.name);
  const labels = Object.entries(node.labels).filter(([key, value]) => found?.metadata.labels?.[key] === value);
  const taints = node.taints.filter((taint) =>
    found?.spec?.taints?.some((one) => taintId(one) === taintId(taint) && (one.value ?? "") === (taint.value ?? "")),
  );
  const wanted = wantedNode({ ...node, labels: Object.fromEntries(labels), taints }, review.version, undefined);
  return {
    id: ids.node(node.host),
    host: node.host,
    service: "node",
    summary: "annotate the Node as kubekeel's",
    reason: "only such a Node is removed when it leaves the inventory",
    impact: "none",
    actions: [{ type: "update-node", api, wanted }],
  };
}

import { kubernetesTraits } from "../artifacts/versions.ts";
import { recent } from "../recent.ts";
import type { Strings, Taint } from "../spec/cluster.ts";
import { fromYaml } from "./documents.ts";
import { criSocket } from "./layout.ts";
import type { Node } from "./node.ts";
import { controlPlaneRole, type NodeObject } from "./objects.ts";

/** What kubekeel asks of a Node. Labels and taints that others put there are left alone. */
export interface WantedNode {
  readonly name: string;
  readonly labels: Strings;
  readonly annotations: Strings;
  readonly taints: readonly Taint[];
  readonly podSubnet?: string;
}

/** Lists what the inventory put on the Node, so that exactly that is removed when it leaves the inventory. */
const ownedAnnotation = "kubekeel/owned";

interface Owned {
  readonly labels?: readonly string[];
  readonly taints?: readonly string[];
}

const parseOwned = recent(String, (text: string): Owned => fromYaml<Owned>(text)[0] ?? {});

export const taintId = ({ key, effect }: Taint): string => `${key}:${effect}`;

/** The labels, which have no value, and the taints that follow from a node's roles. */
export function roleMarks({ controlPlane, worker }: Pick<Node, "controlPlane" | "worker">): {
  readonly labels: readonly string[];
  readonly taints: readonly Taint[];
} {
  if (!controlPlane || worker) return { labels: controlPlane ? [controlPlaneRole] : [], taints: [] };
  return {
    labels: [controlPlaneRole, "node.kubernetes.io/exclude-from-external-load-balancers"],
    taints: [{ key: controlPlaneRole, effect: "NoSchedule" }],
  };
}

export function wantedNode(node: Node, version: string, podSubnet: string | undefined): WantedNode {
  const { adopted } = node.inherited ?? {};
  const unmarked =
    adopted?.controlPlane === node.controlPlane && adopted.worker === node.worker ? adopted.unmarked : [];
  const ofRoles = roleMarks(node);
  const roleLabels = ofRoles.labels.filter((key) => !unmarked.includes(key)).map((key) => [key, ""]);
  const labels: Strings = { ...Object.fromEntries(roleLabels), ...node.labels };
  const roleTaints = ofRoles.taints.filter((taint) => !unmarked.includes(taintId(taint)));
  const taints = [...new Map([...roleTaints, ...node.taints].map((taint) => [taintId(taint), taint])).values()];
  const annotations = {
    ...ownership(labels, taints),
    ...(kubernetesTraits(version).criSocketAnnotation &&
      !adopted && { "kubeadm.alpha.kubernetes.io/cri-socket": criSocket }),
  };
  return { name: node.name, labels, annotations, taints, podSubnet };
}

/** The annotation that claims these. */
export function ownership(labels: Strings, taints: readonly Taint[]): Strings {
  const owned: Owned = { labels: Object.keys(labels).sort(), taints: taints.map(taintId).sort() };
  return { [ownedAnnotation]: JSON.stringify(owned) };
}

export function isOwnNode({ metadata }: NodeObject): boolean {
  return metadata.annotations?.[ownedAnnotation] !== undefined;
}

export interface NodeDifference {
  /** Lines as in a diff. */
  readonly lines: readonly string[];
  /** A merge patch. It holds all taints, which is why it must be applied to the very version that was read. */
  readonly patch: object;
}

export function compareNode(wanted: WantedNode, found: NodeObject | undefined): NodeDifference | undefined {
  const { labels = {}, annotations = {}, resourceVersion } = found?.metadata ?? {};
  const taints = found?.spec?.taints ?? [];
  const owned = parseOwned(annotations[ownedAnnotation] ?? "");
  const showTaint = ({ key, value, effect }: Taint): string => `taint ${key}${value ? `=${value}` : ""}:${effect}`;

  const newLabels = Object.entries(wanted.labels).filter(([key, value]) => labels[key] !== value);
  const oldLabels = [owned.labels ?? []].flat().filter((key) => key in labels && !(key in wanted.labels));
  const managed = new Set([...[owned.taints ?? []].flat(), ...wanted.taints.map(taintId)]);
  const without = (these: readonly Taint[], those: readonly Taint[]): readonly Taint[] =>
    these.filter((taint) => !those.map(showTaint).includes(showTaint(taint)));
  const oldTaints = without(taints, wanted.taints).filter((taint) => managed.has(taintId(taint)));
  const newTaints = without(wanted.taints, taints);
  const subnet = found?.spec?.podCIDR ? undefined : wanted.podSubnet;

  const lines = [
    ...oldLabels.map((key) => `-label ${key}=${labels[key]}`),
    ...oldTaints.map((taint) => `-${showTaint(taint)}`),
    ...newLabels.map(([key, value]) => `+label ${key}=${value}`),
    ...newTaints.map((taint) => `+${showTaint(taint)}`),
    ...(subnet ? [`+pod subnet ${subnet}`] : []),
  ];
  if (lines.length === 0 && Object.entries(wanted.annotations).every(([key, value]) => annotations[key] === value)) {
    return undefined;
  }
  const patch = {
    metadata: {
      resourceVersion,
      labels: { ...Object.fromEntries(oldLabels.map((key) => [key, null])), ...wanted.labels },
      annotations: wanted.annotations,
    },
    spec: {
      taints: [...without(taints, oldTaints), ...newTaints],
      ...(subnet && { podCIDR: subnet, podCIDRs: [subnet] }),
    },
  };
  return { lines, patch };
}

export function newNodeObject({ name, labels, annotations, taints, podSubnet }: WantedNode): object {
  return {
    apiVersion: "v1",
    kind: "Node",
    // kubeadm takes the hostname label as the sign that a Node is there to be annotated.
    // With the other, kube-proxy's pod is there before the kubelet starts.
    metadata: { name, labels: { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", ...labels }, annotations },
    spec: { taints, podCIDR: podSubnet },
  };
}

import { stepId } from "../../engine/step.ts";
import { hasEtcdAuthority } from "../../etcd/layout.ts";
import { hostsAsAdopted } from "../../k3s/inherit/rewrite.ts";
import { k3sPart } from "../../k3s/layout.ts";
import { kubeconfigRows, leafNames } from "../../kubernetes/certificate-table.ts";
import { paths } from "../../kubernetes/layout.ts";
import type { ClusterSpec } from "../../spec/cluster.ts";
import type { Observation } from "../observe.ts";
import { isWait, pendingSteps, refuseIfChanging } from "../pending.ts";
import type { ClusterStep } from "../plan.ts";

const etcdNames = ["etcd-member", "etcd-admin"];

function kubernetesNames(version: string): readonly string[] {
  return [...leafNames, ...kubeconfigRows(version).map(({ file }) => file), "kubelet"];
}

/** What `certs renew` takes on this cluster. */
export function renewableNames(spec: ClusterSpec): readonly string[] {
  const { etcd, kubernetes, k3s, versions } = spec;
  return [
    ...(hasEtcdAuthority(spec) ? etcdNames : []),
    ...(hasEtcdAuthority(spec) && etcd.clients.length > 0 ? ["etcd-node"] : []),
    ...(kubernetes ? kubernetesNames(versions.kubernetes) : []),
    ...(k3s ? ["k3s"] : []),
  ];
}

/** A command for credentials finishes what one like it left, and heals what has expired, but changes no setting. */
export function refuseOtherWork(observation: Observation): void {
  const { kubernetes, k3s } = observation;
  // With the API down for its certificates, these are planned unseen, and skip themselves if they are in order.
  const isBlind = kubernetes ? !kubernetes.health.objects : k3s !== undefined && !k3s.health.nodes;
  const isUnseen = ({ id }: ClusterStep): boolean => isBlind && /^(addon-|node:)/.test(id);
  // An adopted node gets kubekeel's files with its first restart, which changes none of its settings.
  const handovers = k3s ? hostsAsAdopted(k3s.review).map((host) => stepId(`restart-${k3sPart}`, host)) : [];
  const isOther = (step: ClusterStep): boolean =>
    !isOfCredentials(step) && !isUnseen(step) && !handovers.includes(step.id);
  refuseIfChanging(pendingSteps(observation).filter(isOther));
}

function isOfCredentials(step: ClusterStep): boolean {
  const { id, changes = [] } = step;
  if (isWait(step) || /^(snapshot|record:|(etcd-)?certificates:)/.test(id)) return true;
  const isKubelets = (path: string): boolean =>
    [paths.kubeletKubeconfig, paths.bootstrapKubeconfig].some((one) => one === path) ||
    path.startsWith(`${paths.kubeletDir}/pki/`);
  return /^(re)?start-/.test(id) && changes.every(({ path }) => isKubelets(path));
}

import {
  checkKubernetesPath,
  checkRuntimePath,
  compareReleases,
  type RunningPart,
} from "../../artifacts/upgrade-paths.ts";
import { whyRuntimeTooOld } from "../../artifacts/versions.ts";
import { isOwed } from "../../engine/observed-host.ts";
import { listHosts, type Problem } from "../../errors.ts";
import { presentVersion } from "../../host/programs.ts";
import { adoptedRuntimeOf } from "../inherit/runtime.ts";
import type { Node } from "../node.ts";
import { isControlPlane, kubeletVersionOf, whyNotReady } from "../objects.ts";
import { componentVersion, hasRun, otherControlPlaneVersion, upgradesOf } from "../programs.ts";
import type { KubernetesSituation } from "./situation.ts";

/** Why the inventory's versions cannot be reached from those that run. `--limit` has no say in this. */
export function checkUpgrade(situation: KubernetesSituation): readonly Problem[] {
  const path = checkKubernetesPath(situation.review.version, runningParts(situation), "kube_version");
  return [
    ...(path.length > 0 ? path : [...checkStart(situation), ...checkLeavers(situation)]),
    ...checkRuntimes(situation),
    ...checkAdoptedRuntimes(situation),
  ];
}

function runningParts({ review, health }: KubernetesSituation): readonly RunningPart[] {
  const seen = new Map(review.nodes.map((node) => [node.name, node]));
  const onDisks = review.nodes.filter(hasRun).flatMap((node) => [
    { host: node.host, part: "API server" as const, version: apiVersionOn(node, health) },
    { host: node.host, part: "kubelet" as const, version: presentVersion(node.observed, "kubelet") },
  ]);
  const reported = [...(health.objects?.nodes ?? [])].flatMap(([name, object]) => {
    const node = seen.get(name);
    // A host that was wiped runs nothing, whatever its Node remembers.
    if (node && !hasRun(node)) return [];
    const isListed = review.absent.some((listed) => listed.name === name);
    const outOfReach = node ? undefined : isListed ? "it does not answer" : "it is not in the inventory";
    return [{ host: node?.host ?? name, part: "kubelet" as const, version: kubeletVersionOf(object), outOfReach }];
  });
  const kept = new Set(review.nodes.flatMap(({ host, keepsRelease }) => (keepsRelease ? [host] : [])));
  return [...onDisks, ...reported]
    .filter(({ host, part }) => part !== "kubelet" || !kept.has(host))
    .flatMap(({ version, ...part }) => (version ? [{ ...part, version }] : []));
}

/**
 * The controller manager gets its new manifest only once the API server is ready. So a newer API server that is down
 * beside an older one has never come up, and the way back is still open.
 */
function apiVersionOn(node: Node, health: KubernetesSituation["health"]): string | undefined {
  const own = componentVersion(node, "kube-apiserver");
  const isDown = health.apiServers.get(node.host)?.answers === false;
  return own && isDown ? (componentVersion(node, "kube-controller-manager") ?? own) : own;
}

/** Without the API the kubelets out there are unknown. An upgrade that has begun knew them, and must be able to end. */
function checkStart({ review, health }: KubernetesSituation): readonly Problem[] {
  const versions = review.apiServers.flatMap(({ node }) => componentVersion(node, "kube-apiserver") ?? []);
  const hasBegun = versions.some((version) => compareReleases(version, review.version) >= 0);
  if (health.objects || review.witnesses.length === 0 || versions.length === 0 || hasBegun) return [];
  const cause = `no API server is ready, and an upgrade to ${review.version} starts only from a cluster that works`;
  return [{ code: "upgrade-refused", cause, fix: `first apply with kube_version at ${versions[0]}` }];
}

/** A host leaves the control plane last of all, if at all, so its API server would be behind the new kubelets. */
function checkLeavers({ review, health, versions }: KubernetesSituation): readonly Problem[] {
  if (!review.nodes.some((node) => upgradesOf(node, "kubelet", versions).length > 0)) return [];
  const staying = new Set(review.apiServers.map(({ node }) => node.name));
  const listed = new Map(review.nodes.map((node) => [node.name, node]));
  const behind = [...(health.objects?.nodes ?? [])].filter(([name, object]) => {
    if (staying.has(name) || whyNotReady(object)) return false;
    const node = listed.get(name);
    if (node) return otherControlPlaneVersion(node, review.version) !== undefined;
    return isControlPlane(object) && kubeletVersionOf(object) !== review.version;
  });
  if (behind.length === 0) return [];
  return [
    {
      code: "upgrade-refused",
      cause: `the upgrade would leave behind the API server on ${listHosts(behind.map(([name]) => name))}, which is not in the inventory's control plane`,
      fix: "list it there until the upgrade is done, or remove it with `apply --prune` before you change kube_version",
    },
  ];
}

function checkRuntimes({ review, versions }: KubernetesSituation): readonly Problem[] {
  const changes = review.nodes.filter(hasRun).flatMap((node) =>
    upgradesOf(node, "containerd", versions).map(({ from, installation: { name, version } }) => ({
      host: node.host,
      program: name,
      from,
      to: version,
      // It has not been healthy since it was put there.
      isUnproven: isOwed(node.observed, "containerd"),
    })),
  );
  return checkRuntimePath(changes);
}

/** kubekeel does not upgrade those, so the operator must have. */
function checkAdoptedRuntimes({ review, health, versions }: KubernetesSituation): readonly Problem[] {
  return review.nodes.flatMap((node): readonly Problem[] => {
    const containerd = adoptedRuntimeOf(node, health);
    if (!containerd || upgradesOf(node, "kubelet", versions).length === 0) return [];
    const cause = whyRuntimeTooOld(containerd, versions.kubernetes);
    const fix = "upgrade containerd there first: kubekeel leaves an adopted node's runtime alone";
    return cause ? [{ code: "upgrade-refused", host: node.host, cause, fix }] : [];
  });
}

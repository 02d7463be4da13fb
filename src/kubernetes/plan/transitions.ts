import { isOwed } from "../../engine/observed-host.ts";
import { idsOf, needing, placeAfter, stepId } from "../../engine/step.ts";
import { KubekeelError } from "../../errors.ts";
import { unitPath } from "../../host/unit-file.ts";
import { balancerPod } from "../balancer.ts";
import { parseKubeconfig } from "../kubeconfig.ts";
import { paths } from "../layout.ts";
import { folderOf, type Node, urlOf } from "../node.ts";
import { controlPlaneFilesOn, controlPlaneKey } from "../node-files.ts";
import { hasRegistered } from "../objects.ts";
import { hasApiServer } from "../review.ts";
import { leavingControlPlane } from "./removal.ts";
import { ids, type KubernetesStep, type Planning } from "./situation.ts";

// A node that stays in the cluster and becomes something else. Each case is told from the disk, not from the record,
// which is rewritten first: a run that was killed is then finished by the next.

type Steps = readonly KubernetesStep[];

/** Amends the nodes' steps, before their restarts are put in order. */
export function withTransitions(planning: Planning, steps: Steps): Steps {
  const amendments = [reclaim, promote, redirect, readdress, revive];
  return planning.review.nodes.reduce(
    (planned, node) => amendments.reduce((amended, amend) => amend(planning, node, amended), planned),
    steps,
  );
}

function amend(steps: Steps, id: string, change: (step: KubernetesStep) => KubernetesStep): Steps {
  return steps.map((step) => (step.id === id ? change(step) : step));
}

/** A host's restarts run in the order of the list. */
function putFirst(steps: Steps, id: string): Steps {
  return steps.toSorted((a, b) => Number(b.id === id) - Number(a.id === id));
}

/** A wiped host keeps its Node, and with that its pod subnet and what others put on it. */
function reclaim({ health, api }: Planning, { host, name, observed }: Node, steps: Steps): Steps {
  if (observed.facts.ownFiles.has(unitPath("kubelet")) || !hasRegistered(health.objects?.nodes.get(name))) return steps;
  const step: KubernetesStep = {
    id: stepId("reclaim-node", host),
    host,
    service: "node",
    summary: "take over its former Node, and have the pods that were on it replaced",
    reason: "the host is new, and the Node is not",
    impact: "none",
    actions: [{ type: "reclaim-node", api, node: name, address: observed.spec.address }],
  };
  // It refuses if the former host still runs, and the routes must then still lead there.
  const guarded = steps.map((other) => (other.service === "network" ? placeAfter(other, [step.id]) : other));
  return [step, ...amend(guarded, ids.start("kubelet", host), (start) => needing(start, [step.id]))];
}

/** The API server takes over the local balancer's port. Until it is up, the node's pods run on without an API. */
function promote({ review }: Planning, { host, controlPlane }: Node, steps: Steps): Steps {
  const removal = stepId(`update-${balancerPod}`, host);
  if (!controlPlane || !review.kubernetes.localBalancer) return steps;
  const start = steps.find(({ id }) => id === ids.start("control-plane", host));
  if (!start) return steps;
  const reason = "the API server needs its port";
  const early = amend(steps, removal, (step) => ({ ...step, reason, needs: start.needs, after: start.after }));
  return amend(early, start.id, (step) => needing(step, [removal]));
}

/** A kubelet whose only API server has left could not report after a restart of containerd, so it is moved first. */
function redirect({ review }: Planning, node: Node, steps: Steps): Steps {
  const { localBalancer, outsideBalancer } = review.kubernetes;
  if (node.controlPlane || localBalancer || outsideBalancer) return steps;
  const { server } = parseKubeconfig(node.observed.files.get(paths.kubeletKubeconfig));
  const moves = server !== undefined && server !== urlOf(review.endpoint);
  return moves ? putFirst(steps, ids.restart("kubelet", node.host)) : steps;
}

/** A kubelet could not report through an API server that is unready until it has had the restart which it is owed. */
function revive({ health, etcd }: Planning, { host, observed }: Node, steps: Steps): Steps {
  const isDue = isOwed(observed, "kube-apiserver") || etcd.certificates.get(host)?.owes.includes("kube-apiserver");
  const isWaiting = isDue && health.apiServers.get(host)?.fault;
  return isWaiting ? putFirst(steps, ids.restart("control-plane", host)) : steps;
}

const hostPods = "host-pods";

function readdress({ api }: Planning, { host, name, observed }: Node, steps: Steps): Steps {
  const former = /--node-ip=([\d.]+)/.exec(observed.files.get(unitPath("kubelet")) ?? "")?.[1];
  const moves = former !== undefined && former !== observed.spec.address;
  if (!moves && !isOwed(observed, hostPods)) return steps;

  const kubelet = [ids.start("kubelet", host), ids.restart("kubelet", host)];
  const owing = (step: KubernetesStep): KubernetesStep =>
    kubelet.includes(step.id)
      ? { ...step, actions: [{ type: "write-files", files: [], owes: [hostPods] }, ...step.actions] }
      : step;
  // Its kubelet will dial its API server at the new address, so that goes first.
  const ordered = putFirst(steps, ids.restart("control-plane", host));
  const renewal: KubernetesStep = {
    id: stepId("renew-host-pods", host),
    host,
    service: "node",
    summary: "replace the DaemonSets' pods that use the host's network",
    reason: "they know the node by its former address",
    impact: "restart",
    after: kubelet,
    actions: [
      { type: "renew-host-pods", api, node: name },
      { type: "settle", services: [hostPods] },
    ],
  };
  return [...ordered.map(owing), renewal];
}

/** Amends the finished plan: a host leaves the control plane only when every client has left it. */
export function withDemotions(planning: Planning, steps: Steps): Steps {
  const { kubernetes, nodes } = planning.review;
  return nodes
    .filter(
      (node) => !node.controlPlane && (hasApiServer(node) || node.observed.files.has(controlPlaneKey(kubernetes))),
    )
    .filter(({ observed }) =>
      [paths.kubeadmConfig, controlPlaneKey(kubernetes)].some((path) => observed.facts.ownFiles.has(path)),
    )
    .reduce((planned, node) => demote(planning, node, planned), steps);
}

function demote(planning: Planning, node: Node, steps: Steps): Steps {
  const { host, observed } = node;
  const { kubernetes } = planning.review;
  if (!planning.prune) {
    throw new KubekeelError({
      code: "change-unsupported",
      host,
      cause: "the inventory takes it out of the control plane, which deletes its copy of the cluster's keys",
      fix: "apply with --prune, or put it back",
    });
  }
  const files = controlPlaneFilesOn(observed, kubernetes, planning.etcd.certificates.has(host));
  const release = { type: "release-files", paths: files } as const;
  const step = {
    id: stepId("demote", host),
    host,
    service: "control-plane",
    summary: "stop the control plane, and delete its keys",
    reason: "it is now only a worker in the inventory",
    impact: "destructive",
    // It may have the only copy of a key.
    needs: planning.review.apiServers.map((server) => ids.secrets(server.node.host)),
  } as const;
  const onHost = { node: node.name, binDir: folderOf(node, "ctr") };
  const balancerId = ids.start(balancerPod, host);
  if (!hasApiServer(node) || !observed.facts.listeningPorts.has(kubernetes.apiPort)) {
    // No client depends on it, and its own kubelet is waiting for the balancer.
    return [
      { ...step, actions: [{ type: "stop-control-plane", ...onHost }, release] },
      ...amend(steps, balancerId, (start) => needing(start, [step.id])),
    ];
  }

  // Until the balancer has its port, the API server stands in for it.
  const balancer = steps.find(({ id }) => id === balancerId && kubernetes.localBalancer?.port === kubernetes.apiPort);
  const others = steps.filter((other) => other !== balancer);
  const { needs, actions } = leavingControlPlane(planning, { host, ...onHost }, others);
  const handOver = (balancer?.actions ?? []).map((action) =>
    action.type === "run-pods" ? { ...action, wait: true } : action,
  );
  const demotion: KubernetesStep = {
    ...step,
    needs: [...step.needs, ...needs, ...(balancer?.needs ?? [])],
    changes: balancer?.changes,
    actions: [...actions, ...handOver, release],
  };
  return [...others, placeAfter(demotion, idsOf(others))];
}

import { installStepId } from "../../engine/program-review.ts";
import { whyRestart } from "../../engine/unit-review.ts";
import { describeChanges, type FileReview, reviewFiles, type WantedFile } from "../../engine/wanted-files.ts";
import { certificatesStepId } from "../../etcd/step-ids.ts";
import { managedNotice } from "../../host/unit-file.ts";
import { toYaml } from "../documents.ts";
import { hasLapsed } from "../expiry.ts";
import { runningFlags } from "../inherit/amendments.ts";
import { amendmentsOf, clusterConfiguration, componentInputs, initConfiguration } from "../kubeadm-config.ts";
import { type Component, componentNames, components, pairPaths } from "../layout.ts";
import { folderOf, kubeadmConfigPath, type Node, ownApiAddress, urlOf } from "../node.ts";
import { otherControlPlaneVersion } from "../programs.ts";
import type { ApiServer, KubernetesReview } from "../review.ts";
import { type StaticPod, whyStale } from "../static-pod.ts";
import { describeStep } from "./services.ts";
import { ids, type KubernetesStep, type Planning } from "./situation.ts";

interface Case extends ApiServer {
  readonly files: FileReview;
  /** The components that must start anew, and why the first must. */
  readonly stale: readonly StaticPod[];
  readonly reason?: string;
  /** The version that it leaves, in an upgrade. */
  readonly former?: string;
  readonly answers: boolean;
  readonly hasLapsed: boolean;
  readonly fault?: string;
}

/** API servers that are down start together. Those that answer restart one at a time, which the caller arranges. */
export function planControlPlane(planning: Planning): readonly KubernetesStep[] {
  const cases = planning.review.apiServers.map((server) => examine(planning, server));
  return cases.flatMap((one) => {
    const others = cases.filter((other) => other !== one);
    if (one.stale.length === 0) return [...planUpdate(one), ...(one.fault ? [planWait(planning, one)] : [])];
    return [one.answers ? planRestart(planning, one, others) : planStart(planning, one, others)];
  });
}

function examine({ review, health, etcd }: Planning, server: ApiServer): Case {
  const { node } = server;
  const files = reviewFiles(node.observed, controlPlaneFiles(review, node));
  const reviews = [files, review.secrets.get(node.host), etcd.certificates.get(node.host)].filter((one) => !!one);
  // A new setting may be a bad one, so it still goes to one host at a time.
  const isAsBefore = componentNames.every((name) => !whyStale(node.observed, podOf(review, node, name)));
  const lapsed = hasLapsed({ review, health }, node) && isAsBefore;
  const verdicts = componentNames.map((name) => {
    const pod = podOf(review, node, name);
    // An API server that has outlived its certificates may have outlived the one that it made for itself at its start.
    const outlived = lapsed && name === "kube-apiserver" ? "its certificates have expired" : undefined;
    return { pod, reason: outlived ?? whyStale(node.observed, pod) ?? whyRestart(node.observed, name, reviews) };
  });
  const stale = verdicts.filter(({ reason }) => reason);
  const { answers = false, fault } = health.apiServers.get(node.host) ?? {};
  // A server that is silent only for its certificate serves again the moment that the new one is written.
  const served = pairPaths(review.kubernetes.certDir, "apiserver").certificate;
  const isMended = review.secrets
    .get(node.host)
    ?.changes.some(({ path, kind }) => path === served && kind === "update");
  const pods = stale.map(({ pod }) => pod);
  const former = otherControlPlaneVersion(node, review.version);
  const reason = former ? `Kubernetes ${former} to ${review.version}` : stale[0]?.reason;
  return {
    ...server,
    files,
    stale: pods,
    reason,
    former,
    answers: !lapsed && (answers || Boolean(isMended)),
    hasLapsed: lapsed,
    fault,
  };
}

export function controlPlaneFiles(review: KubernetesReview, node: Node): readonly WantedFile[] {
  const config = managedNotice + toYaml(initConfiguration(review, node), clusterConfiguration(review, node));
  const advertised = /advertiseAddress: "?([\d.]+)/.exec(node.observed.files.get(kubeadmConfigPath(node)) ?? "")?.[1];
  const moves = advertised !== undefined && advertised !== node.observed.spec.address;
  return [
    { path: kubeadmConfigPath(node), kind: "config", content: config, restarts: moves ? ["kube-apiserver"] : [] },
    ...componentNames.flatMap((name) =>
      review.kubernetes[components[name]].files.map(
        (file): WantedFile => ({ ...file, kind: "config", restarts: [name] }),
      ),
    ),
  ];
}

const healthPorts = { "kube-controller-manager": "10257", "kube-scheduler": "10259" } as const;

export function podOf(review: KubernetesReview, node: Node, name: Component): StaticPod {
  const { kubernetes } = review;
  const inputs = componentInputs(review, node, name);
  const rendering = {
    folder: folderOf(node, "kubeadm"),
    config: kubeadmConfigPath(node),
    amendments: amendmentsOf(review, node, name),
  };
  const pod = { name, inputs, ...(kubernetes.inherited && { rendering }) };
  if (name === "kube-apiserver") {
    const { certificate, key } = pairPaths(kubernetes.certDir, "apiserver-kubelet-client");
    const tls = ["--cacert", pairPaths(kubernetes.certDir, "ca").certificate, "--cert", certificate, "--key", key];
    return { ...pod, probe: ["--fail", ...tls, `${urlOf(ownApiAddress(kubernetes, node))}/readyz`] };
  }
  // These two serve with a certificate of their own making. They are asked from the host itself, and told nothing.
  const { args, forgotten = [] } = kubernetes[components[name]];
  const flags = { ...runningFlags(kubernetes, node, name, forgotten), ...args };
  const { "bind-address": bound = "::", "secure-port": port = healthPorts[name] } = flags;
  const address = bound === "::" ? "127.0.0.1" : bound;
  return { ...pod, probe: ["--fail", "--insecure", `https://${address}:${port}/healthz`] };
}

function prerequisites({ etcd }: Planning, { node: { host } }: Case): Pick<KubernetesStep, "needs" | "after"> {
  const own = [ids.secrets(host), certificatesStepId(host), installStepId("kubelet", host), ids.images(host)];
  return { needs: [...own, ids.start("containerd", host), ids.start("kubelet", host)], after: etcd.healthy };
}

/** In an upgrade the API server goes first and alone: the other two talk to it, and must never be the newer. */
function running({ node, files, stale, former }: Case): KubernetesStep["actions"] {
  const isServer = ({ name }: StaticPod): boolean => name === "kube-apiserver";
  const groups = former ? [stale.filter(isServer), stale.filter((pod) => !isServer(pod))] : [stale];
  const starts = groups
    .filter((pods) => pods.length > 0)
    .flatMap((pods): KubernetesStep["actions"] => [
      { type: "run-pods", node: node.name, binDir: folderOf(node, "ctr"), pods, wait: true },
      { type: "settle", services: pods.map(({ name }) => name) },
    ]);
  return [...files.actions, ...starts];
}

/** What goes around a step that may restart the host's API server as a side effect. */
export function apiServerCare(
  planning: Planning,
  node: Node,
): Record<"before" | "after", KubernetesStep["actions"]> & { readonly outage?: boolean } {
  const { apiServers } = planning.review;
  const own = apiServers.find((server) => server.node === node);
  if (!own) return { before: [], after: [] };
  const others = apiServers.filter((server) => server !== own).map(({ endpoint }) => endpoint);
  return {
    before: [{ type: "check-api-servers", server: own.endpoint, others }],
    after: [awaiting(planning, own)],
    outage: others.length === 0,
  };
}

function guard(one: Case, others: readonly Case[], unlessDown: boolean): KubernetesStep["actions"] {
  if (!one.stale.some(({ name }) => name === "kube-apiserver")) return [];
  return [
    { type: "check-api-servers", server: one.endpoint, others: others.map(({ endpoint }) => endpoint), unlessDown },
  ];
}

function describe(one: Case, verb: "start" | "restart"): Omit<KubernetesStep, "actions"> {
  const step = describeStep(one.node, verb, "control-plane", { reason: one.reason ?? "", changes: one.files.changes });
  return { ...step, summary: `${one.former ? "upgrade" : verb} ${one.stale.map(({ name }) => name).join(", ")}` };
}

function planStart(planning: Planning, one: Case, others: readonly Case[]): KubernetesStep {
  const check = planning.review.witnesses.length > 0 && !one.hasLapsed ? guard(one, others, true) : [];
  const startsApi = one.stale.some(({ name }) => name === "kube-apiserver");
  return {
    ...describe(one, "start"),
    outage: one.hasLapsed,
    ...prerequisites(planning, one),
    actions: [...check, ...running(one), ...(startsApi ? [] : [awaiting(planning, one)])],
  };
}

function planRestart(planning: Planning, one: Case, others: readonly Case[]): KubernetesStep {
  // Nothing depends on a control plane that has never run, so the run that was building it simply goes on.
  if (planning.review.witnesses.length === 0) return planStart(planning, one, others);
  const check = guard(one, others, Boolean(one.fault));
  return {
    ...describe(one, "restart"),
    ...prerequisites(planning, one),
    outage: check.length > 0 && others.length === 0,
    actions: [...check, ...running(one)],
  };
}

function planUpdate({ node, files }: Case): readonly KubernetesStep[] {
  if (files.changes.length === 0) return [];
  const step = describeStep(node, "update", "control-plane", {
    reason: describeChanges(files.changes),
    changes: files.changes,
  });
  return [{ ...step, summary: "update kubeadm's configuration", actions: files.actions }];
}

function awaiting({ review }: Planning, { node }: ApiServer): KubernetesStep["actions"][number] {
  return {
    type: "await-pods",
    node: node.name,
    binDir: folderOf(node, "ctr"),
    pods: [podOf(review, node, "kube-apiserver")],
  };
}

function planWait(planning: Planning, one: Case): KubernetesStep {
  return {
    ...describeStep(one.node, "start", "control-plane", { reason: one.fault ?? "", changes: [] }),
    ...prerequisites(planning, one),
    summary: "wait until kube-apiserver is ready",
    actions: [awaiting(planning, one)],
  };
}

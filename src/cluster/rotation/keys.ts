import type { Endpoint } from "../../engine/channels.ts";
import { idsOf, placeAfter, stepId } from "../../engine/step.ts";
import { inTurns } from "../../engine/turns.ts";
import { settling } from "../../engine/unit-review.ts";
import type { Problem } from "../../errors.ts";
import { encryptedResources, secretsIn, writingKey } from "../../kubernetes/encryption-config.ts";
import { encryptionKey, retiredConfigurations } from "../../kubernetes/encryption-key.ts";
import { copiesOf, type RotatedKey } from "../../kubernetes/keeping.ts";
import { paths } from "../../kubernetes/layout.ts";
import { networkDaemonSet } from "../../kubernetes/network/packaged.ts";
import type { Node } from "../../kubernetes/node.ts";
import { daemonSetPath } from "../../kubernetes/objects.ts";
import { kubeletChecks } from "../../kubernetes/plan/services.ts";
import { serviceAccountKey } from "../../kubernetes/service-account-key.ts";
import { keyIdOf } from "../../kubernetes/service-account-tokens.ts";
import { tally } from "../../pki/election.ts";
import type { RotationPaths } from "../../pki/rotation.ts";
import type { Observation } from "../observe.ts";
import type { ClusterStep } from "../plan.ts";
import type { RotationSubject } from "./subject.ts";

function holdersIn({ kubernetes }: Observation): readonly Node[] {
  return kubernetes?.review.nodes.filter(({ controlPlane }) => controlPlane) ?? [];
}

function pathsIn({ spec }: Observation, key: RotatedKey): RotationPaths {
  return key.paths(spec.kubernetes?.certDir ?? paths.pki);
}

function liveText(observation: Observation, key: RotatedKey): string {
  return tally(copiesOf(pathsIn(observation, key).live, holdersIn(observation)))[0]?.value ?? "";
}

export function apiOf({ kubernetes }: Observation): readonly Endpoint[] {
  return kubernetes?.review.apiServers.map(({ endpoint }) => endpoint) ?? [];
}

function subjectOf(key: RotatedKey): RotationSubject {
  return {
    name: key.name,
    label: key.label,
    holders: (observation) =>
      holdersIn(observation).map(({ observed }) => ({ host: observed, paths: pathsIn(observation, key) })),
  };
}

function onCluster(observation: Observation): Pick<ClusterStep, "host" | "service" | "impact" | "clusterWide"> {
  return { host: apiOf(observation)[0]?.host ?? "", service: "cluster", impact: "none", clusterWide: true };
}

export const serviceAccountSubject: RotationSubject = {
  ...subjectOf(serviceAccountKey),
  dependents: ({ spec }) => spec.kubernetes?.nodes.map(({ host }) => host) ?? [],
  before: (phase, observation) => (phase === "drop" ? planNewTokens(observation) : []),
};

/** A kubelet would fetch its pods' next tokens only when those near their end, and at once when it starts. */
function planNewTokens(observation: Observation): readonly ClusterStep[] {
  const review = observation.kubernetes?.review;
  if (!review) return [];
  const api = apiOf(observation);
  const signer = { api, keyId: keyIdOf(liveText(observation, serviceAccountKey)) };
  const reason = "the old key's tokens are about to be refused";
  const secrets: ClusterStep = {
    ...onCluster(observation),
    id: "regenerate-token-secrets",
    summary: "have the token in each service account's Secret made anew",
    reason,
    actions: [{ type: "regenerate-token-secrets", ...signer }],
  };
  const onNode = (node: Node) => ({ ...signer, node: node.name, kubeletDir: kubeletDirOf(node) });
  const restart = (node: Node): readonly ClusterStep[] => [
    {
      id: stepId("renew-pod-tokens", node.host),
      host: node.host,
      service: "kubelet",
      summary: "restart kubelet, if a pod here has a token of the old key",
      reason,
      impact: "restart",
      after: [secrets.id],
      actions: [
        { type: "skip-if-tokens-new", ...onNode(node) },
        { type: "restart-unit", unit: "kubelet" },
        ...settling("kubelet", ...kubeletChecks({ review, api }, node, true)),
        { type: "await-tokens-new", ...onNode(node) },
      ],
    },
  ];
  const workers = review.nodes.filter(({ controlPlane }) => !controlPlane);
  const turns = { controlPlane: holdersIn(observation).map(restart), workers: workers.map(restart) };
  const waits = review.nodes.map((node) => {
    const wait: ClusterStep = {
      id: stepId("await-pod-tokens", node.host),
      host: node.host,
      service: "kubelet",
      summary: "give its pods time to read their new tokens",
      reason: "a client keeps its token for up to a minute",
      impact: "none",
      actions: [{ type: "await-tokens-read", ...onNode(node) }],
    };
    return placeAfter(wait, idsOf(restart(node)));
  });
  const restarts = inTurns(turns, observation.spec.rollout.batch);
  const calico = planCalico(observation, signer.keyId).map((step) => placeAfter(step, idsOf(restarts)));
  return [secrets, ...restarts, ...calico, ...waits];
}

/** Calico's CNI plugin has a token of its own on each host, which some releases renew only after hours. */
function planCalico(observation: Observation, keyId: string): readonly ClusterStep[] {
  const network = observation.spec.kubernetes?.network;
  if (network?.plugin !== "calico") return [];
  const path = daemonSetPath(networkDaemonSet(network));
  return [
    {
      ...onCluster(observation),
      id: "renew-calico-tokens",
      service: network.plugin,
      summary: "replace calico-node's pods",
      reason: "no pod could start with the old token of its CNI plugin",
      impact: "restart",
      actions: [{ type: "roll-workload", api: apiOf(observation), path, inputs: keyId }],
    },
  ];
}

function kubeletDirOf({ kubeletFlags }: Node): string {
  return /(?:^| )--root-dir[= ](\S+)/.exec(kubeletFlags.join(" "))?.[1] ?? paths.kubeletDir;
}

export const encryptionSubject: RotationSubject = {
  ...subjectOf(encryptionKey),
  obstacles: (phase, observation) => (phase === "prepare" ? checkEncryption(observation) : []),
  before(phase, observation) {
    if (phase !== "drop") return [];
    const resources = encryptedResources(liveText(observation, encryptionKey));
    return [
      {
        ...onCluster(observation),
        id: "rewrite-encrypted",
        summary: `store every object of ${resources.join(", ")} again, unchanged`,
        reason: "the old key is about to be dropped",
        actions: [{ type: "rewrite-objects", api: apiOf(observation), resources }],
      },
    ];
  },
};

function checkEncryption(observation: Observation): readonly Problem[] {
  const live = writingKey(liveText(observation, encryptionKey));
  const given = observation.spec.kubernetes?.encryption?.key;
  const others = "or name only the other tokens and keys";
  if (!live) {
    const cause = `the first provider in ${pathsIn(observation, encryptionKey).live} is no key that the file holds`;
    return [{ code: "change-unsupported", cause, fix: `rotate that provider's key by its own means, ${others}` }];
  }
  const retired = [...retiredConfigurations(holdersIn(observation)).values()].flatMap(secretsIn);
  if (!given || (given !== live && !retired.includes(given))) return [];
  const cause =
    given === live
      ? "kube_encrypt_token holds the present encryption key, so the inventory would contradict any new one"
      : "kube_encrypt_token holds an encryption key that an earlier rotation retired";
  const fix = `put a new key in the setting or its credentials file, remove both to have one made, ${others}`;
  return [{ code: "secret-conflict", cause, fix }];
}

import type { Channels } from "../../engine/channels.ts";
import { KubernetesApi } from "../../kubernetes/client.ts";
import { addonWorkloads } from "../../kubernetes/plan/trust.ts";
import { type ListedPod, listPods } from "../../kubernetes/pods.ts";
import type { Observation } from "../observe.ts";
import { authoritySubjects } from "./authorities.ts";
import { encryptionSubject, serviceAccountSubject } from "./keys.ts";
import { phaseOf } from "./plan.ts";
import type { RotationSubject } from "./subject.ts";

/** Only the first stage is confirmed, and it restarts no server, so it must tell of the outages in the later ones. */
export function noteOutages(
  subjects: readonly RotationSubject[],
  { etcd, kubernetes, k3s }: Observation,
): readonly string[] {
  const restartsEtcd = subjects.some(({ name }) => name === "etcd-ca");
  const isFragile = restartsEtcd && etcd.rosters.some(({ cluster }) => cluster.members.length < 3);
  const apiServers = kubernetes?.review.apiServers ?? k3s?.review.servers ?? [];
  return [
    ...(isFragile ? ["etcd has fewer than three members, so their restarts in trust and in drop are outages."] : []),
    ...(apiServers.length === 1 && subjects.length > 0
      ? ["There is one API server, so its restarts in the later phases are outages."]
      : []),
  ];
}

/** `apply` ends no rotation, so without this a leaked key could stay trusted behind an empty plan. */
export function noteUnfinished(observation: Observation): readonly string[] {
  const { spec, intent, k3s } = observation;
  if (intent.replace) return [];
  const unfinished = (command: string, subjects: readonly RotationSubject[]): readonly string[] => {
    const names = subjects.filter((subject) => phaseOf(subject, observation)).map(({ name }) => name);
    return names.length > 0 ? [`${command} ${names.join(" ")}`] : [];
  };
  const ofK3s = k3s?.review.rotation;
  return [
    ...unfinished("certs rotate-ca", authoritySubjects(spec)),
    ...unfinished("tokens rotate", [serviceAccountSubject, encryptionSubject]),
    ...(ofK3s ? [`${ofK3s.command} ${ofK3s.names.join(" ")}`] : []),
  ].map((command) => `A rotation is unfinished, so the old may still be accepted. \`kubekeel ${command}\` ends it.`);
}

/** What a renewed CA leaves to the operator. */
export function noteRenewal({ kubernetes }: Observation): readonly string[] {
  return kubernetes?.review.authorities.ca.found
    ? [
        "The Kubernetes CA is renewed. Its former certificate ends on its date: fetch kubeconfigs again, and restart your pods that use the API.",
      ]
    : [];
}

/** What a rotation of these CAs leaves to the operator. */
export async function noteOutsiders(
  subjects: readonly RotationSubject[],
  { kubernetes }: Observation,
  channels: Channels,
): Promise<readonly string[]> {
  const has = (subject: string): boolean => subjects.some(({ name }) => name === subject);
  const ofEtcd = has("etcd-ca")
    ? [
        "Clients of etcd that kubekeel does not run must read ca.pem again after trust, and their own pair after reissue. --stop-after leaves time for that.",
      ]
    : [];
  if (!has("ca") || !kubernetes) return ofEtcd;

  const { review, health } = kubernetes;
  const servers = review.apiServers.map(({ endpoint }) => endpoint);
  const pods = health.objects && (await listPods(new KubernetesApi(channels, servers), {}));
  const readers = pods
    ? readersAmong(pods, addonWorkloads(review.kubernetes.network)).join(", ")
    : "all that use the API";
  const hasBridge = review.authorities.ca.key !== undefined;
  const meanwhile = hasBridge
    ? "go on working, but trust the old CA until you restart them after the rotation"
    : "lose the API at reissue, since the old CA's key is lost, unless you restart them after trust";
  return [
    ...ofEtcd,
    "Kubeconfigs with a certificate of the old CA stop working at drop. From reissue on, `kubekeel kubeconfig` gives a new one.",
    ...(review.nodes.some(({ kubeletConfig }) => kubeletConfig.serverTLSBootstrap)
      ? [
          "The rotation stops before drop until the kubelets have serving certificates of the new CA, which you must approve.",
        ]
      : []),
    ...(readers ? [`These pods ${meanwhile}: ${readers}.`] : []),
  ];
}

/** The workloads whose pods are given the CA with their token, but for the `own`, which kubekeel replaces itself. */
export function readersAmong(pods: readonly ListedPod[], own: readonly string[]): readonly string[] {
  const names = pods
    .filter(({ status }) => status?.phase !== "Succeeded" && status?.phase !== "Failed")
    .filter(({ spec }) => JSON.stringify(spec?.volumes ?? []).includes('"kube-root-ca.crt"'))
    .map(workloadOf)
    .filter(({ namespace, kind, name }) => !own.some((path) => path.endsWith(`/${namespace}/${kind}s/${name}`)))
    .map(({ namespace, kind, name }) => `${namespace}/${kind}/${name}`);
  return [...new Set(names)].sort();
}

function workloadOf({ metadata }: ListedPod): Record<"namespace" | "kind" | "name", string> {
  const { namespace, labels, ownerReferences } = metadata;
  const { kind = "Pod", name = metadata.name } = ownerReferences?.find(({ controller }) => controller) ?? {};
  const suffix = `-${labels?.["pod-template-hash"]}`;
  return kind === "ReplicaSet" && name.endsWith(suffix)
    ? { namespace, kind: "deployment", name: name.slice(0, -suffix.length) }
    : { namespace, kind: kind.toLowerCase(), name };
}

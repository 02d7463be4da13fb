import type { Endpoint } from "../engine/channels.ts";
import type { Intent } from "../engine/intent.ts";
import { type ObservedHost, witnessesOf } from "../engine/observed-host.ts";
import { type FileReview, reviewFiles, type WantedFile } from "../engine/wanted-files.ts";
import { type Problem, refuseIfAny } from "../errors.ts";
import { clientUrl, pairPaths } from "../etcd/layout.ts";
import { unitPath } from "../host/unit-file.ts";
import { tally } from "../pki/election.ts";
import { tokenFileName } from "../pki/tokens.ts";
import type { ClusterSpec, KubernetesSpec, NodeSpec, VirtualIpSpec } from "../spec/cluster.ts";
import { settleAuthorities } from "./authorities.ts";
import { type Issuer, nodeCertificates } from "./certificates.ts";
import { settleCrossSigning } from "./cross-signing.ts";
import { checkInherited } from "./inherit/checks.ts";
import { copiedFiles, unlessInPlace } from "./inherit/files.ts";
import { etcdClientLinks } from "./kubeadm-config.ts";
import { kubernetesPart, manifestPath, paths } from "./layout.ts";
import { calicoEtcdFiles } from "./network/packaged.ts";
import { type Address, apiAddressOf, kubeadmConfigPath, type Node, nodesOf } from "./node.ts";
import { sharedSecrets } from "./secrets.ts";
import { formerAccounts } from "./static-tokens.ts";

/** What the hosts' disks say about Kubernetes, before its API is asked. */
export interface KubernetesReview extends Issuer {
  readonly nodes: readonly Node[];
  /** The workers that did not answer, which `nodes` lacks. */
  readonly absent: readonly NodeSpec[];
  readonly apiServers: readonly ApiServer[];
  /** The hosts which remember that the control plane has run. */
  readonly witnesses: readonly string[];
  /** kubeadm's `controlPlaneEndpoint`. */
  readonly endpoint: Address;
  readonly etcdUrls: Readonly<Record<"main" | "events", readonly string[]>>;
  /** Each node's certificates, keys, tokens and kubeconfigs, by host. */
  readonly secrets: ReadonlyMap<string, FileReview>;
}

export interface ApiServer {
  readonly node: Node;
  readonly endpoint: Endpoint;
}

export function hasApiServer({ observed }: Node): boolean {
  return observed.files.has(manifestPath("kube-apiserver"));
}

export function reviewKubernetes(
  spec: ClusterSpec,
  kubernetes: KubernetesSpec,
  hosts: readonly ObservedHost[],
  now: number,
  prune = false,
  intent: Intent = {},
): KubernetesReview {
  const nodes = nodesOf(kubernetes, hosts);
  refuseIfAny([...nodes.flatMap(checkOwnership), ...nodes.flatMap((node) => checkInherited(kubernetes, node))]);
  const witnesses = witnessesOf(kubernetesPart, hosts);
  const inUse = witnesses.length > 0 || nodes.some(hasApiServer);
  const authorities = settleAuthorities(kubernetes, nodes, { inUse, now, intent });
  const cross = settleCrossSigning(kubernetes.certDir, nodes, authorities.ca, now);
  const issuer = {
    clusterName: String(kubernetes.inherited?.configuration.clusterName ?? spec.name),
    kubernetes,
    apiAddresses: nodes.flatMap(({ controlPlane, observed: { spec: own } }) =>
      controlPlane ? [own.address, own.accessAddress] : [],
    ),
    version: spec.versions.kubernetes,
    authorities,
    cross,
    now,
    intent,
  };
  const revoked = prune ? formerAccounts(kubernetes, nodes) : [];
  const shared = sharedSecrets({ kubernetes, nodes, inUse, intent }, revoked);
  const revokedFiles = [
    ...revoked.map((account) => `${kubernetes.tokenDir}/${tokenFileName(account)}`),
    ...shared.unwanted,
  ];

  const secrets = new Map<string, FileReview>();
  const apiServers: ApiServer[] = [];
  for (const node of nodes) {
    const { files, unwanted = [], master } = nodeCertificates(issuer, node);
    const own = node.controlPlane ? [...shared.wanted, ...etcdClientLinks(node)] : [];
    const wanted = [...files, ...own, ...copiedFiles(kubernetes, node, nodes), ...calicoLinks(kubernetes, node)];
    secrets.set(node.host, reviewFiles(node.observed, unlessInPlace(node, wanted), [...unwanted, ...revokedFiles]));
    const place = { host: node.host, address: node.observed.spec.address, port: kubernetes.apiPort };
    if (master)
      apiServers.push({ node, endpoint: { ...place, authority: authorities.ca.certificate, identity: master } });
  }

  const members = hosts.flatMap(({ layout }) => layout.members);
  const urlsOf = (name: string): readonly string[] => members.filter(({ cluster }) => cluster === name).map(clientUrl);
  const etcdUrls = { main: urlsOf("main"), events: urlsOf("events") };
  const present = new Set(nodes.map(({ host }) => host));
  const absent = kubernetes.nodes.filter(({ host }) => !present.has(host));
  return {
    ...issuer,
    nodes,
    absent,
    apiServers,
    witnesses,
    etcdUrls,
    secrets,
    endpoint: chooseEndpoint(kubernetes, nodes, spec.virtualIp),
  };
}

export function checkOwnership({ host, observed }: Node): readonly Problem[] {
  const trace = [paths.kubeletKubeconfig, manifestPath("kube-apiserver")].find((path) => observed.files.has(path));
  if (!trace || observed.facts.ownFiles.has(unitPath("kubelet"))) return [];
  const cause = `${trace} shows that this host is a node which kubekeel did not set up`;
  const fix =
    "check that the inventory names the right hosts; to reuse this one, remove it from its cluster and run `kubeadm reset`";
  return [{ code: "foreign-cluster", host, cause, fix }];
}

/** Without an outside balancer or a virtual IP it is one control-plane host, and stays that one for as long as the inventory has it. */
function chooseEndpoint(kubernetes: KubernetesSpec, nodes: readonly Node[], virtualIp?: VirtualIpSpec): Address {
  const { outsideBalancer, apiPort, inherited } = kubernetes;
  if (outsideBalancer) return { host: outsideBalancer.name, port: outsideBalancer.port };
  if (virtualIp) return { host: virtualIp.address, port: apiPort };
  const controlPlane = nodes
    .filter((node) => node.controlPlane)
    .sort((a, b) => Number(hasApiServer(b)) - Number(hasApiServer(a)));
  const addresses = controlPlane.map((node) => apiAddressOf(kubernetes, node).host);
  const adopted = controlPlane
    .map(({ observed }) => observed.spec.address)
    .find((one) => one === inherited?.endpoint.host);
  const votes = controlPlane.flatMap((node) => {
    const value = /^controlPlaneEndpoint: "?([\d.]+):/m.exec(
      node.observed.files.get(kubeadmConfigPath(node)) ?? "",
    )?.[1];
    return value && addresses.includes(value) ? [{ host: node.host, value }] : [];
  });
  return { host: tally(votes)[0]?.value ?? adopted ?? addresses[0] ?? "", port: apiPort };
}

function calicoLinks({ network }: KubernetesSpec, { host, observed }: Node): readonly WantedFile[] {
  if (network.plugin !== "calico" || network.datastore !== "etcd") return [];
  const { etcdCertDir } = observed.layout;
  const own = pairPaths(etcdCertDir, `node-${host}`);
  return [
    { path: calicoEtcdFiles.ca, linkTo: pairPaths(etcdCertDir, "ca").certificate },
    { path: calicoEtcdFiles.cert, linkTo: own.certificate },
    { path: calicoEtcdFiles.key, linkTo: own.key },
  ];
}

import { kubernetesTraits } from "../artifacts/versions.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import { etcdClientFiles } from "../etcd/layout.ts";
import type { Phase } from "../pki/rotation.ts";
import { tokenListName } from "../pki/tokens.ts";
import type { ComponentSpec, Strings, VolumeSpec } from "../spec/cluster.ts";
import type { PodAmendments } from "../spec/inheritance/node.ts";
import { signerName } from "./authorities.ts";
import { askedApiNames, sharedApiNames } from "./certificate-table.ts";
import { encryptionConfigPath } from "./encryption-key.ts";
import { placed, yielding } from "./inherit/amendments.ts";
import { type InheritedSettings, inRelease } from "./inherit/configuration.ts";
import { type Component, components, criSocket, isStacked, pairPaths } from "./layout.ts";
import type { Address, Node } from "./node.ts";
import type { KubernetesReview } from "./review.ts";

type Document = Readonly<Record<string, unknown>>;

function apiVersion({ version }: KubernetesReview): string {
  return `kubeadm.k8s.io/${kubernetesTraits(version).kubeadmApi}`;
}

export function initConfiguration(review: KubernetesReview, node: Node): Document {
  return {
    apiVersion: apiVersion(review),
    kind: "InitConfiguration",
    // kubeadm insists on making a token. Each joining node gets one of its own instead.
    bootstrapTokens: [{ ttl: "1s" }],
    localAPIEndpoint: { advertiseAddress: node.observed.spec.address, bindPort: review.kubernetes.apiPort },
    nodeRegistration: { name: node.name, criSocket },
  };
}

export function clusterConfiguration(
  review: KubernetesReview,
  node: Node,
  endpoint: Address = review.endpoint,
): Document {
  const { kubernetes } = review;
  if (kubernetes.inherited) {
    const { apiServer, dns, etcd } = kubernetes.inherited.configuration;
    const { certSANs: names = [] } = (apiServer ?? {}) as { certSANs?: readonly string[] };
    return {
      apiVersion: apiVersion(review),
      kind: "ClusterConfiguration",
      ...commonSettings(review),
      controlPlaneEndpoint: `${endpoint.host}:${endpoint.port}`,
      dns,
      etcd: isStacked(kubernetes) ? inRelease(etcd, review.version) : externalEtcd(review, node),
      apiServer: {
        certSANs: [...new Set([...names, ...askedApiNames(kubernetes)])],
        ...componentSettings(review, "kube-apiserver"),
      },
      controllerManager: componentSettings(review, "kube-controller-manager"),
      scheduler: componentSettings(review, "kube-scheduler"),
    };
  }
  const [, dnsRepository, dnsTag] = /^(.*)\/[^/:]+:(.+)$/.exec(kubernetes.images.coredns) ?? [];
  return {
    apiVersion: apiVersion(review),
    kind: "ClusterConfiguration",
    ...commonSettings(review),
    controlPlaneEndpoint: `${endpoint.host}:${endpoint.port}`,
    dns: { imageRepository: dnsRepository, imageTag: dnsTag },
    etcd: externalEtcd(review, node),
    apiServer: { certSANs: sharedApiNames(kubernetes), ...componentSettings(review, "kube-apiserver") },
    controllerManager: componentSettings(review, "kube-controller-manager"),
    scheduler: componentSettings(review, "kube-scheduler"),
    ...(!kubernetes.kubeProxy &&
      kubernetesTraits(review.version).kubeadmApi !== "v1beta3" && { proxy: { disabled: true } }),
  };
}

/** All that kubeadm renders this component's manifest from, so that a change restarts it and no other. */
export function componentInputs(review: KubernetesReview, node: Node, component: Component): string {
  const etcd = component === "kube-apiserver" && !isStacked(review.kubernetes) ? externalEtcd(review, node) : undefined;
  const amendments = amendmentsOf(review, node, component);
  const inherited = amendments ? [amendments] : [];
  return JSON.stringify([commonSettings(review), componentSettings(review, component), etcd, ...inherited]);
}

/** What the host's manifest had beyond kubeadm's configuration, but for what is now set in that. */
export function amendmentsOf(review: KubernetesReview, node: Node, component: Component): PodAmendments | undefined {
  const own = node.inherited?.controlPlane?.amendments[component];
  if (!own) return undefined;
  const { args, volumes, forgotten } = overrides(review, component);
  const mounts = volumes.map(({ mountPath }) => mountPath);
  return placed(yielding(own, [...Object.keys(args), ...forgotten], mounts), node.observed.spec.address);
}

function commonSettings({ clusterName, version, kubernetes }: KubernetesReview): Document {
  const { certDir, images, dnsDomain, serviceSubnet, podSubnet, inherited } = kubernetes;
  if (inherited) {
    const { apiServer, controllerManager, scheduler, dns, etcd, ...rest } = inherited.configuration;
    return { ...rest, kubernetesVersion: `v${version}`, imageRepository: images.repository };
  }
  return {
    clusterName,
    kubernetesVersion: `v${version}`,
    imageRepository: images.repository,
    certificatesDir: certDir,
    networking: { dnsDomain, serviceSubnet, podSubnet },
  };
}

/** kubeadm keeps one configuration for all hosts, so each reaches its own `node-HOST` pair under a common name. */
export function etcdClientLinks(node: Node): readonly WantedFile[] {
  if (node.observed.spec.inherited?.etcd?.client) return [];
  const { certificate, key } = etcdClientFiles(node.observed).pair;
  return [
    { path: certificate, linkTo: `node-${node.host}.pem` },
    { path: key, linkTo: `node-${node.host}-key.pem` },
  ];
}

function externalEtcd({ etcdUrls }: KubernetesReview, node: Node): Document {
  const { authorityFile: caFile, pair } = etcdClientFiles(node.observed);
  return { external: { endpoints: etcdUrls.main, caFile, certFile: pair.certificate, keyFile: pair.key } };
}

function overrides(review: KubernetesReview, component: Component): Required<Omit<ComponentSpec, "files">> {
  const { args, volumes, forgotten = [] }: ComponentSpec = review.kubernetes[components[component]];
  const derived = derivedSettings(review, component);
  return { args: { ...derived.args, ...args }, volumes: [...(derived.volumes ?? []), ...volumes], forgotten };
}

function componentSettings(review: KubernetesReview, component: Component): Document {
  const { args, volumes, forgotten } = overrides(review, component);
  const inherited = review.kubernetes.inherited?.configuration[components[component]];
  const { extraArgs = [], extraVolumes = [], certSANs: _, ...rest } = (inherited ?? {}) as InheritedSettings;
  const asked = Object.entries(args).sort(([a], [b]) => (a < b ? -1 : 1));
  const isFree = ({ name, mountPath }: VolumeSpec): boolean =>
    !volumes.some((volume) => volume.name === name || volume.mountPath === mountPath);
  const settings = {
    ...rest,
    extraArgs: [
      ...extraArgs.filter(({ name }) => !(name in args) && !forgotten.includes(name)),
      ...asked.map(([name, value]) => ({ name, value })),
    ],
    extraVolumes: [...extraVolumes.filter(isFree), ...volumes],
  };
  return inRelease(settings, review.version) as Document;
}

const gentleShutdown: Strings = {
  // A stopping server fails its readiness check this long while it still serves, so balancers move away in time.
  "shutdown-delay-duration": "5s",
  // Without it, open watches hold a stopping server until the kubelet kills it, half a minute later.
  "shutdown-watch-termination-grace-period": "2s",
};

function derivedSettings(
  { kubernetes, etcdUrls, authorities }: KubernetesReview,
  component: Component,
): { readonly args?: Strings; readonly volumes?: readonly VolumeSpec[] } {
  const { tokenDir, encryption, separateEvents, network, nodePrefixLength, inherited } = kubernetes;
  const mountsTokens = tokenDir && inherited?.running["kube-apiserver"].mounts[tokenDir] !== tokenDir;
  switch (component) {
    case "kube-apiserver":
      return {
        args: {
          ...(!inherited && gentleShutdown),
          ...(separateEvents && { "etcd-servers-overrides": `/events#${etcdUrls.events.join(";")}` }),
          ...(tokenDir && { "token-auth-file": `${tokenDir}/${tokenListName}` }),
          ...(encryption && !inherited && { "encryption-provider-config": encryptionConfigPath(kubernetes) }),
        },
        volumes: mountsTokens ? [{ name: "tokens", hostPath: tokenDir, mountPath: tokenDir, readOnly: true }] : [],
      };
    case "kube-controller-manager":
      // For `bridge`, kubekeel gives out the subnets: it must know them to write the routes.
      return {
        args: {
          ...(!inherited && { "node-cidr-mask-size": String(nodePrefixLength) }),
          ...(network.plugin === "bridge" && { "allocate-node-cidrs": "false" }),
          ...signingFlags(kubernetes.certDir, authorities.ca.rotation?.phase),
        },
      };
    case "kube-scheduler":
      return {};
  }
}

function signingFlags(certDir: string, phase: Phase | undefined): Strings {
  if (!phase || phase === "drop") return {};
  const { certificate, key } = pairPaths(certDir, signerName);
  return { "cluster-signing-cert-file": certificate, "cluster-signing-key-file": key };
}

import { kubernetesTraits } from "../artifacts/versions.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import { pairPaths } from "../etcd/layout.ts";
import type { PairPaths } from "../host/record.ts";
import type { Phase } from "../pki/rotation.ts";
import { tokenListName } from "../pki/tokens.ts";
import type { ComponentSpec, Strings, VolumeSpec } from "../spec/cluster.ts";
import { signerName } from "./authorities.ts";
import { sharedApiNames } from "./certificate-table.ts";
import { encryptionConfigPath } from "./encryption-key.ts";
import { type Component, components, criSocket, pairPaths as kubernetesPairPaths } from "./layout.ts";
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
  const etcd = component === "kube-apiserver" ? externalEtcd(review, node) : undefined;
  return JSON.stringify([commonSettings(review), componentSettings(review, component), etcd]);
}

function commonSettings({ clusterName, version, kubernetes }: KubernetesReview): Document {
  const { certDir, images, dnsDomain, serviceSubnet, podSubnet } = kubernetes;
  return {
    clusterName,
    kubernetesVersion: `v${version}`,
    imageRepository: images.repository,
    certificatesDir: certDir,
    networking: { dnsDomain, serviceSubnet, podSubnet },
  };
}

function etcdClientPaths({ observed }: Node): PairPaths {
  return pairPaths(observed.layout.etcdCertDir, "apiserver-etcd-client");
}

/** kubeadm keeps one configuration for all hosts, so each reaches its own `node-HOST` pair under a common name. */
export function etcdClientLinks(node: Node): readonly WantedFile[] {
  const { certificate, key } = etcdClientPaths(node);
  return [
    { path: certificate, linkTo: `node-${node.host}.pem` },
    { path: key, linkTo: `node-${node.host}-key.pem` },
  ];
}

function externalEtcd({ etcdUrls }: KubernetesReview, node: Node): Document {
  const { certificate: certFile, key: keyFile } = etcdClientPaths(node);
  const caFile = pairPaths(node.observed.layout.etcdCertDir, "ca").certificate;
  return { external: { endpoints: etcdUrls.main, caFile, certFile, keyFile } };
}

function componentSettings(review: KubernetesReview, component: Component): Document {
  const asked: ComponentSpec = review.kubernetes[components[component]];
  const derived = derivedSettings(review, component);
  const args = Object.entries({ ...derived.args, ...asked.args }).sort(([a], [b]) => (a < b ? -1 : 1));
  const isList = kubernetesTraits(review.version).kubeadmApi !== "v1beta3";
  return {
    extraArgs: isList ? args.map(([name, value]) => ({ name, value })) : Object.fromEntries(args),
    extraVolumes: [...(derived.volumes ?? []), ...asked.volumes],
  };
}

function derivedSettings(
  { kubernetes, etcdUrls, authorities }: KubernetesReview,
  component: Component,
): { readonly args?: Strings; readonly volumes?: readonly VolumeSpec[] } {
  const { tokenDir, encryption, separateEvents, network, nodePrefixLength } = kubernetes;
  switch (component) {
    case "kube-apiserver":
      return {
        args: {
          // A stopping server fails its readiness check this long while it still serves, so balancers move away in time.
          "shutdown-delay-duration": "5s",
          // Without it, open watches hold a stopping server until the kubelet kills it, half a minute later.
          "shutdown-watch-termination-grace-period": "2s",
          ...(separateEvents && { "etcd-servers-overrides": `/events#${etcdUrls.events.join(";")}` }),
          ...(tokenDir && { "token-auth-file": `${tokenDir}/${tokenListName}` }),
          ...(encryption && { "encryption-provider-config": encryptionConfigPath(kubernetes) }),
        },
        volumes: tokenDir ? [{ name: "tokens", hostPath: tokenDir, mountPath: tokenDir, readOnly: true }] : [],
      };
    case "kube-controller-manager":
      // For `bridge`, kubekeel gives out the subnets: it must know them to write the routes.
      return {
        args: {
          "node-cidr-mask-size": String(nodePrefixLength),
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
  const { certificate, key } = kubernetesPairPaths(certDir, signerName);
  return { "cluster-signing-cert-file": certificate, "cluster-signing-key-file": key };
}

import { sysctlsPath } from "../engine/system-review.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import { commandLine, managedNotice, serviceFile, unitPath } from "../host/unit-file.ts";
import { joined } from "../pki/material.ts";
import { settleLeaf, whyOutgoing, whyUnusable } from "../pki/verdict.ts";
import { perObject } from "../recent.ts";
import type { KubernetesSpec } from "../spec/cluster.ts";
import { overlay, toYaml } from "./documents.ts";
import { adoptedKubeletFiles } from "./inherit/kubelet.ts";
import { keptServer } from "./inherit/servers.ts";
import { type Kubeconfig, parseKubeconfig, renderKubeconfig } from "./kubeconfig.ts";
import { criSocket, pairPaths, paths } from "./layout.ts";
import { balancedAddress, type Node, ownApiAddress, urlOf } from "./node.ts";
import type { KubernetesReview } from "./review.ts";
import { addressIn, dnsServiceOffset } from "./subnets.ts";

const restarts = ["kubelet"];

/** kubeadm's own choices, with the inventory's laid over them. */
export function kubeletConfiguration(kubernetes: KubernetesSpec, node: Node): Readonly<Record<string, unknown>> {
  if (node.inherited?.adopted) return node.kubeletConfig;
  const base = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    authentication: {
      anonymous: { enabled: false },
      webhook: { enabled: true },
      x509: { clientCAFile: pairPaths(kubernetes.certDir, "ca").certificate },
    },
    authorization: { mode: "Webhook" },
    cgroupDriver: "systemd",
    clusterDNS: [addressIn(kubernetes.serviceSubnet, dnsServiceOffset)],
    clusterDomain: kubernetes.dnsDomain,
    containerRuntimeEndpoint: criSocket,
    healthzBindAddress: "127.0.0.1",
    healthzPort: 10248,
    resolvConf: node.observed.facts.resolvConf,
    rotateCertificates: true,
    staticPodPath: paths.manifests,
  };
  return overlay(base, node.kubeletConfig);
}

export function kubeletHealthUrl(kubernetes: KubernetesSpec, node: Node): string | undefined {
  const { healthzBindAddress = "127.0.0.1", healthzPort = 10248 } = kubeletConfiguration(kubernetes, node);
  return healthzPort ? `http://${healthzBindAddress}:${healthzPort}/healthz` : undefined;
}

export function kubeletFiles({ kubernetes, version }: KubernetesReview, node: Node): readonly WantedFile[] {
  if (node.inherited?.adopted) return adoptedKubeletFiles(node, node.inherited, node.inherited.adopted, version);
  // These need only exist. `kubeadm upgrade` reads the last two and rewrites them.
  const seeded = (path: string, content: string): WantedFile => ({
    path,
    kind: "public",
    content: node.observed.files.get(path) ?? content,
  });
  // Its address would beat the unit's.
  const address = `--node-ip=${node.observed.spec.address}`;
  const found = node.observed.files.get(paths.kubeletFlags);
  const flags = found?.replace(/--node-ip=[\d.]+/, address) ?? `KUBELET_KUBEADM_ARGS="${address}"\n`;
  return [
    { path: unitPath("kubelet"), kind: "public", content: kubeletUnit(node), restarts },
    {
      path: paths.kubeletConfig,
      kind: "config",
      content: managedNotice + toYaml(kubeletConfiguration(kubernetes, node)),
      restarts,
    },
    // A kubelet that starts without this folder does not watch it, and finds a new manifest only 20 s later.
    seeded(paths.manifestsKeeper, ""),
    { path: paths.kubeletFlags, kind: "public", content: flags, restarts: found === undefined ? [] : restarts },
    seeded(paths.kubeletInstanceConfig, `containerRuntimeEndpoint: "${criSocket}"\n`),
  ];
}

function kubeletUnit({ name, kubeletFlags, observed }: Node): string {
  const command = commandLine(
    `${observed.layout.binDir}/kubelet`,
    `--config=${paths.kubeletConfig}`,
    `--kubeconfig=${paths.kubeletKubeconfig}`,
    `--bootstrap-kubeconfig=${paths.bootstrapKubeconfig}`,
    `--hostname-override=${name}`,
    `--node-ip=${observed.spec.address}`,
  );
  return serviceFile(
    {
      Description: "Kubernetes node agent",
      After: "containerd.service",
      // A kubelet that asks containerd while that is still finding its pods again hears of none, and replaces them.
      // So it stops before containerd does, and starts again once containerd is ready.
      PartOf: "containerd.service",
      StartLimitIntervalSec: "0",
    },
    {
      EnvironmentFile: `-${paths.kubeletFlags}`,
      // Whatever ran since the boot, such as a hardening script, the node starts with forwarding on.
      ExecStartPre: `-/lib/systemd/systemd-sysctl ${sysctlsPath}`,
      ExecStart: `${command} $KUBELET_KUBEADM_ARGS ${commandLine(...kubeletFlags)}`.trimEnd(),
      Restart: "always",
      RestartSec: "2",
    },
    ["containerd.service"],
  );
}

/** Each review has nodes of its own. Many planners ask, and the answer costs a signature. */
const identityFault = perObject(({ observed }: Node, { authorities, now }: KubernetesReview): string | undefined => {
  const pair = observed.files.get(paths.kubeletClient);
  return whyUnusable({ certificate: pair, key: pair }, authorities.ca, now);
});

/** Why the kubelet cannot log in as it is. While it can, it renews its certificate by itself. */
export function whyNoIdentity(review: KubernetesReview, node: Node): string | undefined {
  return identityFault(node, review);
}

export function kubeletLogin(review: KubernetesReview, node: Node): Omit<Kubeconfig, "credentials"> {
  const { kubernetes, endpoint, clusterName, authorities } = review;
  const found = parseKubeconfig(node.observed.files.get(paths.kubeletKubeconfig));
  const address = node.controlPlane ? ownApiAddress(kubernetes, node) : balancedAddress(kubernetes, endpoint);
  return {
    cluster: clusterName,
    server: keptServer(review, node, found.server) ?? urlOf(address),
    authority: authorities.ca.certificate,
    user: `system:node:${node.name}`,
  };
}

/**
 * The kubeconfig, and on a control-plane host a first certificate: its kubelet starts before there is an API to ask.
 * A worker without a certificate gets nothing here, and joins with a bootstrap token.
 */
export function kubeletIdentityFiles(review: KubernetesReview, node: Node): readonly WantedFile[] {
  const unusable = whyNoIdentity(review, node);
  if (unusable && !node.controlPlane) return [];

  const fault = unusable ?? whyReissued(review, node);
  const login = kubeletLogin(review, node);
  const text = node.observed.files.get(paths.kubeletKubeconfig);
  const found = parseKubeconfig(text);
  const isSound = text !== undefined && found.server === login.server && found.authority === login.authority;
  const content = isSound ? text : renderKubeconfig({ ...login, credentials: { pairFile: paths.kubeletClient } });
  const kubeconfig: WantedFile = {
    path: paths.kubeletKubeconfig,
    kind: "secret",
    content,
    restarts,
    followsSettings: true,
    note: `for ${login.server}`,
  };
  return fault ? [...firstCertificate(review, node, login.user, fault), kubeconfig] : [kubeconfig];
}

/** A kubelet renews only when it sees fit, so a certificate that must go sooner is replaced for it. */
function whyReissued({ authorities, intent }: KubernetesReview, { observed }: Node): string | undefined {
  if (intent.renew?.has("kubelet")) return "its renewal was asked for";
  return whyOutgoing(observed.files.get(paths.kubeletClient), authorities.ca);
}

/** Stored as the kubelet stores the ones that it is issued, behind a link that it moves when it renews. */
function firstCertificate(
  review: KubernetesReview,
  node: Node,
  commonName: string,
  fault: string,
): readonly WantedFile[] {
  const path = paths.kubeletClient.replace("current", "first");
  const days = review.kubernetes.certificateDays;
  const profile = { commonName, organization: "system:nodes", usages: ["client"] as const, days };
  const leaf = settleLeaf({ host: node.host, path, profile, authority: review.authorities.ca, found: {} }, review.now);
  return [
    { path, kind: "secret", content: joined(leaf.certificate, leaf.key), restarts, note: `issued: ${fault}` },
    { path: paths.kubeletClient, linkTo: path },
  ];
}

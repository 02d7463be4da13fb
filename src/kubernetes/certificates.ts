import type { Intent } from "../engine/intent.ts";
import { authorityFiles, leafFiles, readPair } from "../engine/pair-files.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import type { KeyPair } from "../pki/material.ts";
import { settleLeaf } from "../pki/verdict.ts";
import type { KubernetesSpec } from "../spec/cluster.ts";
import { type Authorities, authorityNames, controlPlaneAuthority } from "./authorities.ts";
import { type KubeconfigRow, kubeconfigRowsOn, leafRows, mastersGroup } from "./certificate-table.ts";
import { type CrossSigning, withChain } from "./cross-signing.ts";
import { keptServer } from "./inherit/servers.ts";
import { parseKubeconfig, renderKubeconfig } from "./kubeconfig.ts";
import { kubeconfigPath, pairPaths, paths } from "./layout.ts";
import { type Node, ownApiAddress, urlOf } from "./node.ts";

/** Everything that issuing depends on. */
export interface Issuer {
  readonly clusterName: string;
  readonly kubernetes: KubernetesSpec;
  /** Where the control-plane hosts serve the API. */
  readonly apiAddresses: readonly string[];
  readonly version: string;
  readonly authorities: Authorities;
  readonly cross: CrossSigning;
  readonly now: number;
  readonly intent: Intent;
}

export interface NodeCertificates {
  readonly files: readonly WantedFile[];
  readonly unwanted?: readonly string[];
  /** On a control-plane host: the identity that needs no role binding, or else the administrator's. */
  readonly master?: KeyPair;
}

export function nodeCertificates(issuer: Issuer, node: Node): NodeCertificates {
  const { kubernetes, version, authorities, cross, now } = issuer;
  const { certDir, certificateDays: days } = kubernetes;
  // `kubeadm join` and most tools look for the CA in kubeadm's own folder.
  const link = certDir === paths.pki || node.inherited?.adopted ? [] : [{ path: paths.pki, linkTo: certDir }];
  if (!node.controlPlane) {
    const { certificate } = pairPaths(certDir, "ca");
    return { files: [...authorityFiles({ certificate }, authorities.ca, []), ...link] };
  }

  const trust = [...authorityNames.map((name) => controlPlaneAuthority(certDir, name, authorities[name])), cross];
  const leaves = leafRows(kubernetes, version, node).flatMap(({ file, signer, ...profile }) => {
    const pair = pairPaths(certDir, file);
    const request = {
      host: node.host,
      path: pair.certificate,
      found: readPair(node.observed, pair),
      renew: issuer.intent.renew?.has(file),
    };
    const leaf = settleLeaf({ ...request, authority: authorities[signer], profile: { ...profile, days } }, now);
    return leafFiles(pair, {
      ...leaf,
      certificate: withChain(leaf.certificate, file === "apiserver" ? cross.chain : []),
    });
  });
  const kubeconfigs = kubeconfigRowsOn(version, node).map((row) => ({ row, ...settleKubeconfig(issuer, node, row) }));
  return {
    unwanted: trust.flatMap(({ unwanted }) => unwanted),
    files: [...trust.flatMap(({ wanted }) => wanted), ...leaves, ...kubeconfigs.map(({ file }) => file), ...link],
    master: (kubeconfigs.find(({ row }) => row.organization === mastersGroup) ?? kubeconfigs[0])?.pair,
  };
}

function settleKubeconfig(issuer: Issuer, node: Node, row: KubeconfigRow): { file: WantedFile; pair: KeyPair } {
  const { clusterName, kubernetes, authorities, now } = issuer;
  const { file, restarts, ...subject } = row;
  const path = kubeconfigPath(file);
  const text = node.observed.files.get(path);
  const found = parseKubeconfig(text);
  const profile = { ...subject, usages: ["client"] as const, days: kubernetes.certificateDays };
  const renew = issuer.intent.renew?.has(file);
  const pair = settleLeaf({ host: node.host, path, profile, authority: authorities.ca, found, renew }, now);
  const authority = authorities.ca.certificate;
  const server = keptServer(issuer, node, found.server) ?? urlOf(ownApiAddress(kubernetes, node));

  const isSound = text !== undefined && !pair.fault && found.server === server && found.authority === authority;
  const content = isSound
    ? text
    : renderKubeconfig({ cluster: clusterName, server, authority, user: row.commonName, credentials: pair });
  const note = pair.fault ? `issued: ${pair.fault}` : "its server or CA is not the cluster's";
  return { file: { path, kind: "secret", content, restarts, note }, pair };
}

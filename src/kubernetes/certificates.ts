import type { Intent } from "../engine/intent.ts";
import { authorityFiles, leafFiles, readPair } from "../engine/pair-files.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import { type Authority, settleAuthority } from "../pki/authority.ts";
import type { KeyPair } from "../pki/material.ts";
import { settleLeaf } from "../pki/verdict.ts";
import type { KubernetesSpec } from "../spec/cluster.ts";
import {
  type AuthorityName,
  authorityDays,
  authorityRows,
  type KubeconfigRow,
  kubeconfigRows,
  leafRows,
  mastersGroup,
} from "./certificate-table.ts";
import { parseKubeconfig, renderKubeconfig } from "./kubeconfig.ts";
import { kubeconfigPath, pairPaths, paths } from "./layout.ts";
import { type Node, ownApiAddress, urlOf } from "./node.ts";

export type Authorities = Readonly<Record<AuthorityName, Authority>>;

/** Everything that issuing depends on. */
export interface Issuer {
  readonly clusterName: string;
  readonly kubernetes: KubernetesSpec;
  readonly version: string;
  readonly authorities: Authorities;
  readonly now: number;
  readonly intent: Intent;
}

export function settleAuthorities({ certDir }: KubernetesSpec, nodes: readonly Node[], inUse: boolean): Authorities {
  const settle = (name: AuthorityName): Authority => {
    const { label, commonName, witness } = authorityRows[name];
    const copies = nodes.map(({ host, observed }) => ({ host, ...readPair(observed, pairPaths(certDir, name)) }));
    const leaves = nodes.flatMap(({ host, observed }) => {
      const value = observed.files.get(pairPaths(certDir, witness).certificate);
      return value ? [{ host, value }] : [];
    });
    return settleAuthority({ label, commonName, days: authorityDays, copies, leaves, inUse });
  };
  return { ca: settle("ca"), "front-proxy-ca": settle("front-proxy-ca") };
}

export interface NodeCertificates {
  readonly files: readonly WantedFile[];
  /** On a control-plane host: the identity that needs no role binding. */
  readonly master?: KeyPair;
}

export function nodeCertificates(issuer: Issuer, node: Node): NodeCertificates {
  const { kubernetes, version, authorities, now } = issuer;
  const { certDir, certificateDays: days } = kubernetes;
  // `kubeadm join` and most tools look for the CA in kubeadm's own folder.
  const link = certDir === paths.pki ? [] : [{ path: paths.pki, linkTo: certDir }];
  if (!node.controlPlane) {
    const { certificate } = pairPaths(certDir, "ca");
    return { files: [...authorityFiles({ certificate }, authorities.ca, []), ...link] };
  }

  const trust = (["ca", "front-proxy-ca"] as const).flatMap((name) =>
    authorityFiles(pairPaths(certDir, name), authorities[name], authorityRows[name].restarts),
  );
  const leaves = leafRows(kubernetes, version, node).flatMap(({ file, signer, ...profile }) => {
    const pair = pairPaths(certDir, file);
    const request = {
      host: node.host,
      path: pair.certificate,
      found: readPair(node.observed, pair),
      renew: issuer.intent.renew?.has(file),
    };
    return leafFiles(
      pair,
      settleLeaf({ ...request, authority: authorities[signer], profile: { ...profile, days } }, now),
    );
  });
  const kubeconfigs = kubeconfigRows(version).map((row) => ({ row, ...settleKubeconfig(issuer, node, row) }));
  return {
    files: [...trust, ...leaves, ...kubeconfigs.map(({ file }) => file), ...link],
    master: kubeconfigs.find(({ row }) => row.organization === mastersGroup)?.pair,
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
  const server = urlOf(ownApiAddress(kubernetes, node));

  const isSound = text !== undefined && !pair.fault && found.server === server && found.authority === authority;
  const content = isSound
    ? text
    : renderKubeconfig({ cluster: clusterName, server, authority, user: row.commonName, credentials: pair });
  const note = pair.fault ? `issued: ${pair.fault}` : "its server or CA is not the cluster's";
  return { file: { path, kind: "secret", content, restarts, note }, pair };
}

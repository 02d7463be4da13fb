import { basename, dirname } from "node:path/posix";
import { provenance } from "../engine/pair-files.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import { KubekeelError } from "../errors.ts";
import { electSecret, lostSecret, type Vote } from "../pki/election.ts";
import { isKnown, joined, type Material } from "../pki/material.ts";
import { parseKey, publicKeyOf } from "../pki/parse.ts";
import { settleTokens, tokenFileName, tokenListName } from "../pki/tokens.ts";
import type { KubernetesSpec, NodeSpec } from "../spec/cluster.ts";
import type { Node } from "./node.ts";

export function encryptionConfigPath({ certDir }: KubernetesSpec): string {
  return `${certDir}/secrets_encryption.yaml`;
}

/** The keys and tokens that every control-plane host holds alike. No service reloads any of them. */
export function sharedSecrets(
  kubernetes: KubernetesSpec,
  nodes: readonly Node[],
  inUse: boolean,
  revoked: readonly string[] = [],
): readonly WantedFile[] {
  const holders = nodes.filter(({ controlPlane }) => controlPlane);
  return [
    ...serviceAccountFiles(kubernetes, holders, inUse),
    ...encryptionFiles(kubernetes, holders, inUse),
    ...tokenFiles(kubernetes, nodes, inUse, revoked),
  ];
}

function copiesOf(path: string, holders: readonly Node[]): readonly Vote[] {
  return holders.flatMap(({ host, observed }) => {
    const value = observed.files.get(path);
    return value ? [{ host, value }] : [];
  });
}

function serviceAccountFiles(
  { certDir }: KubernetesSpec,
  holders: readonly Node[],
  inUse: boolean,
): readonly WantedFile[] {
  const label = "the service-account key";
  const path = `${certDir}/sa.key`;
  const held = electSecret(
    label,
    copiesOf(path, holders).filter(({ value }) => parseKey(value)),
    inUse,
  );
  if (!held && inUse) throw lostSecret(label);
  // RSA, since some of the outside systems that accept service-account tokens know nothing else.
  const key: Material = held ?? { make: "key", id: label, algorithm: "rsa" };
  const note = provenance(key);
  return [
    { path, kind: "secret", content: key, note, restarts: ["kube-apiserver", "kube-controller-manager"] },
    {
      path: `${certDir}/sa.pub`,
      kind: "certificate",
      content: isKnown(key) ? publicKeyOf(key) : { make: "public-key", key },
      note,
      restarts: ["kube-apiserver"],
    },
  ];
}

function encryptionFiles(kubernetes: KubernetesSpec, holders: readonly Node[], inUse: boolean): readonly WantedFile[] {
  const { encryption } = kubernetes;
  if (!encryption) return [];
  const label = "the key that encrypts secrets at rest";
  const path = encryptionConfigPath(kubernetes);
  const keysIn = (text: string): readonly string[] =>
    [...text.matchAll(/secret: "?([\w+/=]+)/g)].map(([, key = ""]) => key);

  // A file in use is kept whole: the operator may have added a key to it by hand, which data now depends on.
  const held = electSecret(
    label,
    copiesOf(path, holders).filter(({ value }) => keysIn(value).length > 0),
    inUse,
  );
  if (inUse && !held) throw lostSecret(label);
  const stray = copiesOf(path, holders).find(({ value }) =>
    keysIn(value).some((key) => !keysIn(held ?? "").includes(key)),
  );
  if (inUse && stray) {
    throw new KubekeelError({
      code: "secret-conflict",
      host: stray.host,
      cause: `${path} holds a key that the other hosts lack, and data may have been written with it`,
      fix: "give all control-plane hosts the same keys",
    });
  }
  if (inUse && held && encryption.key && !keysIn(held).includes(encryption.key)) {
    throw new KubekeelError({
      code: "secret-conflict",
      cause: `kube_encrypt_token is not ${label}, and would make them unreadable`,
      fix: "remove the setting, or its credentials file: the cluster keeps its own key",
    });
  }
  const fresh = joined(
    `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: ${JSON.stringify(encryption.resources)}
  providers:
  - ${encryption.provider}:
      keys:
      - name: key
        secret: "`,
    encryption.key ?? keysIn(held ?? "")[0] ?? { make: "encryption-key", id: label },
    '"\n  - identity: {}\n',
  );
  return [{ path, kind: "secret", content: inUse && held ? held : fresh, restarts: ["kube-apiserver"] }];
}

function accountsOf(nodes: readonly NodeSpec[]): readonly string[] {
  return nodes.flatMap(({ host, controlPlane, worker }) => [
    ...(controlPlane ? [`system:kubectl-${host}`] : []),
    ...(worker ? [`system:kubelet-${host}`] : []),
  ]);
}

/** The accounts that kubekeel made for roles which the inventory no longer gives. */
export function formerAccounts({ tokenDir, nodes: listed }: KubernetesSpec, nodes: readonly Node[]): readonly string[] {
  const wanted = new Set(accountsOf(listed));
  const filed = nodes
    .filter(({ controlPlane }) => controlPlane)
    .flatMap(({ observed }) => [...observed.files.keys()].filter((path) => observed.facts.ownFiles.has(path)))
    .filter((path) => dirname(path) === tokenDir && path.endsWith(tokenFileName("")))
    .map((path) => basename(path, tokenFileName("")));
  return [...new Set(filed)].filter((account) => !wanted.has(account));
}

function tokenFiles(
  { tokenDir }: KubernetesSpec,
  nodes: readonly Node[],
  inUse: boolean,
  revoked: readonly string[],
): readonly WantedFile[] {
  if (!tokenDir) return [];
  const holders = nodes
    .filter(({ controlPlane }) => controlPlane)
    .map(({ host, observed }) => ({ host, read: (name: string) => observed.files.get(`${tokenDir}/${name}`) }));
  const { list, tokens } = settleTokens(accountsOf(nodes), holders, inUse, revoked);
  return [
    {
      path: `${tokenDir}/${tokenListName}`,
      kind: "secret",
      content: list,
      restarts: ["kube-apiserver"],
      followsSettings: true,
    },
    ...[...tokens].map(
      ([account, token]): WantedFile => ({
        path: `${tokenDir}/${tokenFileName(account)}`,
        kind: "secret",
        content: joined(token, "\n"),
        note: provenance(token),
      }),
    ),
  ];
}

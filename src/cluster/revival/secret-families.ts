import type { ObservedHost } from "../../engine/observed-host.ts";
import { KubekeelError } from "../../errors.ts";
import { type AuthorityName, authorityDays, authorityRows } from "../../kubernetes/certificate-table.ts";
import { withKey } from "../../kubernetes/encryption-config.ts";
import { firstConfiguration } from "../../kubernetes/encryption-key.ts";
import { newAuthority } from "../../pki/authority.ts";
import type { Material } from "../../pki/material.ts";
import { tokenListName } from "../../pki/tokens.ts";
import type { ClusterSpec } from "../../spec/cluster.ts";

/** A secret with all the files that belong to it, those of a rotation included. */
export interface Family {
  readonly label: string;
  readonly group: "etcd" | "kubernetes" | "tokens";
  /** Its files' names begin with this. */
  readonly stem: string;
  /** A host that has these has the secret. */
  readonly essentials: readonly string[];
  /** Where a host keeps it, if it is one that does. */
  readonly folderOn: (host: ObservedHost) => string | undefined;
  /** The certificates that tell which CA is the real one. They would outvote one that is put in its place. */
  readonly witnessesOn?: (host: ObservedHost) => readonly string[];
  /** The essentials of a new one, for a bare snapshot on blank hosts. */
  readonly fresh: () => readonly Material[];
}

export const encryptionFile = "secrets_encryption.yaml";

export function familiesOf({ etcd, kubernetes }: ClusterSpec): readonly Family[] {
  const authority = (label: string, commonName: string, days: number) => (): readonly Material[] => {
    const { certificate, key } = newAuthority(label, commonName, days);
    return [certificate, key];
  };
  const ofEtcd: Family = {
    label: "the etcd CA",
    group: "etcd",
    stem: "ca",
    essentials: ["ca.pem", "ca-key.pem"],
    folderOn: ({ layout }) => (layout.members.some(({ plaintext }) => !plaintext) ? layout.etcdCertDir : undefined),
    witnessesOn: ({ layout }) => layout.members.map(({ server }) => server.certificate),
    fresh: authority("the etcd CA", "etcd-ca", Math.max(etcd.certificateDays, authorityDays)),
  };
  if (!kubernetes) return etcd.clusters.length > 0 ? [ofEtcd] : [];
  const { certDir, tokenDir, encryption } = kubernetes;
  const inControlPlane = (folder: string | undefined) => (host: ObservedHost) =>
    host.layout.node?.controlPlane ? folder : undefined;
  const shared = { group: "kubernetes", folderOn: inControlPlane(certDir) } as const;
  const ofAuthority = (stem: AuthorityName): Family => {
    const { label, commonName, witness } = authorityRows[stem];
    const witnessesOn = (): readonly string[] => [`${certDir}/${witness}.crt`];
    const fresh = authority(label, commonName, authorityDays);
    return { ...shared, label, stem, essentials: [`${stem}.crt`, `${stem}.key`], witnessesOn, fresh };
  };
  const label = "the service-account key";
  return [
    ofEtcd,
    ofAuthority("ca"),
    ofAuthority("front-proxy-ca"),
    {
      ...shared,
      label,
      stem: "sa",
      essentials: ["sa.key"],
      fresh: () => [{ make: "key", id: label, algorithm: "rsa" }],
    },
    {
      ...shared,
      label: "the key that encrypts secrets at rest",
      stem: "secrets_encryption",
      essentials: [encryptionFile],
      folderOn: inControlPlane(encryption && certDir),
      fresh: () => {
        // Stored values name their key, and one that came by rotation has another name.
        if (encryption?.key) return [withKey(String(firstConfiguration(encryption)), encryption.key, "second")];
        const cause = "the snapshot's Secrets are encrypted, and neither a host nor the inventory has the key";
        throw new KubekeelError({
          code: "secret-lost",
          cause,
          fix: "set kube_encrypt_token, or restore a whole backup",
        });
      },
    },
    // The ordinary plan makes tokens that are missing.
    {
      label: "the tokens",
      group: "tokens",
      stem: tokenListName,
      essentials: [tokenListName],
      folderOn: inControlPlane(tokenDir),
      fresh: () => [],
    },
  ];
}

import type { Layout } from "../host/record.ts";
import { tokenListName } from "../pki/tokens.ts";

/** Files that cannot be made again. All else on a host follows from these and the inventory. */
export interface SecretGroup {
  readonly group: "etcd" | "kubernetes" | "tokens" | "k3s";
  readonly folder: string;
  /** Shell globs, with `*` only. They also catch the files of a rotation that is under way. */
  readonly patterns: readonly string[];
  /** No cluster can be restored without these. */
  readonly needed: readonly string[];
}

/** What one host has of a group. */
export interface SecretCopy extends Omit<SecretGroup, "patterns"> {
  /** By their last names in a backup. */
  readonly files: ReadonlyMap<string, string>;
}

/** The groups that a host with this layout holds. */
export function secretGroups(layout: Layout, tokenDir = layout.node?.tokenDir): readonly SecretGroup[] {
  const { members, etcdCertDir, node, k3s } = layout;
  const groups: SecretGroup[] = [];
  if (members.length > 0) {
    const needed = members.some(({ plaintext }) => plaintext) ? [] : ["ca.pem", "ca-key.pem"];
    groups.push({ group: "etcd", folder: etcdCertDir, patterns: ["ca*"], needed });
  }
  if (node?.controlPlane) {
    const encryption = node.encryption === "none" ? [] : ["secrets_encryption.yaml"];
    groups.push({
      group: "kubernetes",
      folder: node.certDir,
      patterns: ["ca*", "front-proxy-ca*", "sa*", "secrets_encryption*"],
      needed: ["ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.key", ...encryption],
    });
    if (tokenDir)
      groups.push({ group: "tokens", folder: tokenDir, patterns: [tokenListName], needed: [tokenListName] });
  }
  if (k3s?.role === "server") {
    // k3s keeps its CAs and keys in the datastore, encrypted with the token.
    const folder = `${k3s.dataDir}/server`;
    groups.push({ group: "k3s", folder, patterns: ["token", "agent-token"], needed: ["token"] });
  }
  return groups;
}

export function fitsGlob(name: string, glob: string): boolean {
  return new RegExp(`^${glob.replaceAll(".", "\\.").replaceAll("*", ".*")}$`).test(name);
}

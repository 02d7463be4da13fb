// A member that is no control-plane host lacks the keys without which its data is of no use. `apply` keeps copies for it.

import { createHash } from "node:crypto";
import { basename, dirname } from "node:path/posix";
import { KubekeelError } from "../../errors.ts";
import type { Layout } from "../../host/record.ts";
import type { Questions } from "../../host/state.ts";
import { gatherSecrets, type SecretHolder } from "../gather-secrets.ts";
import { fitsGlob, type SecretGroup, secretGroups } from "../secrets.ts";

export function copiedGroups(layout: Layout): readonly SecretGroup[] {
  return secretGroups(layout).filter(({ group }) => group !== "etcd");
}

export function questionsFor(groups: readonly SecretGroup[]): Questions {
  const isWild = ({ patterns }: SecretGroup): boolean => patterns.some((pattern) => pattern.includes("*"));
  return {
    folders: groups.filter(isWild).map(({ folder }) => folder),
    files: groups.flatMap((one) => (isWild(one) ? [] : one.patterns.map((name) => `${one.folder}/${name}`))),
  };
}

export function isAmong(groups: readonly SecretGroup[], path: string): boolean {
  return groups.some(
    ({ folder, patterns }) => folder === dirname(path) && patterns.some((glob) => fitsGlob(basename(path), glob)),
  );
}

/** What the copies must hold, by `GROUP/BASENAME`. It refuses if a key that is needed is on none of the hosts. */
export function secretsToCopy(hosts: readonly SecretHolder[]): ReadonlyMap<string, string> {
  const holders = hosts.filter(({ record }) => copiedGroups(record.layout).length > 0);
  const withoutEtcd = holders.map((host) => {
    return { ...host, record: { ...host.record, layout: { ...host.record.layout, members: [] } } };
  });
  return new Map([...gatherSecrets(withoutEtcd)].sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Undefined while the hosts lack any. */
export function secretsIfWhole(hosts: readonly SecretHolder[]): ReadonlyMap<string, string> | undefined {
  try {
    const secrets = secretsToCopy(hosts);
    return secrets.size > 0 ? secrets : undefined;
  } catch (error) {
    if (error instanceof KubekeelError) return undefined;
    throw error;
  }
}

export function neededOf(groups: readonly SecretGroup[]): readonly string[] {
  return groups.flatMap(({ group, needed }) => needed.map((name) => `${group}/${name}`));
}

export function secretsDigest(secrets: ReadonlyMap<string, string>): string {
  return digestOf([...secrets]);
}

/** Sealed copies differ each time, and cannot be opened here. This tells whether they are current. */
export function copiesDigest(
  secrets: ReadonlyMap<string, string>,
  record: unknown,
  recipients: readonly string[],
): string {
  return `${secretsDigest(secrets)}\n${digestOf([record, recipients])}\n`;
}

function digestOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex");
}

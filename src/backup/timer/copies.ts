// A member that is no control-plane host lacks the keys without which its data is of no use. `apply` keeps copies for it.

import { createHash } from "node:crypto";
import { basename, dirname } from "node:path/posix";
import type { Layout } from "../../host/record.ts";
import type { Questions } from "../../host/state.ts";
import { tally, type Vote } from "../../pki/election.ts";
import { secretName } from "../format.ts";
import { type SecretGroup, secretGroups } from "../secrets.ts";

export interface Holder {
  readonly name: string;
  readonly groups: readonly SecretGroup[];
  readonly files: ReadonlyMap<string, string>;
}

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

/** `GROUP/BASENAME`, if the path is among the groups' files. */
export function secretAt(groups: readonly SecretGroup[], path: string): string | undefined {
  const name = basename(path);
  const fits = (pattern: string): boolean =>
    new RegExp(`^${pattern.replaceAll(".", "\\.").replaceAll("*", ".*")}$`).test(name);
  const found = groups.find(({ folder, patterns }) => folder === dirname(path) && patterns.some(fits));
  return found && secretName.test(`${found.group}/${name}`) ? `${found.group}/${name}` : undefined;
}

/** Each secret as most hosts hold it, sorted by name. */
export function commonSecrets(holders: readonly Holder[]): ReadonlyMap<string, string> {
  const votes = new Map<string, Vote[]>();
  for (const { name: host, groups, files } of holders) {
    for (const [path, value] of files) {
      const name = secretAt(groups, path);
      if (name) votes.set(name, [...(votes.get(name) ?? []), { host, value }]);
    }
  }
  return new Map([...votes.keys()].sort().map((name) => [name, tally(votes.get(name) ?? [])[0]?.value ?? ""]));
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

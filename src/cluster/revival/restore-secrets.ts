import { basename, dirname } from "node:path/posix";
import type { ObservedHost } from "../../engine/observed-host.ts";
import { stepId } from "../../engine/step.ts";
import { reviewFiles, type WantedContent } from "../../engine/wanted-files.ts";
import { marks } from "../../host/record.ts";
import { authorityNames, readersOf } from "../../kubernetes/authorities.ts";
import type { AuthorityName } from "../../kubernetes/certificate-table.ts";
import { withKeysFrom } from "../../kubernetes/encryption-config.ts";
import { kubernetesPart } from "../../kubernetes/layout.ts";
import { reviewKubernetes } from "../../kubernetes/review.ts";
import { tally } from "../../pki/election.ts";
import { isKnown, type Material } from "../../pki/material.ts";
import type { RevivalStep } from "./actions.ts";
import type { RestorePart, Restoring } from "./restore.ts";
import { encryptionFile, type Family, familiesOf } from "./secret-families.ts";

interface Supply {
  readonly family: Family;
  /** By name. */
  readonly files: ReadonlyMap<string, Material>;
  readonly note: string;
  /** Which of the family's other files go. */
  readonly drops: (name: string) => boolean;
}

/** What the hosts still have stays, so that a restore never brings back a key that was rotated away. Pure. */
export function planSecretsRestore(restoring: Restoring): RestorePart {
  const supplies = familiesOf(restoring.spec).flatMap((family) => supplyOf(family, restoring));
  const writes = restoring.hosts.map((host) => ({ host, ...writesOn(host, supplies) }));
  rehearse(restoring, writes);
  const changes = writes
    .filter(({ files }) => files.length > 0)
    .map(({ host, files, remove }): RevivalStep => {
      const { changes, owes } = reviewFiles(host, files);
      return {
        id: stepId("restore-secrets", host.name),
        host: host.name,
        service: "certificates",
        summary: "write the CAs and keys that the cluster lacks",
        reason: "everything else is issued from them",
        impact: "none",
        changes,
        actions: [
          { type: "write-files", files: [], remove },
          { type: "write-files", files, owes },
        ],
      };
    });
  const made = supplies.filter(({ note }) => note === "new").map(({ family }) => family.label);
  return {
    changes: [...changes, ...planRepublishing(restoring, supplies)],
    notes: [
      ...(made.length > 0 ? [`These are made anew, so earlier credentials stop working: ${made.join(", ")}.`] : []),
      ...noteStaleTokens(restoring),
    ],
  };
}

/** The token controller fills in only the tokens that are missing. */
function noteStaleTokens({ spec, hosts, backup }: Restoring): readonly string[] {
  const saved = backup.secrets.get("kubernetes/sa.key");
  const held = hosts.flatMap(({ files }) => files.get(`${spec.kubernetes?.certDir}/sa.key`) ?? []);
  if (!spec.kubernetes || (saved && (held.length === 0 || held.includes(saved)))) return [];
  const why = saved ? "has been rotated since" : "may not be that of the snapshot's day";
  return [
    `The service-account key ${why}. To renew the tokens in Secrets, run \`kubekeel tokens rotate service-account-key\` afterwards.`,
  ];
}

/** The restored objects name the CAs of their day, and the API server would go on publishing those beside its own. */
function planRepublishing({ spec, hosts, backup }: Restoring, supplies: readonly Supply[]): readonly RevivalStep[] {
  const isBackups = (host: ObservedHost, name: AuthorityName): boolean => {
    const file = `${name}.crt`;
    const supplied = supplies.find(({ files }) => files.has(file))?.files.get(file);
    const saved = backup.secrets.get(`kubernetes/${file}`);
    return (
      saved !== undefined && saved === (supplied ?? host.files.get(`${spec.kubernetes?.certDir}/${file}`) ?? saved)
    );
  };
  return hosts
    .filter(({ layout }) => layout.node?.controlPlane)
    .map((host) => ({ host: host.name, owes: authorityNames.filter((name) => !isBackups(host, name)).map(readersOf) }))
    .filter(({ owes }) => owes.length > 0)
    .map(({ host, owes }) => ({
      id: stepId("republish-ca", host),
      host,
      service: "record",
      summary: "note that the CAs must be published again",
      reason: "the backup's objects may name others",
      impact: "none",
      actions: [{ type: "write-files", files: [], owes }],
    }));
}

/** The family's files on a host, by name. */
function filesOn(host: ObservedHost, { folderOn, stem }: Family): ReadonlyMap<string, string> {
  const own = [...host.files].filter(([path]) => dirname(path) === folderOn(host) && basename(path).startsWith(stem));
  return new Map(own.map(([path, text]) => [basename(path), text]));
}

function supplyOf(family: Family, { hosts, backup }: Restoring): readonly Supply[] {
  const { group, stem, essentials } = family;
  const holders = hosts.filter((host) => family.folderOn(host));
  if (holders.length === 0) return [];
  const saved = new Map(
    [...backup.secrets]
      .filter(([name]) => name.startsWith(`${group}/${stem}`))
      .map(([name, text]) => [basename(name), text]),
  );
  const held = holders.map((host) => ({ host: host.name, files: filesOn(host, family) }));
  if (essentials.every((name) => held.some(({ files }) => files.get(name)))) {
    return essentials.includes(encryptionFile) ? withOlderKeys(family, held, saved) : [];
  }
  const isSaved = essentials.every((name) => saved.has(name));
  const made = isSaved ? [] : family.fresh().map((material, index) => [essentials[index] ?? "", material] as const);
  // The essentials go last, so that a host which has them has the rest.
  const rank = (name: string): number => essentials.indexOf(name);
  const files = new Map<string, Material>(isSaved ? [...saved].sort(([a], [b]) => rank(a) - rank(b)) : made);
  const drops = (name: string): boolean => !files.has(name) && !isRetired(name);
  const otherwise = [...files.values()].every(isKnown) ? "from the inventory" : "new";
  return files.size > 0 ? [{ family, files, note: isSaved ? "from the backup" : otherwise, drops }] : [];
}

const isRetired = (name: string): boolean => name.endsWith(".retired");

/** The data was written with the keys of its day. A rotation under way would drop those again, so it is given up. */
function withOlderKeys(
  family: Family,
  held: readonly { readonly host: string; readonly files: ReadonlyMap<string, string> }[],
  saved: ReadonlyMap<string, string>,
): readonly Supply[] {
  const copies = held.flatMap(({ host, files }) => [...files].map(([name, value]) => ({ host, name, value })));
  const configs = tally(copies.filter(({ name }) => name === encryptionFile)).map(({ value }) => value);
  const retired = tally(copies.filter(({ name }) => isRetired(name))).map(({ value }) => value);
  const [live = ""] = configs;
  const ofBackup = saved.get(encryptionFile);
  const merged = withKeysFrom(live, [...configs, ...(ofBackup ? [ofBackup] : retired)]);
  const isRotating = copies.some(({ name }) => name.endsWith(".stage"));
  if (!isRotating && configs.every((config) => config === merged)) return [];
  const drops = (name: string): boolean => name !== encryptionFile && !isRetired(name);
  return [{ family, files: new Map([[encryptionFile, merged]]), note: "with the keys of the backup's day", drops }];
}

interface Writes {
  readonly files: readonly WantedContent[];
  readonly remove: readonly string[];
}

function writesOn(host: ObservedHost, supplies: readonly Supply[]): Writes {
  const own = supplies.flatMap(({ family, files, note, drops }): readonly Writes[] => {
    const folder = family.folderOn(host);
    if (!folder) return [];
    const kindOf = (name: string) => (/(?<!key)\.(crt|pem|pub)$/.test(name) ? "certificate" : "secret");
    const leftovers = [...filesOn(host, family).keys()].filter(drops).map((name) => `${folder}/${name}`);
    return [
      {
        files: [...files].map(([name, content]) => ({ path: `${folder}/${name}`, kind: kindOf(name), content, note })),
        remove: [...leftovers.filter((path) => host.facts.ownFiles.has(path)), ...(family.witnessesOn?.(host) ?? [])],
      },
    ];
  });
  return { files: own.flatMap(({ files }) => files), remove: own.flatMap(({ remove }) => remove) };
}

/** Whatever the ordinary review would refuse about these secrets, it refuses now, while nothing has stopped. */
function rehearse({ spec, now }: Restoring, writes: readonly (Writes & { readonly host: ObservedHost })[]): void {
  if (!spec.kubernetes || writes.some(({ files }) => files.some(({ content }) => !isKnown(content)))) return;
  const hosts = writes.map(({ host, files, remove }) => {
    const kept = [...host.files].filter(([path]) => !remove.includes(path));
    const written = files.map(({ path, content }) => [path, String(content)] as const);
    const facts = { ...host.facts, marks: new Map([...host.facts.marks, [marks.formed(kubernetesPart), ""]]) };
    return { ...host, facts, files: new Map([...kept, ...written]) };
  });
  reviewKubernetes(spec, spec.kubernetes, hosts, now);
}

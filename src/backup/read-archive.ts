import { type Chunks, copied, readAll, splitHead, startingWith } from "../artifacts/chunks.ts";
import { entriesOf } from "../artifacts/tar.ts";
import { KubekeelError } from "../errors.ts";
import { type HostRecord, parseRecord } from "../host/record.ts";
import { decrypt } from "./age.ts";
import { Digest } from "./digest.ts";
import {
  type BackupManifest,
  checkFormatLine,
  damaged,
  entryNames,
  parseManifest,
  sealedSuffix,
  secretName,
  secretsPrefix,
  storeNames,
} from "./format.ts";
import type { Spool } from "./spool.ts";

/** All but the store is held in memory. */
const limits = { entries: 500, textBytes: 32 << 20 };
/** What `copySqlite` packs. This tar is unpacked on a host, so nothing else may be in it. */
const sqliteEntries = ["directory ./", "file ./state.db", "file ./state.db-wal"];
const sqliteMagic = "SQLite format 3";

export interface Contents {
  readonly manifest: BackupManifest;
  readonly record: HostRecord;
  /** By `GROUP/BASENAME`. */
  readonly secrets: ReadonlyMap<string, string>;
}

/** Reads the tar to its end, the store into the spool, and believes none of it until every checksum has matched. */
export async function readArchive(
  file: string,
  tar: Chunks,
  spool: Spool,
  identities: readonly string[],
): Promise<Contents> {
  const { texts, digests } = await readEntries(file, tar, spool);
  const textOf = (name: string): string => {
    const bytes = texts.get(name);
    if (!bytes) throw damaged(file, `it lacks ${name}`);
    return bytes.toString();
  };
  const manifest = parseManifest(file, textOf(entryNames.manifest));
  digests.delete(entryNames.manifest);
  checkAgainst(file, manifest, digests);
  const record = parseSavedRecord(file, textOf(entryNames.record));
  if ((["id", "name", "distribution"] as const).some((field) => record.cluster[field] !== manifest.cluster[field])) {
    throw damaged(file, "its manifest and its record name different clusters");
  }
  if (manifest.store.kind === "sqlite") await checkSqlite(file, spool);
  return { manifest, record, secrets: await openSecrets(file, texts, identities) };
}

async function readEntries(
  file: string,
  tar: Chunks,
  spool: Spool,
): Promise<{ texts: Map<string, Buffer>; digests: Map<string, Digest> }> {
  const texts = new Map<string, Buffer>();
  const digests = new Map<string, Digest>();
  const stores: readonly string[] = Object.values(storeNames);
  const known: readonly string[] = [...Object.values(entryNames), ...stores];
  let textBytes = 0;
  for await (const { header, body } of entriesOf(tar)) {
    const { name, type, size } = header;
    const shown = JSON.stringify(name.slice(0, 80));
    if (digests.size === 0 && name !== entryNames.format) {
      throw damaged(file, `this tar is no backup: it begins with ${shown}`, "name what `kubekeel backup create` wrote");
    }
    const isSecret = name.startsWith(secretsPrefix) && secretName.test(name.slice(secretsPrefix.length));
    if (!isSecret && !known.includes(name)) throw damaged(file, `it holds ${shown}, which no backup does`);
    if (type !== "file") throw damaged(file, `${name} is a ${type}, and a backup holds only files`);
    if (digests.has(name)) throw damaged(file, `it holds ${name} twice`);
    if (stores.includes(name)) {
      if (stores.some((store) => digests.has(store))) throw damaged(file, "it holds two databases");
      await spool.fill(body, size);
      digests.set(name, spool.digest);
      continue;
    }
    textBytes += size;
    if (textBytes > limits.textBytes || digests.size >= limits.entries) {
      throw damaged(file, `with ${name}, it holds far more keys than any cluster has`);
    }
    const bytes = await readAll(body);
    // At once: a newer format may go on in ways that this reader would take for damage.
    if (name === entryNames.format) checkFormatLine(file, bytes.toString());
    texts.set(name, bytes);
    digests.set(name, new Digest().update(bytes));
  }
  return { texts, digests };
}

function checkAgainst(file: string, { files, store }: BackupManifest, digests: ReadonlyMap<string, Digest>): void {
  const lacking = [storeNames[store.kind], ...files.map(({ name }) => name)].find((name) => !digests.has(name));
  if (lacking !== undefined) throw damaged(file, `it lacks ${JSON.stringify(lacking.slice(0, 80))}`);
  for (const [name, { size, sha256 }] of digests) {
    const listed = files.find((one) => one.name === name);
    if (!listed) throw damaged(file, `it holds ${name}, which its manifest does not list`);
    if (listed.size !== size || listed.sha256 !== sha256) throw damaged(file, `${name} does not match its checksum`);
  }
}

function parseSavedRecord(file: string, text: string): HostRecord {
  try {
    return parseRecord("", text);
  } catch (error) {
    const [{ cause = "", fix = "" } = {}] = error instanceof KubekeelError ? error.problems : [];
    if (cause.includes("newer")) throw new KubekeelError({ code: "backup-too-new", at: { file }, cause, fix });
    throw damaged(file, `its ${entryNames.record} is no host's record`);
  }
}

async function checkSqlite(file: string, spool: Spool): Promise<void> {
  const found = new Set<string>();
  for await (const { header, body } of entriesOf(copied(spool.chunks()))) {
    const entry = `${header.type} ${header.name}`;
    if (!sqliteEntries.includes(entry) || found.has(entry)) {
      throw damaged(file, `${storeNames.sqlite} holds a stray ${header.type}, ${JSON.stringify(header.name)}`);
    }
    found.add(entry);
    const { head, rest } = await splitHead(body, sqliteMagic.length);
    if (header.name === "./state.db" && head.toString("latin1", 0, sqliteMagic.length) !== sqliteMagic) {
      throw damaged(file, "its state.db is no SQLite database");
    }
    for await (const _ of rest);
  }
  if (!found.has("file ./state.db")) throw damaged(file, `${storeNames.sqlite} lacks state.db`);
}

async function openSecrets(
  file: string,
  texts: ReadonlyMap<string, Buffer>,
  identities: readonly string[],
): Promise<ReadonlyMap<string, string>> {
  const secrets = new Map<string, string>();
  for (const [entry, bytes] of texts) {
    if (!entry.startsWith(secretsPrefix)) continue;
    const isSealed = entry.endsWith(sealedSuffix);
    const name = entry.slice(secretsPrefix.length, isSealed ? -sealedSuffix.length : undefined);
    if (secrets.has(name)) throw damaged(file, `it holds ${name} twice`);
    const plain = isSealed ? await readAll(decrypt(`${file} (${entry})`, startingWith(bytes), identities)) : bytes;
    secrets.set(name, plain.toString());
  }
  return secrets;
}

import { type Chunks, gathered } from "../artifacts/chunks.ts";
import { packFiles, type TarFile, textFile } from "../artifacts/tar.ts";
import { KubekeelError } from "../errors.ts";
import { formatRecord, type HostRecord } from "../host/record.ts";
import { encrypt } from "./age.ts";
import { Digest } from "./digest.ts";
import {
  type BackupManifest,
  backupFormat,
  entryNames,
  formatLine,
  type ManifestFile,
  parseManifest,
  type StoreKind,
  type StoreSummary,
  secretsPrefix,
  storeNames,
} from "./format.ts";

/** A copy of the cluster's database on its way from a host. */
export interface StoreStream extends Omit<TarFile, "name"> {
  readonly kind: StoreKind;
  /** Asked once the chunks have been read. */
  describe?(): Promise<Omit<StoreSummary, "kind">>;
}

export interface Draft extends Pick<BackupManifest, "created" | "host" | "versions"> {
  readonly record: HostRecord;
  /** By `GROUP/BASENAME`. */
  readonly secrets: ReadonlyMap<string, string>;
  readonly openStore: () => Promise<StoreStream>;
}

/** The backup's bytes, encrypted if there are recipients. They end in an error unless the store came whole. */
export function writeBackup(
  draft: Draft,
  recipients: readonly string[],
  onManifest?: (manifest: BackupManifest) => void,
): Chunks {
  const tar = packFiles(filesOf(draft, onManifest), new Date(draft.created));
  return gathered(recipients.length > 0 ? encrypt(tar, recipients) : tar);
}

async function* filesOf(draft: Draft, onManifest?: (manifest: BackupManifest) => void): AsyncGenerator<TarFile> {
  const { created, host, versions, record, secrets } = draft;
  const files: ManifestFile[] = [];
  const texts = new Map<string, string>([
    [entryNames.format, formatLine],
    [entryNames.record, formatRecord(record)],
    ...[...secrets].map(([name, text]) => [secretsPrefix + name, text] as const),
  ]);
  for (const [name, text] of texts) {
    const { size, sha256 } = new Digest().update(Buffer.from(text));
    files.push({ name, size, sha256 });
    yield textFile(name, text);
  }

  const stream = await draft.openStore();
  const { kind, size } = stream;
  const digest = new Digest();
  yield { name: storeNames[kind], size, chunks: checked(host, stream, digest) };
  files.push({ name: storeNames[kind], size, sha256: digest.sha256 });

  const store = { kind, ...(await stream.describe?.()) };
  const manifest = { format: backupFormat, created, cluster: record.cluster, host, versions, store, files } as const;
  const text = `${JSON.stringify(manifest, null, 2)}\n`;
  // One that a restore would refuse must not be stored as good.
  const accepted = parseManifest("the new backup", text);
  onManifest?.(accepted);
  yield textFile(entryNames.manifest, text);
}

async function* checked(host: string, { kind, size, chunks }: StoreStream, digest: Digest): Chunks {
  const failure = (cause: string): KubekeelError =>
    new KubekeelError({
      code: "snapshot-failed",
      host,
      cause,
      fix: "see `kubekeel status`, then run the command again",
    });
  for await (const chunk of chunks) {
    if (digest.update(chunk).size > size) break;
    yield chunk;
  }
  if (digest.size !== size) throw failure(`the snapshot has ${digest.size} bytes where ${size} were announced`);
  if (kind === "etcd" && !digest.hasTrailer) throw failure("the snapshot does not match its own checksum");
}

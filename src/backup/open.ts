import { type Chunks, copied, splitHead, startingWith } from "../artifacts/chunks.ts";
import { KubekeelError } from "../errors.ts";
import { decrypt, isEncrypted } from "./age.ts";
import { trailerBytes } from "./digest.ts";
import { damaged, type StoreKind } from "./format.ts";
import { type Contents, readArchive } from "./read-archive.ts";
import { Spool } from "./spool.ts";

/** A backup that has passed every check. A bare snapshot of etcd has no manifest, record or secrets. */
export interface OpenBackup extends Partial<Contents> {
  readonly name: string;
  readonly secrets: Contents["secrets"];
  readonly store: {
    readonly kind: StoreKind;
    readonly size: number;
    readonly sha256: string;
    /** May be read many times, and at once. A chunk is valid until its reader asks for the next. */
    chunks(): Chunks;
  };
  close(): Promise<void>;
}

export interface Opening {
  /** age's secret keys themselves. */
  readonly identities?: readonly string[];
  readonly scratchDir: string;
  readonly signal?: AbortSignal;
}

const headBytes = 512;
const pageBytes = 4096;

/** What people mistake for a backup, by its first bytes. */
const lookalikes = [
  { magic: "\x1f\x8b", what: "compressed with gzip", fix: "unpack it with `gunzip`" },
  { magic: "PK\x03\x04", what: "a zip file", fix: "unpack it with `unzip`, and name the snapshot inside" },
  { magic: "\x28\xb5\x2f\xfd", what: "compressed with zstd", fix: "unpack it with `unzstd`" },
  { magic: "\xfd7zXZ", what: "compressed with xz", fix: "unpack it with `unxz`" },
  { magic: "SQLite format 3", what: "a bare SQLite database", fix: "name what `kubekeel backup create` wrote" },
];

/** Tells what the input is by its content, and reads it once. Nothing is ever written under a name that it gives. */
export async function openBackup(
  input: { readonly name: string; readonly chunks: Chunks },
  { identities = [], scratchDir, signal }: Opening,
): Promise<OpenBackup> {
  const { name } = input;
  const source = watched(name, input.chunks, signal);
  const spool = new Spool(scratchDir);
  try {
    const outer = await splitHead(source, headBytes);
    const whole = startingWith(outer.head, outer.rest);
    const isSealed = isEncrypted(outer.head);
    const { head, rest } = await splitHead(isSealed ? decrypt(name, whole, identities) : whole, headBytes);

    let contents: Contents | undefined;
    if (head.toString("latin1", 257, 262) === "ustar") {
      contents = await readArchive(name, startingWith(head, isSealed ? rest : copied(rest)), spool, identities);
    } else if (isBolt(head)) await spool.fill(startingWith(head, rest));
    else throw noBackup(name, head);

    const { size, sha256, hasTrailer } = spool.digest;
    const kind = contents?.manifest.store.kind ?? "etcd";
    if (kind === "etcd" && !hasTrailer) throw badSnapshot(name, size);
    const store = { kind, size, sha256, chunks: () => spool.chunks() };
    return { name, secrets: new Map(), ...contents, store, close: () => spool.close() };
  } catch (error) {
    await spool.close();
    signal?.throwIfAborted();
    if (error instanceof KubekeelError) throw error;
    // All that is left is the tar decoder's.
    throw damaged(name, /truncated/.test(String(error)) ? "it is cut short" : "it is altered: its tar is malformed");
  } finally {
    source.return(undefined).catch(() => undefined);
  }
}

/** A failure to read must not pass for damage. */
async function* watched(file: string, chunks: Chunks, signal: AbortSignal | undefined): AsyncGenerator<Uint8Array> {
  try {
    for await (const chunk of chunks) {
      signal?.throwIfAborted();
      yield chunk;
    }
  } catch (error) {
    if (error instanceof KubekeelError) throw error;
    const cause = `it cannot be read (${(error as NodeJS.ErrnoException).code ?? error})`;
    throw new KubekeelError({ code: "file-unusable", at: { file }, cause, fix: "check its name and its mode" });
  }
}

/** etcd's database begins with a page of bbolt's. */
function isBolt(head: Buffer): boolean {
  return head.length >= 20 && head.readUInt32LE(16) === 0xed0cdaed;
}

function noBackup(file: string, head: Buffer): KubekeelError {
  const lookalike = lookalikes.find(({ magic }) => head.toString("latin1", 0, magic.length) === magic);
  if (lookalike) return damaged(file, `it is ${lookalike.what}`, lookalike.fix);
  if (head.length === 0) return damaged(file, "it is empty");
  return damaged(file, "it is neither a backup nor a snapshot of etcd, or its beginning is damaged");
}

function badSnapshot(file: string, size: number): KubekeelError {
  if (size % pageBytes === trailerBytes) return damaged(file, "the snapshot does not match its own checksum");
  if (size % pageBytes !== 0) return damaged(file, "the snapshot is cut short");
  const cause = "the database ends with no checksum: it is cut short, or a copy of a member's snap/db";
  return damaged(file, cause, "use what `etcdctl snapshot save` writes; with a member's data, see `kubekeel recover`");
}

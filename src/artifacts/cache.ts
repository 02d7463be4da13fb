import { createHash, randomUUID } from "node:crypto";
import { mkdir, open, readdir, rename, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { KubekeelError } from "../errors.ts";
import { digestOfFile } from "./checksums.ts";

// Each source has a folder, and its file is named by its own SHA-256. So one rename publishes content and checksum
// together, damage shows without the network, and concurrent runs need no lock: they write the same bytes.

export interface StoredFile {
  readonly path: string;
  readonly size: number;
  /** Its SHA-256. */
  readonly digest: string;
  /** Where it came from, if anyone may fetch it there. */
  readonly url?: string;
}

const digestName = /^[0-9a-f]{64}$/;
const partialSuffix = ".partial";
const abandonedAfterMs = 60 * 60_000;

/** `identity` tells sources apart, and `fileName` is for whoever looks into the cache. */
export function entryFolder(cacheDir: string, fileName: string, identity: string): string {
  const key = createHash("sha256").update(identity).digest("hex").slice(0, 16);
  return join(cacheDir, "downloads", `${fileName.replace(/[^\w.-]/g, "_").slice(0, 100)}-${key}`);
}

/** The folder's file, if it has one that is whole. */
export async function readEntry(folder: string, signal?: AbortSignal): Promise<StoredFile | undefined> {
  const names = await readdir(folder).catch(() => []);
  for (const name of names.filter((each) => digestName.test(each))) {
    const path = join(folder, name);
    const digest = await digestOfFile(path, signal).catch(() => signal?.throwIfAborted());
    if (digest === name) return { path, digest, size: (await stat(path)).size };
  }
  return undefined;
}

/** Stores the content, unless `verify` throws on its digest. Nothing is left of a write that fails. */
export async function writeEntry(
  folder: string,
  content: AsyncIterable<Uint8Array>,
  verify?: (digest: string) => void,
): Promise<StoredFile> {
  const onDisk = <T>(work: Promise<T>): Promise<T> => work.catch((error) => Promise.reject(diskError(folder, error)));
  await onDisk(mkdir(folder, { recursive: true, mode: 0o700 }));
  await removeAbandoned(folder);

  const partial = join(folder, randomUUID() + partialSuffix);
  const file = await onDisk(open(partial, "wx"));
  try {
    const hash = createHash("sha256");
    let size = 0;
    for await (const chunk of content) {
      hash.update(chunk);
      size += chunk.length;
      await onDisk(file.appendFile(chunk));
    }
    await onDisk(file.close());
    const digest = hash.digest("hex");
    verify?.(digest);
    const path = join(folder, digest);
    await onDisk(rename(partial, path));
    return { path, size, digest };
  } finally {
    await file.close();
    await rm(partial, { force: true });
  }
}

/** Removes what killed runs left. A live download touches its file far more often. */
async function removeAbandoned(folder: string): Promise<void> {
  const partials = (await readdir(folder).catch(() => [])).filter((name) => name.endsWith(partialSuffix));
  for (const name of partials) {
    const path = join(folder, name);
    const info = await stat(path).catch(() => undefined);
    if (info && Date.now() - info.mtimeMs > abandonedAfterMs) await rm(path, { force: true });
  }
}

function diskError(folder: string, error: NodeJS.ErrnoException): KubekeelError {
  if (error.code === "ENOSPC" || error.code === "EDQUOT") {
    return new KubekeelError({
      code: "disk-full",
      cause: `this machine has no room for a download in ${folder}`,
      fix: "free some space, or put the cache on another disk with XDG_CACHE_HOME",
    });
  }
  return new KubekeelError({
    code: "download-failed",
    cause: `the download cache at ${folder} cannot be written (${error.code ?? error.message})`,
    fix: "make it a writable directory, or put the cache elsewhere with XDG_CACHE_HOME",
  });
}

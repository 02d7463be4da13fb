import { KubekeelError } from "../errors.ts";
import { entryFolder, readEntry, type StoredFile, writeEntry } from "./cache.ts";
import { type Checksum, expectedChecksum, requireChecksum } from "./checksums.ts";
import { type Body, get, publicUrl } from "./http.ts";
import { HttpFailure, type HttpOptions } from "./line.ts";
import { MissingError } from "./missing.ts";
import type { RemoteSource } from "./sources.ts";

export interface Progress {
  readonly name: string;
  readonly bytes: number;
  readonly totalBytes?: number;
  readonly done: boolean;
}

export interface RemoteOptions extends HttpOptions {
  readonly cacheDir: string;
  /** Hears of real downloads only, a few times a second. */
  readonly onProgress?: (progress: Progress) => void;
}

const maxChecksumBytes = 16 * 1024 * 1024;
const progressEveryMs = 250;
// Object stores answer 403 for a missing key to those who may not list the bucket.
const absentStatuses = [403, 404, 410];

export async function fetchThroughCache(source: RemoteSource, options: RemoteOptions): Promise<StoredFile> {
  const { kind, url, fileName, sha256 } = source;
  const identity = [kind, publicUrl(url) + url.search, sha256].join(" ");
  const folder = entryFolder(options.cacheDir, fileName, identity);
  const file = (await readEntry(folder, options.signal)) ?? (await download(source, folder, options));
  return url.href === publicUrl(url) ? { ...file, url: url.href } : file;
}

async function download(source: RemoteSource, folder: string, options: RemoteOptions): Promise<StoredFile> {
  const { name, url } = source;
  const expected = await checksumOf(source, options);
  return downloadInto(folder, { name, url, expected }, options).catch((error) => refuse(source, url, error));
}

/** Rejects with an `HttpFailure` where the server is at fault. */
export async function downloadInto(
  folder: string,
  { name, url, expected }: { readonly name: string; readonly url: URL; readonly expected?: Checksum },
  options: RemoteOptions,
): Promise<StoredFile> {
  const verify = expected && ((digest: string) => requireChecksum(expected, digest, `${name} from ${publicUrl(url)}`));
  const file = await get(url, options, (body) => writeEntry(folder, reported(body, name, options), verify));
  options.onProgress?.({ name, bytes: file.size, totalBytes: file.size, done: true });
  return file;
}

async function checksumOf(source: RemoteSource, options: HttpOptions): Promise<Checksum | undefined> {
  if (source.sha256) return { digest: source.sha256, statedBy: "kubekeel's table of releases" };

  for (const url of source.checksumUrls) {
    const isRequired = source.kind === "upstream" && url === source.checksumUrls.at(-1);
    const text = await get(url, options, readStart).catch((error) =>
      isAbsent(error) && !isRequired ? undefined : refuse(source, url, error),
    );
    if (text !== undefined) return expectedChecksum(text, source.fileName, publicUrl(url));
  }
  return undefined;
}

export async function readStart({ chunks }: Body): Promise<string> {
  let text = "";
  for await (const chunk of chunks) {
    text += Buffer.from(chunk).toString();
    if (text.length > maxChecksumBytes) break;
  }
  return text;
}

async function* reported(body: Body, name: string, { onProgress }: RemoteOptions): AsyncIterable<Uint8Array> {
  let bytes = 0;
  let dueAt = 0;
  for await (const chunk of body.chunks) {
    bytes += chunk.length;
    if (performance.now() >= dueAt) {
      dueAt = performance.now() + progressEveryMs;
      onProgress?.({ name, bytes, totalBytes: body.totalBytes, done: false });
    }
    yield chunk;
  }
}

function isAbsent(error: unknown): boolean {
  return error instanceof HttpFailure && absentStatuses.includes(error.status ?? 0);
}

function refuse(source: RemoteSource, url: URL, error: unknown): never {
  if (!(error instanceof HttpFailure)) throw error;
  const subject = url === source.url ? source.name : `the checksum of ${source.name}`;
  throw new (url === source.url && isAbsent(error) ? MissingError : KubekeelError)({
    code: "download-failed",
    cause: `${subject} could not be downloaded from ${publicUrl(url)}: ${error.message}`,
    fix: wayOut(source, url, error),
  });
}

function wayOut(source: RemoteSource, url: URL, { status }: HttpFailure): string {
  if (url.origin !== source.url.origin) return `publish the makers' checksum as ${publicUrl(source.url)}.sha256`;
  if (status === 401 || status === 403) return "check the user and password in the URL, and that the file is there";
  if (status === 404 && source.kind === "mirror") return "add it to the mirror, or ask for a version that it has";
  if (status === 404) return "check that this version has been released, and for this architecture";
  return "check this machine's network, HTTPS_PROXY and NODE_EXTRA_CA_CERTS, or use --mirror with a directory";
}

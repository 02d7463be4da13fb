import { existsSync } from "node:fs";
import { dirname, join, posix, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { KubekeelError } from "../errors.ts";
import { type Artifact, artifactName, type Download, mirrorPath } from "./catalogue.ts";

/** Where an artifact comes from, and what vouches for it. */
export type Source = LocalSource | RemoteSource;

export interface LocalSource {
  readonly kind: "local";
  readonly name: string;
  readonly path: string;
  /** What the makers' checksum file calls it, and that file, which counts where `<path>.sha256` is missing. */
  readonly published?: { readonly fileName: string; readonly checksumPath: string };
}

export interface RemoteSource {
  readonly kind: "upstream" | "mirror";
  readonly name: string;
  readonly url: URL;
  /** What checksum files call it. The inventory's own address may end in another name. */
  readonly fileName: string;
  readonly sha256?: string;
  /** The first of these that exists counts. A mirror may have none; upstream, one must exist if any is listed. */
  readonly checksumUrls: readonly URL[];
}

export interface SourceOptions {
  /** A directory, URL or bundle that replaces upstream, and with it the rewrites. */
  readonly mirror?: string;
  /** Upstream URL prefixes, each with the prefix to use in its place. The longest that fits counts. A `file:` URL is a directory. */
  readonly rewrites: Readonly<Record<string, string>>;
}

export function sourceOf(download: Download, { mirror, rewrites }: SourceOptions): Source {
  return mirror === undefined ? upstream(download, rewrites) : inMirror(download, mirror);
}

export function inMirror(artifact: Artifact, mirror: string): Source {
  const name = artifactName(artifact);
  if (!mirror.includes("://")) return onDisk(artifact, resolve(mirror, mirrorPath(artifact)));
  if (mirror.startsWith("file:///")) return inMirror(artifact, fileURLToPath(mirror));

  const url = httpUrl(mirror);
  if (!url) {
    throw new KubekeelError({
      code: "usage",
      cause: "the mirror is neither a directory nor an http or https URL",
      fix: "give --mirror one of those, with special characters in a password percent-encoded",
    });
  }
  url.pathname = `${url.pathname.replace(/\/+$/, "")}/${mirrorPath(artifact)}`;
  const checksumUrls = [checksumBeside(url)];
  const copied = copiedChecksums(artifact);
  if (copied) checksumUrls.push(Object.assign(new URL(copied, url), { search: url.search }));
  return { kind: "mirror", name, url, fileName: posix.basename(url.pathname), checksumUrls };
}

function onDisk(artifact: Artifact, path: string): LocalSource {
  const source = { kind: "local", name: artifactName(artifact), path } as const;
  const copied = copiedChecksums(artifact);
  if (!copied) return source;
  const fileName = posix.basename(mirrorPath(artifact));
  return { ...source, published: { fileName, checksumPath: join(dirname(path), copied) } };
}

function copiedChecksums(artifact: Artifact): string | undefined {
  return "url" in artifact && artifact.isCopiedWithChecksums ? posix.basename(artifact.checksumUrl ?? "") : undefined;
}

function upstream(download: Download, rewrites: SourceOptions["rewrites"]): Source {
  const { name, url, checksumUrl, sha256, localNames = [] } = download;
  if (rewrite(url, rewrites).startsWith("file:")) {
    const path = fileURLToPath(rewrite(url, rewrites));
    return onDisk(
      download,
      localNames.map((each) => join(dirname(path), each)).find((each) => existsSync(each)) ?? path,
    );
  }

  const located = (text: string): URL => httpUrl(rewrite(text, rewrites)) ?? refuseRewrite(name);
  const source = { kind: "upstream", name, url: located(url), fileName: posix.basename(url), sha256 } as const;
  if (checksumUrl === undefined) return { ...source, checksumUrls: [] };

  // An in-house file server often has the files without the makers' checksums, so those are the last resort.
  const moved = source.url.href !== url;
  const candidates = moved ? [checksumBeside(source.url), located(checksumUrl)] : [];
  const distinct = new Map([...candidates, new URL(checksumUrl)].map((each) => [each.href, each]));
  return { ...source, checksumUrls: [...distinct.values()] };
}

function rewrite(url: string, rewrites: SourceOptions["rewrites"]): string {
  const fitting = Object.keys(rewrites).filter((prefix) => url.startsWith(prefix));
  const [longest] = fitting.sort((a, b) => b.length - a.length);
  return longest === undefined ? url : rewrites[longest] + url.slice(longest.length);
}

function refuseRewrite(name: string): never {
  throw new KubekeelError({
    code: "setting-invalid",
    cause: `the inventory's address for ${name} is not an http or https URL`,
    fix: "correct it, or use --mirror for a directory",
  });
}

function checksumBeside(url: URL): URL {
  const beside = new URL(url);
  beside.pathname += ".sha256";
  return beside;
}

function httpUrl(text: string): URL | undefined {
  return /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
}

import { posix } from "node:path";
import { KubekeelError, type Problem } from "../../errors.ts";
import { entryFolder, type StoredFile, writeEntry } from "../cache.ts";
import { type Artifact, artifactName, mirrorPath } from "../catalogue.ts";
import { chunksOf, copied, readAll } from "../chunks.ts";
import { MissingError } from "../missing.ts";
import type { RemoteOptions } from "../remote.ts";
import { entriesOf } from "../tar.ts";
import { type BundleIndex, bundleFormat, indexName } from "./format.ts";

const mostIndexBytes = 4 << 20;

interface Contents {
  index?: string;
  readonly files: Map<string, StoredFile>;
  /** Why the archive could not be read to its end. */
  fault?: string;
}

/** Unpacks all of a bundle into the cache, and refuses it unless it is just what its index says. */
export async function openBundle(path: string, options: RemoteOptions): Promise<(artifact: Artifact) => StoredFile> {
  const contents = await unpack(path, options);
  const index = parseIndex(path, contents);
  const faults = index.files.flatMap(({ name, path: inside, sha256 }) => {
    const found = contents.files.get(inside);
    return found?.digest === sha256
      ? []
      : [`${name} ${found ? "does not match its checksum" : "is missing"} (${inside})`];
  });
  if (faults.length > 0 || contents.fault) {
    throw new KubekeelError({
      code: "bundle-damaged",
      at: { file: path },
      cause: `the bundle is damaged: ${faults.length === 1 ? faults[0] : (contents.fault ?? `${faults.length} files are missing or altered`)}`,
      fix: "copy it again, or make a new one with `kubekeel bundle`",
      details: faults.length > 1 ? faults : undefined,
    });
  }

  const listed = new Set(index.files.map((file) => file.path));
  return (artifact) => {
    const inside = mirrorPath(artifact);
    const file = listed.has(inside) && contents.files.get(inside);
    if (file) return file;
    throw new MissingError({
      code: "bundle-incomplete",
      at: { file: path },
      cause: `the bundle lacks ${artifactName(artifact)} (${inside})`,
      fix: "make one with `kubekeel bundle`, for this inventory's versions and its hosts' architectures",
    });
  };
}

/** No name in the archive becomes a path: the cache names each file by its content. */
async function unpack(path: string, { cacheDir, signal }: RemoteOptions): Promise<Contents> {
  const contents: Contents = { files: new Map() };
  try {
    for await (const { header, body } of entriesOf(copied(chunksOf(path)))) {
      signal?.throwIfAborted();
      const name = posix.normalize(header.name);
      if (name === indexName && header.size <= mostIndexBytes) contents.index = (await readAll(body)).toString();
      else if (header.type !== "file" || name.endsWith(".sha256")) for await (const _ of body);
      else
        contents.files.set(name, await writeEntry(entryFolder(cacheDir, posix.basename(name), `bundle ${name}`), body));
    }
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof KubekeelError) throw error;
    const { syscall, code } = error as NodeJS.ErrnoException;
    if (syscall) throw refusal(path, "file-unusable", `it cannot be read (${code})`, "check its permissions");
    contents.fault = "it is cut short or altered";
  }
  return contents;
}

function parseIndex(path: string, { index: text }: Contents): BundleIndex {
  if (text === undefined) {
    const cause = `it is no bundle, or a damaged one: it has no ${indexName}`;
    throw refusal(path, "bundle-damaged", cause, "give --mirror the file as `kubekeel bundle` wrote it, uncompressed");
  }
  let index: Partial<BundleIndex> | undefined;
  try {
    index = JSON.parse(text);
  } catch {}
  if (typeof index?.format === "number" && index.format > bundleFormat) {
    throw refusal(path, "bundle-too-new", `a newer kubekeel wrote it, in format ${index.format}`, "upgrade kubekeel");
  }
  const isSound = Array.isArray(index?.files) && index.files.every((file) => typeof file?.path === "string");
  if (index?.format === bundleFormat && isSound) return index as BundleIndex;
  throw refusal(path, "bundle-damaged", `the bundle's ${indexName} is damaged`, "copy it again");
}

function refusal(file: string, code: Problem["code"], cause: string, fix: string): KubekeelError {
  return new KubekeelError({ code, at: { file }, cause, fix });
}

import { posix } from "node:path";
import { type Chunks, chunksOf, copied } from "../chunks.ts";
import { packFiles, type TarFile, textFile } from "../tar.ts";
import { type BundledFile, type BundleIndex, indexName } from "./format.ts";

/** `sourceOf` says where each of the index's files is on this machine. */
export function packBundle(index: BundleIndex, sourceOf: (file: BundledFile) => string): Chunks {
  const entriesFor = (file: BundledFile): readonly TarFile[] => [
    { name: file.path, size: file.size, chunks: copied(chunksOf(sourceOf(file))) },
    textFile(`${file.path}.sha256`, `${file.sha256}  ${posix.basename(file.path)}\n`),
  ];
  const entries = [textFile(indexName, `${JSON.stringify(index, null, 2)}\n`), ...index.files.flatMap(entriesFor)];
  return packFiles(entries, new Date(index.created), 0o644);
}

import { access, constants, readFile, stat } from "node:fs/promises";
import { basename } from "node:path";
import { KubekeelError } from "../errors.ts";
import type { StoredFile } from "./cache.ts";
import { digestOfFile, expectedChecksum, requireChecksum } from "./checksums.ts";
import { MissingError } from "./missing.ts";
import type { LocalSource } from "./sources.ts";

/** A file of a mirror directory, where it lies, checked against `<file>.sha256` or else the makers' file, if one is there. */
export async function verifyInPlace({ name, path, published }: LocalSource, signal?: AbortSignal): Promise<StoredFile> {
  const unusable = (file: string, { code }: { code?: string }): never => {
    signal?.throwIfAborted();
    throw new (code === "ENOENT" ? MissingError : KubekeelError)({
      code: "download-failed",
      cause: code === "ENOENT" ? `the mirror lacks ${name}: there is no ${file}` : `${file} cannot be read (${code})`,
      fix: "put a readable file there, or ask for a version that the mirror has",
    });
  };
  await access(path, constants.R_OK).catch((error) => unusable(path, error));
  const info = await stat(path);
  if (!info.isFile()) unusable(path, { code: "not a file" });

  const digest = await digestOfFile(path, signal).catch((error) => unusable(path, error));
  const beside = { fileName: basename(path), checksumPath: `${path}.sha256` };
  for (const { fileName, checksumPath } of published ? [beside, published] : [beside]) {
    const checksums = await readFile(checksumPath, "utf8").catch((error) =>
      error.code === "ENOENT" ? undefined : unusable(checksumPath, error),
    );
    if (checksums === undefined) continue;
    requireChecksum(expectedChecksum(checksums, fileName, checksumPath), digest, `${name} at ${path}`);
    break;
  }
  return { path, size: info.size, digest };
}

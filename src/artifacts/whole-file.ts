import { type FileHandle, mkdir, open, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { KubekeelError } from "../errors.ts";
import type { Chunks } from "./chunks.ts";

/** The file appears whole and on the disk, or not at all. */
export async function writeWhole(path: string, chunks: Chunks, { isPublic = false } = {}): Promise<void> {
  const fail = failing("written", path);
  const folder = dirname(path);
  const staged = join(folder, `.${basename(path)}.partial`);
  await mkdir(folder, { recursive: true, mode: isPublic ? 0o777 : 0o700 }).catch(fail);
  // A killed run may have left one.
  await rm(staged, { force: true }).catch(fail);
  const file = await open(staged, "wx", isPublic ? 0o666 : 0o600).catch(fail);
  try {
    for await (const chunk of chunks) await file.writeFile(chunk).catch(fail);
    await file.sync().catch(fail);
    await rename(staged, path).catch(fail);
  } finally {
    await file.close();
    await rm(staged, { force: true });
  }
  // The caller may remove an older file next, so the new name must be on the disk first.
  await syncFolder(folder).catch(fail);
}

async function syncFolder(folder: string): Promise<void> {
  const handle: FileHandle = await open(folder);
  try {
    await handle.sync();
  } catch (error) {
    // Some network file systems cannot sync a directory.
    if (!["EINVAL", "ENOTSUP"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
  } finally {
    await handle.close();
  }
}

export function failing(verb: string, file: string): (error: unknown) => never {
  return (error) => {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === "ENOSPC" || code === "EDQUOT") {
      const fix = "free some space there, or name another place";
      throw new KubekeelError({
        code: "disk-full",
        at: { file },
        cause: `it cannot be ${verb}: the disk is full`,
        fix,
      });
    }
    const cause = `it cannot be ${verb}: ${/^\w+: ([^,]+)/.exec(message)?.[1] ?? message}`;
    throw new KubekeelError({ code: "file-unusable", at: { file }, cause, fix: "check the path and its permissions" });
  };
}

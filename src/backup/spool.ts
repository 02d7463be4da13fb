import { randomBytes } from "node:crypto";
import { type FileHandle, mkdir, open, statfs, unlink } from "node:fs/promises";
import { join } from "node:path";
import { type Chunks, gathered } from "../artifacts/chunks.ts";
import { KubekeelError } from "../errors.ts";
import { Digest } from "./digest.ts";

const chunkBytes = 256 * 1024;

/** A store that waits on this machine. The file has no name, so it is gone however the process ends. */
export class Spool {
  readonly digest = new Digest();
  readonly #folder: string;
  #file: FileHandle | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  async fill(chunks: Chunks, expectedBytes = 0): Promise<void> {
    const file = await this.#create(expectedBytes).catch((error) => this.#fail(error));
    let writing = Promise.resolve();
    let turn = 0;
    // One buffer is written while the other is filled and hashed.
    const buffers: Buffer[] = [];
    try {
      for await (const chunk of gathered(chunks)) {
        turn = 1 - turn;
        const buffer = buffers[turn] ?? Buffer.allocUnsafe(chunk.length);
        buffers[turn] = buffer;
        buffer.set(chunk);
        await writing;
        writing = file.writeFile(buffer.subarray(0, chunk.length)).catch((error) => this.#fail(error));
        writing.catch(() => undefined);
        this.digest.update(chunk);
      }
    } finally {
      await writing;
    }
  }

  /** Any number of readers may run at once. */
  async *chunks(): Chunks {
    const buffer = Buffer.allocUnsafe(chunkBytes);
    for (let position = 0; position < this.digest.size; ) {
      const { bytesRead = 0 } = (await this.#file?.read(buffer, 0, chunkBytes, position)) ?? {};
      if (bytesRead === 0) throw new Error("the backup was closed while it was read");
      position += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  }

  async close(): Promise<void> {
    const file = this.#file;
    this.#file = undefined;
    await file?.close();
  }

  async #create(expectedBytes: number): Promise<FileHandle> {
    await mkdir(this.#folder, { recursive: true });
    const { bavail, bsize, blocks } = await statfs(this.#folder);
    // Some network file systems report no size at all.
    if (blocks > 0 && bavail * bsize < expectedBytes) throw Object.assign(new Error("full"), { code: "ENOSPC" });
    const path = join(this.#folder, `.backup-${randomBytes(8).toString("hex")}`);
    this.#file = await open(path, "wx+", 0o600);
    await unlink(path);
    return this.#file;
  }

  #fail({ code }: NodeJS.ErrnoException): never {
    const isFull = code === "ENOSPC" || code === "EDQUOT" || code === "EFBIG";
    throw new KubekeelError({
      code: isFull ? "disk-full" : "file-unusable",
      at: { file: this.#folder },
      cause: `the backup's database is kept here while it is checked, and ${isFull ? "there is no room for it" : `cannot be written (${code})`}`,
      fix: `${isFull ? "free some space" : "mend that"}, or point XDG_CACHE_HOME at another disk`,
    });
  }
}

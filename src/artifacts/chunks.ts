import { open } from "node:fs/promises";

const chunkBytes = 256 * 1024;

/**
 * A file's content, always in the same buffer: a chunk is valid only until the next is asked for. A read stream
 * allocates each chunk anew, which for a cluster's gigabytes costs more than SSH's encryption.
 */
export async function* chunksOf(path: string): AsyncGenerator<Buffer> {
  const file = await open(path);
  try {
    const buffer = Buffer.allocUnsafe(chunkBytes);
    for (;;) {
      const { bytesRead } = await file.read(buffer, 0, chunkBytes);
      if (bytesRead === 0) return;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

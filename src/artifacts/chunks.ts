import { open } from "node:fs/promises";

/** A chunk is valid only until the next is asked for. */
export type Chunks = AsyncIterable<Uint8Array>;

const chunkBytes = 256 * 1024;

/**
 * A file's content, always in the same buffer. A read stream allocates each chunk anew, which for a cluster's gigabytes
 * costs more than SSH's encryption.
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

/** At least the first `count` bytes, if there are so many, and the chunks that follow them. */
export async function splitHead(chunks: Chunks, count: number): Promise<{ head: Buffer; rest: Chunks }> {
  const iterator = chunks[Symbol.asyncIterator]();
  const parts: Buffer[] = [];
  for (let size = 0; size < count; ) {
    const next = await iterator.next();
    if (next.done) break;
    parts.push(Buffer.from(next.value));
    size += next.value.length;
  }
  return { head: Buffer.concat(parts), rest: { [Symbol.asyncIterator]: () => iterator } };
}

export async function* startingWith(head: Uint8Array, rest: Chunks | readonly Uint8Array[] = []): Chunks {
  yield head;
  yield* rest;
}

/** Cuts the bytes into blocks of one size, all in one buffer. Only the last may be shorter, and only a lone one empty. */
export async function* inBlocks(chunks: Chunks, size: number): AsyncGenerator<{ block: Buffer; isLast: boolean }> {
  const block = Buffer.allocUnsafe(size);
  let filled = 0;
  for await (const chunk of chunks) {
    for (let taken = 0; taken < chunk.length; ) {
      if (filled === size) {
        yield { block, isLast: false };
        filled = 0;
      }
      const part = chunk.subarray(taken, taken + size - filled);
      block.set(part, filled);
      filled += part.length;
      taken += part.length;
    }
  }
  yield { block: block.subarray(0, filled), isLast: true };
}

/** Fewer and larger chunks, since each write to a file costs a turn of the thread pool. */
export async function* gathered(chunks: Chunks): Chunks {
  for await (const { block } of inBlocks(chunks, 1 << 20)) yield block;
}

export async function readAll(chunks: Chunks): Promise<Buffer> {
  return (await splitHead(chunks, Number.POSITIVE_INFINITY)).head;
}

/** For a reader that holds on to what it is given. */
export async function* copied(chunks: Chunks): Chunks {
  for await (const chunk of chunks) yield Buffer.from(chunk);
}

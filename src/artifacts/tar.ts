import { createTarDecoder, createTarPacker, type TarHeader } from "modern-tar";
import { type Chunks, startingWith } from "./chunks.ts";

export interface TarFile {
  readonly name: string;
  readonly size: number;
  /** The packer holds on to them, so each must be a buffer of its own. */
  readonly chunks: Chunks;
}

const blockBytes = 512;

export function textFile(name: string, text: string | Uint8Array): TarFile {
  const bytes = Buffer.from(text);
  return { name, size: bytes.length, chunks: startingWith(bytes) };
}

/**
 * Each file is asked for only once the one before has been read to its end. Whatever goes into the packer is taken out
 * at once: megabytes that wait in its queue outlive the young generation, and the process grows by many times as much.
 */
export async function* packFiles(files: AsyncIterable<TarFile> | Iterable<TarFile>, mtime: Date, mode = 0o600): Chunks {
  const { readable, controller } = createTarPacker();
  const reader = readable.getReader();
  const next = async (): Promise<Uint8Array> => (await reader.read()).value ?? new Uint8Array();
  for await (const { name, size, chunks } of files) {
    const writer = controller.add({ name, size, mtime, type: "file", mode }).getWriter();
    yield await next();
    for await (const chunk of chunks) {
      if (chunk.length === 0) continue;
      // A chunk that is larger than the packer's queue is taken only while it is read.
      const [, packed] = await Promise.all([writer.write(chunk), next()]);
      yield packed;
    }
    await writer.close();
    if (size % blockBytes !== 0) yield await next();
  }
  controller.finalize();
  reader.releaseLock();
  yield* itemsOf(readable);
}

/** Each body must be read to its end before the next entry. The decoder holds on to the chunks, as the packer does. */
export async function* entriesOf(tar: Chunks): AsyncGenerator<{ readonly header: TarHeader; readonly body: Chunks }> {
  const { readable, writable } = createTarDecoder({ strict: true });
  const writer = writable.getWriter();
  const feed = async (): Promise<void> => {
    for await (const chunk of tar) await writer.write(chunk);
    await writer.close();
  };
  feed().catch((error: unknown) => writer.abort(error).catch(() => undefined));
  try {
    for await (const { header, body } of itemsOf(readable)) yield { header, body: itemsOf(body) };
  } finally {
    await writer.abort().catch(() => undefined);
  }
}

async function* itemsOf<T>(stream: ReadableStream<T>): AsyncGenerator<T> {
  const reader = stream.getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    await reader.cancel().catch(() => undefined);
  }
}

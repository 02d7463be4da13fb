import { createHash } from "node:crypto";

/** etcd ends a snapshot with the SHA-256 of all that came before. */
export const trailerBytes = 32;

/** A file's size and SHA-256, and whether it ends as a snapshot does, from one pass. */
export class Digest {
  size = 0;
  readonly #hash = createHash("sha256");
  /** The last bytes, which are not hashed until more follow. */
  #tail = Buffer.alloc(0);

  update(chunk: Uint8Array): this {
    this.size += chunk.length;
    const isShort = chunk.length < trailerBytes;
    if (!isShort) this.#hash.update(this.#tail);
    const bytes = isShort ? Buffer.concat([this.#tail, chunk]) : chunk;
    this.#hash.update(bytes.subarray(0, -trailerBytes));
    this.#tail = Buffer.from(bytes.subarray(-trailerBytes));
    return this;
  }

  get sha256(): string {
    return this.#hash.copy().update(this.#tail).digest("hex");
  }

  get hasTrailer(): boolean {
    return this.size > trailerBytes && this.#hash.copy().digest().equals(this.#tail);
  }
}

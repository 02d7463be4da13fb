import type { Readable } from "node:stream";

export interface Frame {
  /** What came before the mark. */
  readonly text: string;
  /** The mark's word; absent when the stream ended first. */
  readonly word?: string;
}

/** No mark is longer, so a search need not look further back than this. */
const longestMark = 96;

/** Cuts a stream into frames, each of which ends with `<marker>%<word>%`. */
export class Frames {
  readonly #stream: Readable;
  /** One character for each byte, so that a chunk may end in the middle of a UTF-8 sequence. */
  #unread = "";
  #ended = false;
  #wake = (): void => {};

  constructor(stream: Readable) {
    this.#stream = stream;
    stream.on("data", this.#receive).on("end", this.#end).on("close", this.#end);
  }

  /** One call at a time. */
  async next(marker: string): Promise<Frame> {
    const mark = new RegExp(`${marker}%([a-z0-9-]{1,32})%`);
    let searched = "";
    for (;;) {
      const found = mark.exec(this.#unread);
      if (found || this.#ended) {
        const text = searched + this.#unread.slice(0, found?.index);
        this.#unread = found ? this.#unread.slice(found.index + found[0].length) : "";
        return { text: Buffer.from(text, "latin1").toString(), word: found?.[1] };
      }
      searched += this.#unread.slice(0, -longestMark);
      this.#unread = this.#unread.slice(-longestMark);
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
  }

  /** Gives the stream back, paused. */
  detach(): Readable {
    return this.#stream.off("data", this.#receive).pause();
  }

  readonly #receive = (chunk: Buffer): void => {
    this.#unread += chunk.toString("latin1");
    this.#wake();
  };

  readonly #end = (): void => {
    this.#ended = true;
    this.#wake();
  };
}

import { type Data, Dict, isList, keyText, type Scalar, Timestamp, Unsafe } from "../data.ts";
import type { Cursor } from "./cursor.ts";

export type DuplicateListener = (key: string, line: number) => void;

/** Gathers the entries of one mapping. Its own keys beat merged ones, and an earlier merged mapping a later one. */
export class MappingBuilder {
  readonly #cursor: Cursor;
  readonly #onDuplicate: DuplicateListener | undefined;
  readonly #own = new Dict();
  /** In rising precedence. */
  #merged: Dict[] | undefined;

  constructor(cursor: Cursor, onDuplicate: DuplicateListener | undefined) {
    this.#cursor = cursor;
    this.#onDuplicate = onDuplicate;
  }

  add(written: Data, value: Data, line: number): void {
    const key = this.#keyOf(written, line);
    if (this.#own.has(key)) this.#onDuplicate?.(keyText(key), line);
    this.#own.put(key, value, line);
  }

  merge(value: Data, line: number): void {
    this.#merged ??= [];
    for (const source of isList(value) ? value.toReversed() : [value]) {
      if (!(source instanceof Dict))
        throw this.#cursor.error("`<<` merges only mappings", "give it one, or a list of them", line);
      this.#merged.push(source);
    }
  }

  finish(): Dict {
    if (!this.#merged) return this.#own;
    const whole = new Dict();
    for (const part of [...this.#merged, this.#own]) {
      for (const [key, value] of part) whole.put(key, value, part.lines.get(key));
    }
    return whole;
  }

  #keyOf(data: Data, line: number): Scalar {
    if (data === null || typeof data !== "object") return data;
    if (data instanceof Unsafe) return data.text;
    if (data instanceof Timestamp) return data.iso;
    throw this.#cursor.error("a mapping or list is used as a key", "quote a value that starts with `{{`", line);
  }
}

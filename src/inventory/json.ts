import { type Data, Dict, Unsafe, Vaulted } from "./data.ts";
import { limits, tooLarge } from "./limits.ts";

const numberToken = /-?(?:0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?/y;
const constants: readonly (readonly [string, Data])[] = [
  ["true", true],
  ["false", false],
  ["null", null],
  ["NaN", Number.NaN],
  ["Infinity", Number.POSITIVE_INFINITY],
  ["-Infinity", Number.NEGATIVE_INFINITY],
];

/** JSON as Python reads it, keeping what `JSON.parse` loses: lines, key order and `1.0`. Undefined if it is not JSON. */
export function parseJson(text: string, file: string): Data | undefined {
  return /^\s*(?:[-[{"\dNI]|true|false|null)/.test(text) ? new JsonReader(text, file).whole() : undefined;
}

class JsonReader {
  readonly #text: string;
  readonly #file: string;
  #position = 0;
  #line = 1;

  constructor(text: string, file: string) {
    this.#text = text;
    this.#file = file;
  }

  whole(): Data | undefined {
    const value = this.#value(0);
    return this.#peek() === "" ? value : undefined;
  }

  #peek(): string {
    for (; ; this.#position++) {
      const character = this.#text.charAt(this.#position);
      if (character === "\n") this.#line++;
      else if (character !== " " && character !== "\t" && character !== "\r") return character;
    }
  }

  #take(character: string): boolean {
    const found = this.#peek() === character;
    if (found) this.#position++;
    return found;
  }

  #value(depth: number): Data | undefined {
    if (depth > limits.nesting) {
      throw tooLarge({ file: this.#file, line: this.#line }, "a value is nested too deeply", limits.nesting);
    }
    if (this.#take("{")) return this.#object(depth + 1);
    if (this.#take("[")) return this.#array(depth + 1);
    return this.#string() ?? this.#number() ?? this.#constant();
  }

  #object(depth: number): Data | undefined {
    const dict = new Dict();
    if (this.#take("}")) return dict;
    do {
      const key = this.#string();
      const line = this.#line;
      const value = key !== undefined && this.#take(":") ? this.#value(depth) : undefined;
      if (key === undefined || value === undefined) return undefined;
      dict.put(key, value, line);
    } while (this.#take(","));
    if (!this.#take("}")) return undefined;

    const vaulted = dict.get("__ansible_vault");
    const unsafe = dict.get("__ansible_unsafe");
    if (typeof vaulted === "string") return new Vaulted(vaulted);
    return typeof unsafe === "string" ? new Unsafe(unsafe) : dict;
  }

  #array(depth: number): Data | undefined {
    const items: Data[] = [];
    if (this.#take("]")) return items;
    do {
      const item = this.#value(depth);
      if (item === undefined) return undefined;
      items.push(item);
    } while (this.#take(","));
    return this.#take("]") ? items : undefined;
  }

  #string(): string | undefined {
    if (this.#peek() !== '"') return undefined;
    let end = this.#position + 1;
    while (end < this.#text.length && this.#text[end] !== '"') end += this.#text[end] === "\\" ? 2 : 1;
    try {
      const text: string = JSON.parse(this.#text.slice(this.#position, end + 1));
      this.#position = end + 1;
      return text;
    } catch {
      return undefined;
    }
  }

  #number(): Data | undefined {
    numberToken.lastIndex = this.#position;
    const [token, fraction, exponent] = numberToken.exec(this.#text) ?? [];
    if (token === undefined || token.length > limits.integerDigits) return undefined;
    this.#position += token.length;
    return fraction || exponent ? Number(token) : BigInt(token);
  }

  #constant(): Data | undefined {
    const [word = "", value] = constants.find(([name]) => this.#text.startsWith(name, this.#position)) ?? [];
    this.#position += word.length;
    return value;
  }
}

import type { Origin } from "../../errors.ts";
import { type Data, Dict, floatText, type Scalar, Unsafe } from "../data.ts";
import { decodeEscapes } from "../escapes.ts";
import { limits, tooLarge } from "../limits.ts";

const digits = String.raw`\d(?:_?\d)*`;
const decimal = String.raw`(?:${digits}\.(?:${digits})?|\.${digits}|${digits})(?:e[+-]?${digits})?`;
const numberToken = new RegExp(String.raw`0x(?:_?[\da-f])+|0o(?:_?[0-7])+|0b(?:_?[01])+|${decimal}j?`, "iy");
const stringStart = /(?:rb|br|[rub])?("""|'''|"|')/iy;
const couldBeLiteral = /^[ \t]*(?:[\d.+\-[({"']|True|False|None|set\(|[rub]{1,2}["'])/i;
const shortDecimal = /^[1-9]\d{0,17}$/;
const dottedNumbers = /^\d+\.\d+\.\d/;
const constants: readonly (readonly [string, Data])[] = [
  ["True", true],
  ["False", false],
  ["None", null],
  ["...", "..."],
  ["set()", []],
];

/** An INI value: what Python's `ast.literal_eval` makes of it, or else the text itself. */
export function parseLiteral(text: string, at: Origin): Data {
  if (!couldBeLiteral.test(text) || dottedNumbers.test(text)) return text;
  if (shortDecimal.test(text)) return BigInt(text);
  const value = new LiteralReader(text, at).whole();
  return value === undefined ? text : value;
}

/** Every method gives undefined where the text is no literal. */
class LiteralReader {
  readonly #text: string;
  readonly #at: Origin;
  #position = 0;
  #depth = 0;

  constructor(text: string, at: Origin) {
    this.#text = text;
    this.#at = at;
  }

  whole(): Data | undefined {
    const value = this.#valueOrTuple();
    return this.#peek() === "" ? value : undefined;
  }

  /** The next character that matters; none at a comment. */
  #peek(): string {
    while (this.#text[this.#position] === " " || this.#text[this.#position] === "\t") this.#position++;
    const character = this.#text.charAt(this.#position);
    return character === "#" ? "" : character;
  }

  #take(token: string): boolean {
    const found = this.#peek() !== "" && this.#text.startsWith(token, this.#position);
    if (found) this.#position += token.length;
    return found;
  }

  #match(pattern: RegExp): RegExpExecArray | null {
    this.#peek();
    pattern.lastIndex = this.#position;
    const match = pattern.exec(this.#text);
    if (match) this.#position = pattern.lastIndex;
    return match;
  }

  #valueOrTuple(): Data | undefined {
    const first = this.#value();
    if (first === undefined || !this.#take(",")) return first;
    const others = this.#items();
    return others && [first, ...others];
  }

  #items(): Data[] | undefined {
    const items: Data[] = [];
    while (!")]}".includes(this.#peek())) {
      const item = this.#value();
      if (item === undefined) return undefined;
      items.push(item);
      if (!this.#take(",")) break;
    }
    return items;
  }

  #value(): Data | undefined {
    if (this.#take("[")) return this.#nested("]", () => this.#items());
    if (this.#take("(")) return this.#nested(")", () => (this.#peek() === ")" ? [] : this.#valueOrTuple()));
    if (this.#take("{")) return this.#nested("}", () => this.#dictOrSet());
    for (const [word, value] of constants) {
      if (this.#take(word)) return value;
    }
    return this.#strings() ?? this.#number();
  }

  #nested(closer: string, read: () => Data | undefined): Data | undefined {
    if (++this.#depth > limits.nesting) throw tooLarge(this.#at, "a value is nested too deeply", limits.nesting);
    const value = read();
    this.#depth--;
    return value !== undefined && this.#take(closer) ? value : undefined;
  }

  #dictOrSet(): Data | undefined {
    const dict = new Dict();
    while (this.#peek() !== "}") {
      const key = this.#value();
      if (!isScalar(key)) return undefined;
      if (!this.#take(":")) return dict.size === 0 ? this.#restOfSet(key) : undefined;
      const value = this.#value();
      if (value === undefined) return undefined;
      dict.set(key, value);
      if (!this.#take(",")) break;
    }
    return dict;
  }

  #restOfSet(first: Scalar): Data | undefined {
    const others = this.#take(",") ? this.#items() : [];
    return others?.every(isScalar) ? [...new Set([first, ...others])] : undefined;
  }

  /** Python joins strings that stand side by side. To Ansible, bytes are text that is no template. */
  #strings(): Data | undefined {
    const kinds = new Set<boolean>();
    const start = this.#position;
    let joined: string | undefined;
    for (let opening = this.#match(stringStart); opening; opening = this.#match(stringStart)) {
      const [prefix, quote = ""] = opening;
      let end = this.#position;
      while (end < this.#text.length && !this.#text.startsWith(quote, end)) end += this.#text[end] === "\\" ? 2 : 1;
      const body = this.#text.slice(this.#position, end);
      const text = /r/i.test(prefix) ? body : decodeEscapes(body);
      kinds.add(/b/i.test(prefix));
      if (text === undefined || kinds.size > 1 || end >= this.#text.length) {
        this.#position = start;
        return undefined;
      }
      joined = (joined ?? "") + text;
      this.#position = end + quote.length;
    }
    return joined !== undefined && kinds.has(true) ? new Unsafe(joined) : joined;
  }

  #number(): Data | undefined {
    const negative = this.#take("-");
    if (!negative) this.#take("+");
    const token = this.#match(numberToken)?.[0].replaceAll("_", "").toLowerCase();
    if (token === undefined || token.length > limits.integerDigits || /^0+[1-9]\d*$/.test(token)) return undefined;
    if (/^(?:\d+$|0[xob])/.test(token)) return negative ? -BigInt(token) : BigInt(token);
    if (!token.endsWith("j")) return negative ? -Number(token) : Number(token);
    // Ansible turns an imaginary number back into text.
    const imaginary = `${floatText(Number(token.slice(0, -1))).replace(/\.0$/, "")}j`;
    return negative ? `(-0-${imaginary})` : imaginary;
  }
}

function isScalar(data: Data | undefined): data is Scalar {
  return data === null || (data !== undefined && typeof data !== "object");
}

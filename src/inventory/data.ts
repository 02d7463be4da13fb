import type { Value } from "./types.ts";

/** A `!vault` value, still encrypted. */
export class Vaulted {
  readonly ciphertext: string;
  constructor(ciphertext: string) {
    this.ciphertext = ciphertext;
  }
}

/** An `!unsafe` text, which is never a template. */
export class Unsafe {
  readonly text: string;
  constructor(text: string) {
    this.text = text;
  }
}

/** A YAML date or time. */
export class Timestamp {
  readonly iso: string;
  constructor(iso: string) {
    this.iso = iso;
  }
}

/** Python's `int` is a bigint and its `float` a number, so that `1` and `1.0` stay apart. */
export type Scalar = null | boolean | bigint | number | string;

/** A value as a file holds it. */
export type Data = Scalar | Vaulted | Unsafe | Timestamp | readonly Data[] | Dict;

/** A mapping that knows the line of each key. */
export class Dict extends Map<Scalar, Data> {
  readonly lines = new Map<Scalar, number>();

  put(key: Scalar, value: Data, line: number | undefined): void {
    this.set(key, value);
    if (line !== undefined) this.lines.set(key, line);
  }
}

export function isList(data: Data | undefined): data is readonly Data[] {
  return Array.isArray(data);
}

/** Python's falsehood. */
export function isEmpty(data: Data | undefined): boolean {
  if (data instanceof Dict) return data.size === 0;
  return isList(data) ? data.length === 0 : !data;
}

/** What a value is, for a message that must not show it. */
export function kindOf(data: Data): string {
  if (data instanceof Dict) return "a mapping";
  if (isList(data)) return "a list";
  if (data instanceof Timestamp) return "a date";
  if (data === null) return "null";
  if (typeof data === "boolean") return "a boolean";
  return typeof data === "bigint" || typeof data === "number" ? "a number" : "text";
}

/** Python's `repr` of a float. */
export function floatText(value: number): string {
  if (Number.isNaN(value)) return "nan";
  if (!Number.isFinite(value)) return value > 0 ? "inf" : "-inf";
  if (Object.is(value, -0)) return "-0.0";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e16)) return value.toExponential().replace(/e([+-])(\d)$/, "e$10$2");
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

/** A key as JSON spells it. */
export function keyText(key: Scalar): string {
  return typeof key === "number" ? floatText(key) : String(key);
}

/** An integer that a number cannot hold, such as a token of digits, becomes text rather than lose any. */
export function integerValue(integer: bigint): number | string {
  const number = Number(integer);
  return Number.isSafeInteger(number) ? number : String(integer);
}

/** As written: vaulted text stays encrypted. */
export function toValue(data: Data): Value {
  if (typeof data === "bigint") return integerValue(data);
  if (data === null || typeof data !== "object") return data;
  if (data instanceof Vaulted) return data.ciphertext;
  if (data instanceof Unsafe) return data.text;
  if (data instanceof Timestamp) return data.iso;
  if (isList(data)) return data.map(toValue);
  return Object.fromEntries([...data].map(([key, item]) => [keyText(key), toValue(item)]));
}

export function fromValue(value: Value): Data {
  if (typeof value === "number") return Number.isInteger(value) ? BigInt(value) : value;
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(fromValue);
  return new Dict(Object.entries(value).map(([key, item]) => [key, fromValue(item)]));
}

/** Python's order of texts: by code point, where JavaScript's goes by UTF-16 unit. */
export function compareText(left: string, right: string): number {
  let index = 0;
  while (index < left.length && left.charCodeAt(index) === right.charCodeAt(index)) index++;
  return (left.codePointAt(index) ?? -1) - (right.codePointAt(index) ?? -1);
}

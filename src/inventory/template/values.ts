import { compareText, floatText, type Scalar, Timestamp } from "../data.ts";
import { spend, spendOnText } from "./budget.ts";
import { Failure, failed } from "./failure.ts";

/** A value within a template, with Python's semantics. Nothing of JavaScript's own objects can be reached from it. */
export type Py = Scalar | Timestamp | Py[] | Mapping | Callable | Failure | Omitted;
export type Mapping = Map<Scalar, Py> | LazyMapping;

class Omitted {
  readonly isOmitted = true;
}

/** Ansible's `omit`: it drops the key or item whose value it is. */
export const omit = new Omitted();

export interface Arguments {
  readonly positional: readonly Py[];
  readonly keywords: ReadonlyMap<string, Py>;
}

export type Callable = (args: Arguments) => Py;

/** A mapping whose values are rendered one by one, when they are read. */
export class LazyMapping {
  readonly keys: () => Iterable<Scalar>;
  readonly get: (key: Scalar) => Py | undefined;

  constructor(keys: () => Iterable<Scalar>, get: (key: Scalar) => Py | undefined) {
    this.keys = keys;
    this.get = get;
  }
}

/** What `namespace()` makes: the one thing whose attributes `set` can change. */
export class Namespace extends Map<Scalar, Py> {}

export function isMapping(value: Py | undefined): value is Mapping {
  return value instanceof Map || value instanceof LazyMapping;
}

export function isNumeric(value: Py | undefined): value is bigint | number | boolean {
  return typeof value === "bigint" || typeof value === "number" || typeof value === "boolean";
}

export function isScalar(value: Py): value is Scalar {
  return value === null || typeof value === "string" || isNumeric(value);
}

/** The value, where nothing can go on without it. */
export function need(value: Py): Exclude<Py, Failure> {
  if (value instanceof Failure) throw value;
  return value;
}

export function typeName(value: Py): string {
  if (value === null) return "NoneType";
  if (Array.isArray(value)) return "list";
  if (isMapping(value)) return "dict";
  if (value instanceof Timestamp) return value.iso.includes("T") ? "datetime" : "date";
  if (value === omit) return "omit";
  const names: Record<string, string> = { boolean: "bool", bigint: "int", number: "float", string: "str" };
  return names[typeof need(value)] ?? "function";
}

export function wrongType(value: Py | undefined, wanted: string): Failure {
  return failed(value === undefined ? "an argument is missing" : `expected ${wanted}, but got ${typeName(value)}`);
}

export function asText(value: Py | undefined): string {
  if (typeof value !== "string") throw wrongType(value, "text");
  return value;
}

export function asInteger(value: Py | undefined): bigint {
  if (typeof value !== "bigint" && typeof value !== "boolean") throw wrongType(value, "a whole number");
  return BigInt(value);
}

export function asCount(value: Py | undefined): number {
  return Number(asInteger(value));
}

export function asFloat(value: Py | undefined): number {
  if (!isNumeric(value)) throw wrongType(value, "a number");
  return Number(value);
}

export function asKey(value: Py | undefined): Scalar {
  if (value === undefined || !isScalar(value)) throw wrongType(value, "a key");
  return value;
}

export function asMapping(value: Py | undefined): Mapping {
  if (!isMapping(value)) throw wrongType(value, "a mapping");
  return value;
}

/** What a `for` loop would visit. Not to be changed: it may be the list itself. */
export function itemsOf(value: Py | undefined): readonly Py[] {
  if (typeof value === "string") {
    spend(value.length);
    return [...value];
  }
  const items = isMapping(value) ? [...value.keys()] : value;
  if (!Array.isArray(items)) throw wrongType(value, "a list");
  spend(items.length);
  return items;
}

export function entriesOf(value: Py | undefined): [Scalar, Py][] {
  const mapping = asMapping(value);
  const entries = [...mapping.keys()].map((key): [Scalar, Py] => [key, mapping.get(key) ?? null]);
  spend(entries.length);
  return entries;
}

export function isTrue(value: Py | undefined): boolean {
  if (Array.isArray(value)) return value.length > 0;
  if (isMapping(value)) return !value.keys()[Symbol.iterator]().next().done;
  return value !== undefined && (Number.isNaN(value) || Boolean(need(value)));
}

/** Python's `str`. */
export function toText(value: Py): string {
  if (value instanceof Timestamp) return value.iso.replace("T", " ");
  if (typeof value !== "string") return repr(value);
  spendOnText(value.length);
  return value;
}

export function repr(value: Py): string {
  spend();
  if (typeof value === "string") return quoted(value);
  if (typeof value === "number") return floatText(value);
  if (typeof value === "bigint") return toText(String(value));
  if (typeof value === "boolean") return value ? "True" : "False";
  if (value === null) return "None";
  if (value instanceof Timestamp) return quoted(value.iso);
  if (Array.isArray(value)) return `[${value.map(repr).join(", ")}]`;
  if (!isMapping(value)) throw wrongType(value, "a value that can be shown");
  const pairs = entriesOf(value).map(([key, item]) => `${repr(key)}: ${repr(item)}`);
  return `{${pairs.join(", ")}}`;
}

const shortEscapes: Readonly<Record<string, string>> = {
  "\\": "\\\\",
  "\n": "\\n",
  "\r": "\\r",
  "\t": "\\t",
  " ": " ",
};

function quoted(text: string): string {
  spendOnText(text.length);
  const quote = text.includes("'") && !text.includes('"') ? '"' : "'";
  const body = text.replace(/[\\\p{C}\p{Z}]/gu, (character) => {
    const hex = (character.codePointAt(0) ?? 0).toString(16);
    if (hex.length <= 2) return shortEscapes[character] ?? `\\x${hex.padStart(2, "0")}`;
    return hex.length <= 4 ? `\\u${hex.padStart(4, "0")}` : `\\U${hex.padStart(8, "0")}`;
  });
  return quote + body.replaceAll(quote, `\\${quote}`) + quote;
}

/** A text that is the same just for equal values, so that sets of them need no search. */
export function identity(value: Py): string {
  spend();
  if (isNumeric(value)) return Number.isInteger(Number(value)) ? String(BigInt(value)) : String(value);
  if (Array.isArray(value)) return `[${value.map(identity).join()}]`;
  if (!isMapping(value)) return value === omit ? "omit" : repr(value);
  const pairs = entriesOf(value).map(([key, item]) => `${identity(key)}:${identity(item)}`);
  return `{${pairs.sort().join()}}`;
}

export function equals(left: Py, right: Py): boolean {
  spend();
  if (typeof left === "string") spendOnText(left.length);
  if (isNumeric(left) && isNumeric(right)) return left <= right && left >= right;
  if (typeName(left) !== typeName(right)) return false;
  return left === right || (typeof left === "object" && identity(left) === identity(right));
}

/** Negative, zero or positive, as for `sort`; NaN where neither comes first. */
export function compare(left: Py, right: Py): number {
  spend();
  if (isNumeric(left) && isNumeric(right)) {
    if (left < right) return -1;
    return left >= right ? Number(left > right) : Number.NaN;
  }
  if (typeof left === "string" && typeof right === "string") return compareText(toText(left), right);
  if (left instanceof Timestamp && right instanceof Timestamp) return compareText(left.iso, right.iso);
  if (!Array.isArray(left) || !Array.isArray(right))
    throw failed(`${typeName(left)} and ${typeName(right)} have no order`);
  for (const [index, item] of left.entries()) {
    const other = right[index];
    if (other !== undefined && !equals(item, other)) return compare(item, other);
  }
  return left.length - right.length;
}

export function contains(container: Py, item: Py): boolean {
  if (typeof container === "string") return toText(container).includes(asText(item));
  if (isMapping(container)) return container.get(asKey(item)) !== undefined;
  return itemsOf(container).some((candidate) => equals(candidate, item));
}

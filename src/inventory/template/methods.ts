import type { Scalar } from "../data.ts";
import { spend, spendOnText } from "./budget.ts";
import { type Builtin, type Builtins, type Call, entryOf, plain, required, takes } from "./builtin.ts";
import { failed, unsupported } from "./failure.ts";
import { braceFormat, pad } from "./format.ts";
import {
  type Arguments,
  asCount,
  asKey,
  asText,
  compare,
  entriesOf,
  equals,
  isMapping,
  isTrue,
  itemsOf,
  type Mapping,
  Namespace,
  type Py,
} from "./values.ts";

export function strip(text: string, characters: Py | undefined, sides: "left" | "right" | "both"): string {
  const set = characters === undefined || characters === null ? undefined : new Set(asText(characters));
  const isStripped = (index: number): boolean => set?.has(text.charAt(index)) ?? /\s/.test(text.charAt(index));
  let [start, end] = [0, text.length];
  while (sides !== "right" && start < end && isStripped(start)) start++;
  while (sides !== "left" && start < end && isStripped(end - 1)) end--;
  return text.slice(start, end);
}

export function split(text: string, separator: Py = null, most: Py = -1n): string[] {
  const limit = asCount(most) < 0 ? Number.POSITIVE_INFINITY : asCount(most);
  if (separator === "") throw failed("the separator is empty");
  const parts: string[] = [];
  let rest = separator === null ? text.trimStart() : text;
  while (parts.length < limit) {
    spend();
    const index = separator === null ? rest.search(/\s/) : rest.indexOf(asText(separator));
    if (index === -1) break;
    parts.push(rest.slice(0, index));
    rest = separator === null ? rest.slice(index).trimStart() : rest.slice(index + asText(separator).length);
  }
  return separator === null && rest === "" ? parts : [...parts, rest];
}

export function reversed(text: string): string {
  return itemsOf(text).toReversed().join("");
}

function splitFromRight(text: string, separator: Py = null, most?: Py): string[] {
  return split(reversed(text), separator === null ? null : reversed(asText(separator)), most)
    .map(reversed)
    .reverse();
}

export function splitLines(text: string, keepEnds: Py = false): string[] {
  const lines = text.match(/[^\r\n]*(?:\r\n|[\r\n])|[^\r\n]+/g) ?? [];
  spend(lines.length);
  return isTrue(keepEnds) ? lines : lines.map((line) => line.replace(/\r?\n$|\r$/, ""));
}

export function replace(text: string, old: string, replacement: string, most: Py = -1n): string {
  const limit = asCount(most);
  const parts = old === "" ? ["", ...itemsOf(text), ""] : split(text, old, most);
  spendOnText(parts.length * replacement.length);
  if (limit < 0 || limit >= parts.length - 1) return parts.join(replacement);
  return parts.slice(0, limit + 1).join(replacement) + parts.slice(limit + 1).join("");
}

export function join(texts: readonly string[], separator: string): string {
  spendOnText(texts.reduce((length, text) => length + text.length + separator.length, 0));
  return texts.join(separator);
}

export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1).toLowerCase();
}

export function center(text: string, width: number, fill: string): string {
  // Python puts an odd space on the left if the width is odd.
  const isLeftHeavy = width % 2 === 1 && text.length % 2 === 0 && width > text.length;
  return pad(isLeftHeavy ? fill + text : text, width, "^", fill);
}

function asFill(fill: Py = " "): string {
  if (itemsOf(asText(fill)).length !== 1) throw failed("the fill must be one character");
  return asText(fill);
}

function found(index: number): bigint {
  if (index === -1) throw failed("`index` finds no such item");
  return BigInt(index);
}

function affixes(given: Py | undefined): string[] {
  return (Array.isArray(given) ? given : [given]).map(asText);
}

function partition(text: string, separator: string, index: number): Py | undefined {
  if (separator === "") throw failed("the separator is empty");
  return index === -1 ? undefined : [text.slice(0, index), separator, text.slice(index + separator.length)];
}

const textMethods: Builtins<string> = {
  lower: plain((text) => text.toLowerCase()),
  upper: plain((text) => text.toUpperCase()),
  capitalize: plain(capitalize),
  title: plain((text) => text.replace(/\p{L}+/gu, capitalize)),
  strip: takes("chars", (text, characters) => strip(text, characters, "both")),
  lstrip: takes("chars", (text, characters) => strip(text, characters, "left")),
  rstrip: takes("chars", (text, characters) => strip(text, characters, "right")),
  split: takes("sep maxsplit", split),
  rsplit: takes("sep maxsplit", splitFromRight),
  splitlines: takes("keepends", splitLines),
  partition: takes("sep", (text, mark) => partition(text, asText(mark), text.indexOf(asText(mark))) ?? [text, "", ""]),
  rpartition: takes(
    "sep",
    (text, mark) => partition(text, asText(mark), text.lastIndexOf(asText(mark))) ?? ["", "", text],
  ),
  join: takes("iterable", (text, items) => join(itemsOf(items).map(asText), text)),
  replace: takes("old new count", (text, old, replacement, most) =>
    replace(text, asText(old), asText(replacement), most),
  ),
  startswith: takes("prefix", (text, prefixes) => affixes(prefixes).some((prefix) => text.startsWith(prefix))),
  endswith: takes("suffix", (text, suffixes) => affixes(suffixes).some((suffix) => text.endsWith(suffix))),
  removeprefix: takes("prefix", (text, prefix) =>
    text.startsWith(asText(prefix)) ? text.slice(asText(prefix).length) : text,
  ),
  removesuffix: takes("suffix", (text, suffix) =>
    text.endsWith(asText(suffix)) ? text.slice(0, text.length - asText(suffix).length) : text,
  ),
  find: takes("sub", (text, part) => BigInt(text.indexOf(asText(part)))),
  rfind: takes("sub", (text, part) => BigInt(text.lastIndexOf(asText(part)))),
  index: takes("sub", (text, part) => found(text.indexOf(asText(part)))),
  count: takes("sub", (text, part) =>
    BigInt(part === "" ? itemsOf(text).length + 1 : split(text, asText(part)).length - 1),
  ),
  format: braceFormat,
  zfill: takes("width", (text, width) => {
    const sign = /^[+-]?/.exec(text)?.[0] ?? "";
    return sign + pad(text.slice(sign.length), asCount(width) - sign.length, ">", "0");
  }),
  ljust: takes("width fillchar", (text, width, fill) => pad(text, asCount(width), "<", asFill(fill))),
  rjust: takes("width fillchar", (text, width, fill) => pad(text, asCount(width), ">", asFill(fill))),
  center: takes("width fillchar", (text, width, fill) => center(text, asCount(width), asFill(fill))),
  isdigit: plain((text) => /^\p{Nd}+$/u.test(text)),
  isdecimal: plain((text) => /^\p{Nd}+$/u.test(text)),
  isnumeric: plain((text) => /^\p{N}+$/u.test(text)),
  isalpha: plain((text) => /^\p{L}+$/u.test(text)),
  isalnum: plain((text) => /^[\p{L}\p{N}]+$/u.test(text)),
  isspace: plain((text) => /^\s+$/.test(text)),
  islower: plain(isLower),
  isupper: plain(isUpper),
};

export function isLower(text: string): boolean {
  return text === text.toLowerCase() && text !== text.toUpperCase();
}

export function isUpper(text: string): boolean {
  return text === text.toUpperCase() && text !== text.toLowerCase();
}

/** A variable's value is frozen, since every template that reads it gets the same one. */
function changeable<T extends Py[] | Mapping>(collection: T): Extract<T, Py[] | Map<Scalar, Py>> {
  if (Object.isFrozen(collection) || !(Array.isArray(collection) || collection instanceof Map)) {
    throw unsupported("changing another variable's value");
  }
  return collection as Extract<T, Py[] | Map<Scalar, Py>>;
}

function changesList(parameters: string, change: (list: Py[], ...args: (Py | undefined)[]) => unknown): Builtin<Py[]> {
  return takes(parameters, (list, ...args) => {
    change(changeable(list), ...args);
    return null;
  });
}

function indexIn(list: Py[], wanted: Py | undefined): bigint {
  return found(list.findIndex((item) => equals(item, required(wanted))));
}

const listMethods: Builtins<Py[]> = {
  index: takes("value", indexIn),
  count: takes("value", (list, wanted) => BigInt(list.filter((item) => equals(item, required(wanted))).length)),
  copy: plain((list) => [...itemsOf(list)]),
  append: changesList("object", (list, item) => list.push(required(item))),
  extend: changesList("iterable", (list, items) => [...itemsOf(items)].map((item) => list.push(item))),
  insert: changesList("index object", (list, index, item) => list.splice(asCount(index), 0, required(item))),
  remove: changesList("value", (list, item) => list.splice(Number(indexIn(list, item)), 1)),
  reverse: changesList("", (list) => list.reverse()),
  sort: changesList("reverse", (list, reverse) =>
    list.sort((a, b) => (isTrue(reverse) ? compare(b, a) : compare(a, b))),
  ),
  pop: takes("index", (list, index = -1n) => {
    if (list.at(asCount(index)) === undefined) throw failed("`pop` finds no such item");
    return changeable(list).splice(asCount(index), 1)[0] ?? null;
  }),
};

/** What Python's `dict(…)` makes of a mapping or a list of pairs, and of keywords. */
export function toDict({ positional, keywords }: Arguments): Map<Scalar, Py> {
  const [source = [], ...others] = positional;
  if (others.length > 0) throw failed("there are too many arguments");
  const pairs = isMapping(source) ? entriesOf(source) : itemsOf(source).map(asPair);
  return new Map<Scalar, Py>([...pairs, ...keywords]);
}

function asPair(item: Py): [Scalar, Py] {
  const [key, value, ...others] = itemsOf(item);
  if (value === undefined || others.length > 0) throw failed("expected pairs of a key and a value");
  return [asKey(key), value];
}

function valueOr(mapping: Mapping, key: Py | undefined, fallback: Py = null): Py {
  const value = mapping.get(asKey(key));
  return value === undefined ? fallback : value;
}

const mappingMethods: Builtins<Mapping> = {
  keys: plain((mapping) => [...itemsOf(mapping)]),
  values: plain((mapping) => entriesOf(mapping).map(([, value]) => value)),
  items: plain(entriesOf),
  get: takes("key default", valueOr),
  copy: plain((mapping) => new Map(entriesOf(mapping))),
  update: (mapping, call) => {
    for (const [key, value] of toDict(call)) changeable(mapping).set(key, value);
    return null;
  },
  setdefault: takes("key default", (mapping, key, fallback) => {
    const value = valueOr(mapping, key, fallback);
    changeable(mapping).set(asKey(key), value);
    return value;
  }),
  pop: takes("key default", (mapping, key, fallback) => {
    const value = valueOr(mapping, key, fallback);
    if (!changeable(mapping).delete(asKey(key)) && fallback === undefined) throw failed("`pop` finds no such key");
    return value;
  }),
};

/** A method of a text, list or mapping, bound to it. */
export function methodOf(subject: Py, name: string): ((call: Call) => Py) | undefined {
  const bound = <T>(table: Builtins<T>, self: T): ((call: Call) => Py) | undefined => {
    const method = entryOf(table, name);
    return method && ((call) => method(self, call));
  };
  if (typeof subject === "string") {
    spendOnText(subject.length);
    return bound(textMethods, subject);
  }
  if (Array.isArray(subject)) {
    spendOnText(subject.length);
    return bound(listMethods, subject);
  }
  return isMapping(subject) && !(subject instanceof Namespace) ? bound(mappingMethods, subject) : undefined;
}

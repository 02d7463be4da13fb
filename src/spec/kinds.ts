import type { Value, Variables } from "../inventory/types.ts";

/** The type of a setting: it takes a value in any of the ways that people write it, and gives one clean form. */
export interface Kind<T> {
  /** A noun phrase, for refusals and the reference page. */
  readonly label: string;
  /** Throws a `Mismatch`. */
  parse(value: Value): T;
}

/** A value, or a part of one, that its kind does not take. */
export class Mismatch extends Error {
  readonly found: Value;
  readonly expected: string;
  readonly fix: string | undefined;
  /** The value is valid for the dialect's own tool, and kubekeel cannot build it. */
  readonly unsupported: boolean;
  /** The way from the setting to `found`, such as `[0].host`. */
  path = "";

  constructor(found: Value, expected: string, more: { fix?: string; unsupported?: boolean } = {}) {
    super(`expected ${expected}`);
    this.found = found;
    this.expected = expected;
    this.fix = more.fix;
    this.unsupported = more.unsupported ?? false;
  }
}

/** A kind from a function that gives undefined for what it does not take. */
export function kind<T>(label: string, convert: (value: Value) => T | undefined): Kind<T> {
  return {
    label,
    parse(value) {
      const converted = convert(value);
      if (converted === undefined) throw new Mismatch(value, label);
      return converted;
    },
  };
}

export function isList(value: Value | undefined): value is readonly Value[] {
  return Array.isArray(value);
}

export function isMap(value: Value | undefined): value is Variables {
  return typeof value === "object" && value !== null && !isList(value);
}

/** What Ansible's `bool` filter takes; undefined for anything else. */
export function toBoolean(value: Value | undefined): boolean | undefined {
  if (typeof value === "object" || value === undefined) return undefined;
  const word = String(value).trim().toLowerCase();
  if (["true", "yes", "on", "1"].includes(word)) return true;
  return ["false", "no", "off", "0"].includes(word) ? false : undefined;
}

export const boolean = kind("true or false", toBoolean);

export function integer(min: number, max?: number, label?: string): Kind<number> {
  const range = max === undefined ? `from ${min}` : `from ${min} to ${max}`;
  return kind(label ?? `a whole number ${range}`, (value) => {
    const number = typeof value === "string" && /^\s*-?\d+\s*$/.test(value) ? Number(value) : value;
    if (typeof number !== "number" || !Number.isSafeInteger(number)) return undefined;
    return number >= min && number <= (max ?? number) ? number : undefined;
  });
}

export const text = kind("one line of text", (value) => {
  if (typeof value === "object") return undefined;
  const line = String(value).trim();
  return /[\p{Cc}\u2028\u2029]/u.test(line) ? undefined : line;
});

export const document = kind("text", (value) => (typeof value === "string" ? value : undefined));

export const anything: Kind<Value> = { label: "any value", parse: (value) => value };

export function matching(label: string, pattern: RegExp): Kind<string> {
  return kind(label, (value) => {
    if (typeof value === "object" || typeof value === "boolean") return undefined;
    const word = String(value).trim();
    return pattern.test(word) ? word : undefined;
  });
}

/** One of the words, in any letter case. `unsupported` are those that only the dialect's own tool takes. */
export function oneOf<const Word extends string>(
  words: readonly Word[],
  unsupported: readonly string[] | "any other" = [],
): Kind<Word> {
  const label = words.length === 1 ? words.join("") : `${words.slice(0, -1).join(", ")} or ${words.at(-1)}`;
  return {
    label,
    parse(value) {
      const given = typeof value === "object" ? undefined : String(value).trim().toLowerCase();
      const word = words.find((candidate) => candidate.toLowerCase() === given);
      if (word !== undefined) return word;
      const known = given !== undefined && (unsupported === "any other" || unsupported.includes(given));
      throw new Mismatch(value, label, { unsupported: known });
    },
  };
}

/** For settings that people switch off by leaving them empty. */
export function orEmpty<T>(inner: Kind<T>): Kind<T | undefined> {
  return { label: inner.label, parse: (value) => (value === "" ? undefined : inner.parse(value)) };
}

/** Takes a list, and text such as `a,b` or `[a, b]`, which is what INI files and templates make of one. */
export function listOf<T>(item: Kind<T>): Kind<readonly T[]> {
  const label = `a list, each ${item.label}`;
  return {
    label,
    parse(value) {
      const items = toList(value);
      if (!items) throw new Mismatch(value, label);
      return items.map((each, index) => within(`[${index}]`, item, each));
    },
  };
}

function toList(value: Value): readonly Value[] | undefined {
  if (isList(value)) return value;
  if (value === false || (isMap(value) && Object.keys(value).length === 0)) return [];
  if (typeof value !== "string") return undefined;
  const parsed = fromJson(value);
  if (isList(parsed)) return parsed;
  const items = value.trim().replace(/^\[(.*)\]$/s, "$1");
  return items
    .split(",")
    .map((item) => item.trim().replace(/^(["'])(.*)\1$/, "$2"))
    .filter((item) => item !== "");
}

export function mapOf<T>(key: Kind<string>, item: Kind<T>): Kind<Readonly<Record<string, T>>> {
  const label = `a map from ${key.label} to ${item.label}`;
  return {
    label,
    parse(value) {
      const entries = Object.entries(toMap(value, label));
      return Object.fromEntries(
        entries.map(([name, each]) => [within("'s key", key, name), within(`.${name}`, item, each)]),
      );
    },
  };
}

/** A map that is passed on as it is, for a program that checks it itself. */
export const freeMap: Kind<Variables> = { label: "a map", parse: (value) => toMap(value, "a map") };

function toMap(value: Value, label: string): Variables {
  const parsed = typeof value === "string" ? fromJson(value) : value;
  if (isMap(parsed)) return parsed;
  if (value === "" || (isList(value) && value.length === 0)) return {};
  throw new Mismatch(value, label);
}

function fromJson(source: string): Value | undefined {
  try {
    return JSON.parse(source) as Value;
  } catch {
    return undefined;
  }
}

type Fields = Readonly<Record<string, Kind<unknown>>>;
type Parsed<F extends Fields> = { readonly [Name in keyof F]: ReturnType<F[Name]["parse"]> };

/** A map with fixed keys. Another key is refused, since dropping it would drop a setting in silence. */
export function record<Needed extends Fields, Optional extends Fields>(
  needed: Needed,
  optional: Optional,
): Kind<Parsed<Needed> & Partial<Parsed<Optional>>> {
  const fields = new Map(Object.entries({ ...needed, ...optional }));
  const names = [...Object.keys(needed), ...Object.keys(optional).map((name) => `${name}?`)];
  const label = `{${names.join(", ")}}`;
  return {
    label,
    parse(value) {
      const given = Object.entries(toMap(value, label)).filter(([, each]) => each !== null);
      const missing = Object.keys(needed).find((name) => !given.some(([key]) => key === name));
      if (missing) throw new Mismatch(value, label, { fix: `add \`${missing}\` to it` });

      const entries = given.map(([name, each]) => {
        const field = fields.get(name);
        if (!field) throw new Mismatch(value, label, { fix: `remove its key ${JSON.stringify(name)}` });
        return [name, within(`.${name}`, field, each)];
      });
      return Object.fromEntries(entries) as Parsed<Needed> & Partial<Parsed<Optional>>;
    },
  };
}

export function within<T>(step: string, inner: Kind<T>, value: Value): T {
  try {
    return inner.parse(value);
  } catch (error) {
    if (error instanceof Mismatch) error.path = step + error.path;
    throw error;
  }
}

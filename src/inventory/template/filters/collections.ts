import { attributeOf, follow } from "../access.ts";
import { spend } from "../budget.ts";
import { type Builtin, type Builtins, bind, plain, required, takes } from "../builtin.ts";
import { Failure, failed, notDefined } from "../failure.ts";
import { join, reversed } from "../methods.ts";
import { calculate } from "../operators.ts";
import { asCount, asText, compare, identity, isTrue, itemsOf, need, type Py, toText } from "../values.ts";

/** Jinja ignores case when it orders or compares, unless told otherwise. */
export function sortKey(item: Py, caseSensitive: Py | undefined, attribute?: Py): Py {
  const key = attributeOf(item, attribute);
  return typeof key === "string" && !isTrue(caseSensitive) ? toText(key).toLowerCase() : key;
}

export function sortBy(items: readonly Py[], keyOf: (item: Py) => Py, descending?: Py): Py[] {
  const direction = isTrue(descending) ? -1 : 1;
  const keyed = items.map((item) => ({ item, key: keyOf(item) }));
  return keyed.sort((a, b) => direction * compare(a.key, b.key)).map(({ item }) => item);
}

function sort(items: Py, descending?: Py, caseSensitive?: Py, attribute?: Py): Py {
  const attributes = typeof attribute === "string" ? attribute.split(",") : [attribute];
  return sortBy(itemsOf(items), (item) => attributes.map((one) => sortKey(item, caseSensitive, one)), descending);
}

function distinct(items: readonly Py[], keyOf = (item: Py): Py => item): Py[] {
  const firsts = new Map<string, Py>();
  for (const item of items) {
    const key = identity(keyOf(item));
    if (!firsts.has(key)) firsts.set(key, item);
  }
  return [...firsts.values()];
}

/** Ansible's set filters give an arbitrary order; these keep that of their input. */
export function among(items: Py | undefined, others: Py | undefined, present: boolean): Py[] {
  const members = new Set(itemsOf(others).map(identity));
  return itemsOf(items).filter((item) => members.has(identity(item)) === present);
}

function extreme(direction: 1 | -1): Builtin {
  return takes("case_sensitive attribute", (items, caseSensitive, attribute) => {
    const keyed = itemsOf(items).map((item) => ({ item, key: sortKey(item, caseSensitive, attribute) }));
    if (keyed.length === 0) return notDefined("the extreme of an empty list");
    return keyed.reduce((best, next) => (direction * compare(next.key, best.key) > 0 ? next : best)).item;
  });
}

function end(index: 0 | -1): Builtin {
  return plain((items) => {
    const item = (Array.isArray(items) ? items : itemsOf(items)).at(index);
    return item === undefined ? notDefined(`the ${index === 0 ? "first" : "last"} item of an empty list`) : item;
  });
}

function orFallback(value: Py, fallback: Py = null): Py {
  return value instanceof Failure && value.isUndefined && fallback !== null ? fallback : value;
}

const map: Builtin = (items, call) => {
  if (!isTrue(items)) return [];
  const [name, ...positional] = call.positional;
  if (name !== undefined) return itemsOf(items).map((item) => call.filter(asText(name), item, { ...call, positional }));
  const [attribute, fallback] = bind("attribute default", call);
  return itemsOf(items).map((item) => orFallback(attributeOf(item, required(attribute)), fallback));
};

function selecting(wanted: boolean, byAttribute: boolean): Builtin {
  return (items, call) => {
    if (!isTrue(items)) return [];
    const attribute = byAttribute ? required(call.positional[0]) : undefined;
    const [name, ...positional] = call.positional.slice(Number(byAttribute));
    return itemsOf(items).filter((item) => {
      const subject = attributeOf(item, attribute);
      return (
        isTrue(name === undefined ? subject : call.test(asText(name), subject, { ...call, positional })) === wanted
      );
    });
  };
}

export function flatten(items: Py, levels: Py = null, skipNulls: Py = true): Py[] {
  const levelsBelow = levels === null ? null : BigInt(asCount(levels) - 1);
  return itemsOf(items).flatMap((item) => {
    if (isTrue(skipNulls) && (need(item) === null || item === "None" || item === "null")) return [];
    return Array.isArray(item) && (levelsBelow === null || levelsBelow >= 0)
      ? flatten(item, levelsBelow, skipNulls)
      : [item];
  });
}

function zipping(longest: boolean): Builtin {
  return (first, { positional, keywords }) => {
    const lists = [first, ...positional].map(itemsOf);
    const length = (longest ? Math.max : Math.min)(...lists.map((list) => list.length));
    const filler = keywords.get("fillvalue") ?? null;
    spend(length * (lists.length + 2));
    return Array.from({ length }, (_, index) =>
      lists.map((list) => (index < list.length ? (list[index] ?? null) : filler)),
    );
  };
}

const product: Builtin = (first, call) => {
  bind("", { ...call, positional: [] });
  let rows: Py[][] = [[]];
  for (const list of [first, ...call.positional].map(itemsOf)) {
    spend(rows.length * list.length * (call.positional.length + 3));
    rows = rows.flatMap((row) => list.map((item) => [...row, item]));
  }
  return rows;
};

function batch(items: Py, size?: Py, filler: Py = null): Py {
  const list = itemsOf(items);
  const width = asCount(size);
  if (width < 1) throw failed("a batch must hold at least one item");
  const rows = Array.from({ length: Math.ceil(list.length / width) }, (_, row) =>
    list.slice(row * width, (row + 1) * width),
  );
  const last = rows.at(-1);
  while (last && filler !== null && last.length < width) {
    spend();
    last.push(filler);
  }
  return rows;
}

function groupBy(items: Py, attribute?: Py, fallback?: Py, caseSensitive?: Py): Py {
  const valueIn = (item: Py): Py => orFallback(attributeOf(item, required(attribute)), fallback);
  const keyOf = (item: Py): Py => sortKey(valueIn(item), caseSensitive);
  const groups = new Map<string, [Py, Py[]]>();
  for (const item of sortBy(itemsOf(items), keyOf)) {
    const group = groups.get(identity(keyOf(item))) ?? [valueIn(item), []];
    group[1].push(item);
    groups.set(identity(keyOf(item)), group);
  }
  return [...groups.values()];
}

const length = plain((items) => BigInt((Array.isArray(items) ? items : itemsOf(items)).length));

export const collectionFilters: Builtins = {
  list: plain((items) => [...itemsOf(items)]),
  length,
  count: length,
  first: end(0),
  last: end(-1),
  min: extreme(-1),
  max: extreme(1),
  reverse: plain((items) => (typeof items === "string" ? reversed(items) : itemsOf(items).toReversed())),
  sort: takes("reverse case_sensitive attribute", sort),
  unique: takes("case_sensitive attribute", (items, caseSensitive, attribute) =>
    distinct(itemsOf(items), (item) => sortKey(item, caseSensitive, attribute)),
  ),
  join: takes("d attribute", (items, separator = "", attribute) =>
    join(
      itemsOf(items).map((item) => toText(attributeOf(item, attribute))),
      toText(separator),
    ),
  ),
  sum: takes("attribute start", (items, attribute, start = 0n) =>
    itemsOf(items).reduce<Py>((total, item) => calculate("+", total, attributeOf(item, attribute)), start),
  ),
  map,
  select: selecting(true, false),
  reject: selecting(false, false),
  selectattr: selecting(true, true),
  rejectattr: selecting(false, true),
  extract: takes("container morekeys", (key, container, more = null) =>
    follow(required(container), more === null ? [key] : [key, ...(Array.isArray(more) ? more : [more])]),
  ),
  flatten: takes("levels skip_nulls", flatten),
  union: takes("b", (items, others) => distinct([...itemsOf(items), ...itemsOf(others)])),
  intersect: takes("b", (items, others) => distinct(among(items, others, true))),
  difference: takes("b", (items, others) => distinct(among(items, others, false))),
  symmetric_difference: takes("b", (items, others) =>
    distinct([...among(items, others, false), ...among(others, items, false)]),
  ),
  zip: zipping(false),
  zip_longest: zipping(true),
  product,
  batch: takes("linecount fill_with", batch),
  groupby: takes("attribute default case_sensitive", groupBy),
};

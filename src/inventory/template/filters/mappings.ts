import { itemOf } from "../access.ts";
import { type Builtin, type Builtins, bind, entryOf, plain, takes } from "../builtin.ts";
import { failed } from "../failure.ts";
import { asKey, asText, entriesOf, isMapping, isTrue, itemsOf, type Mapping, type Py } from "../values.ts";
import { among, flatten, sortBy, sortKey } from "./collections.ts";

type ListMerge = (lower: Py[], upper: Py[]) => Py[];

const listMerges: Readonly<Record<string, ListMerge>> = {
  replace: (_lower, upper) => upper,
  keep: (lower) => lower,
  append: (lower, upper) => [...itemsOf(lower), ...itemsOf(upper)],
  prepend: (lower, upper) => [...itemsOf(upper), ...itemsOf(lower)],
  append_rp: (lower, upper) => [...among(lower, upper, false), ...upper],
  prepend_rp: (lower, upper) => [...upper, ...among(lower, upper, false)],
};

function merge(lower: Py, upper: Py, recursive: boolean, mergeLists: ListMerge): Mapping {
  const merged = new Map(entriesOf(lower));
  for (const [key, value] of entriesOf(upper)) {
    const old = merged.get(key);
    if (recursive && isMapping(old) && isMapping(value)) merged.set(key, merge(old, value, recursive, mergeLists));
    else merged.set(key, Array.isArray(old) && Array.isArray(value) ? mergeLists(old, value) : value);
  }
  return merged;
}

const combine: Builtin = (first, call) => {
  const [recursive, listMerge = "replace"] = bind("recursive list_merge", { ...call, positional: [] });
  const mergeLists = entryOf(listMerges, asText(listMerge));
  if (!mergeLists) throw failed("the `list_merge` of `combine` is unknown");
  const mappings = flatten([first, ...call.positional], 1n);
  if (mappings.length === 0) return new Map();
  return mappings.reduceRight((upper, lower) => merge(lower, upper, isTrue(recursive), mergeLists));
};

function fieldOf(item: Py, key: Py): Py {
  const value = itemOf(item, key);
  if (value === undefined) throw failed("an item lacks the key that is asked for");
  return value;
}

export const mappingFilters: Builtins = {
  combine,
  items: plain(entriesOf),
  dict2items: takes("key_name value_name", (mapping, keyName = "key", valueName = "value") =>
    entriesOf(mapping).map(
      ([key, value]) =>
        new Map([
          [asKey(keyName), key],
          [asKey(valueName), value],
        ]),
    ),
  ),
  items2dict: takes("key_name value_name", (items, keyName = "key", valueName = "value") => {
    if (!Array.isArray(items)) throw failed("`items2dict` takes a list");
    return new Map(itemsOf(items).map((item) => [asKey(fieldOf(item, keyName)), fieldOf(item, valueName)]));
  }),
  dictsort: takes("case_sensitive by reverse", (mapping, caseSensitive, by = "key", descending) => {
    if (by !== "key" && by !== "value") throw failed("`dictsort` sorts by key or by value");
    return sortBy(entriesOf(mapping), (pair) => sortKey(pair, caseSensitive, by === "key" ? 0n : 1n), descending);
  }),
};

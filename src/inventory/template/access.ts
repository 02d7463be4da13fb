import { spend } from "./budget.ts";
import { Failure, failed, notDefined } from "./failure.ts";
import { asCount, isMapping, isScalar, itemsOf, type Py, wrongType } from "./values.ts";

/** `target[key]`; undefined if there is no such item. A failure passes through, so that `a.b.c | default` works. */
export function itemOf(target: Py, key: Py): Py | undefined {
  spend();
  if (target instanceof Failure) return target;
  if (key instanceof Failure) throw key;
  if (isMapping(target)) return isScalar(key) ? target.get(key) : undefined;
  if (typeof key !== "bigint" && typeof key !== "boolean") return undefined;
  if (typeof target === "string") return itemsOf(target).at(Number(key));
  return Array.isArray(target) ? target.at(Number(key)) : undefined;
}

export function follow(start: Py, keys: readonly Py[]): Py {
  return keys.reduce<Py>((target, key) => {
    const item = itemOf(target, key);
    return item === undefined ? notDefined("an item's attribute") : item;
  }, start);
}

/** The `attribute` argument of a filter: a key, or several joined by dots. */
export function attributeOf(item: Py, attribute: Py | undefined): Py {
  if (attribute === undefined || attribute === null) return item;
  if (typeof attribute !== "string") return follow(item, [attribute]);
  return follow(
    item,
    attribute.split(".").map((part) => (/^\d{1,18}$/.test(part) ? BigInt(part) : part)),
  );
}

export function slice(target: Py, [from = null, to = null, by = null]: readonly Py[]): Py {
  if (target instanceof Failure) return target;
  if (typeof target !== "string" && !Array.isArray(target)) throw wrongType(target, "a list or text to slice");
  const items = itemsOf(target);
  const step = by === null ? 1 : asCount(by);
  if (step === 0) throw failed("the step of a slice is 0");
  const [lowest, highest] = step > 0 ? [0, items.length] : [-1, items.length - 1];
  const place = (bound: Py, absent: number): number => {
    if (bound === null) return absent;
    const index = asCount(bound);
    return index < 0 ? Math.max(index + items.length, lowest) : Math.min(index, highest);
  };

  const chosen: Py[] = [];
  const end = place(to, step > 0 ? highest : lowest);
  for (let index = place(from, step > 0 ? lowest : highest); step > 0 ? index < end : index > end; index += step) {
    chosen.push(items[index] ?? null);
  }
  return typeof target === "string" ? chosen.join("") : chosen;
}

import type { Value } from "../../inventory/types.ts";
import { isList, isMap } from "../kinds.ts";

/** The same for values that k3s takes alike: it makes text of each, and takes one item for a list of one. */
export function meaningOf(value: Value, keepsOrder = false): string {
  if (isMap(value)) {
    const entries = Object.entries(value).map(
      ([key, inner]) => `${JSON.stringify(key)}:${meaningOf(inner, keepsOrder)}`,
    );
    return `{${entries.sort().join()}}`;
  }
  if (!isList(value)) return JSON.stringify(String(value));
  const items = value.map((item) => meaningOf(item, keepsOrder));
  return items.length === 1 ? items.join() : `[${(keepsOrder ? items : items.sort()).join()}]`;
}

import type { Value } from "../../inventory/types.ts";
import { isList, toBoolean } from "../kinds.ts";

/** The values that some release of the tool gave a variable, or a test for them. An empty list means "off". */
export type Usual = readonly (string | number | boolean)[] | ((value: Value) => boolean);

export function isUsual(value: Value, usual: Usual): boolean {
  if (typeof value === "object" ? Object.keys(value ?? {}).length === 0 : value === "") return true;
  if (typeof usual === "function") return usual(value);
  if (usual.length === 0) return toBoolean(value) === false;

  const written = isList(value) ? value.join() : String(value);
  return usual.some((each) => (typeof each === "boolean" ? toBoolean(value) === each : String(each) === written));
}

/** Names that share their usual values. */
export function alike(usual: Usual, names: string): Record<string, Usual> {
  return Object.fromEntries(words(names).map((name) => [name, usual]));
}

export function words(text: string): string[] {
  return text.trim().split(/\s+/);
}

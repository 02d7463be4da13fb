import type { Value, Variables } from "../../inventory/types.ts";
import type { Strings } from "../cluster.ts";
import { isList, isMap } from "../kinds.ts";
import { namesIn, type Section, settings } from "../settings/index.ts";
import type { Getter } from "./inherited.ts";

/** Each row of the section that has a value, with where the row says that it goes. */
function placedValues(read: Getter, section: Section, host?: string): [string, Value][] {
  const placed: [string, Value][] = [];
  for (const name of namesIn(section)) {
    const { sets } = settings[name];
    const value = sets === undefined ? undefined : (read.get(name, host) as Value | undefined);
    if (sets !== undefined && !isEmpty(value)) placed.push([sets, value]);
  }
  return placed;
}

/** The section as flags or environment variables. */
export function foldStrings(read: Getter, section: Section, host?: string): Strings {
  const placed = placedValues(read, section, host);
  return toStrings(Object.fromEntries(placed.map(([place, value]) => [place.replace(/^--/, ""), value])));
}

/** The section as the nested fields of a configuration. */
export function foldFields(read: Getter, section: Section, host?: string): Variables {
  const nested = placedValues(read, section, host).map(([place, value]) =>
    place.split(".").reduceRight<Value>((inner, key) => ({ [key]: inner }), value),
  );
  return merge(...nested.filter(isMap));
}

/** Leaves out what is unset or empty. */
export function present(fields: Readonly<Record<string, Value | undefined>>): Variables {
  const kept: Record<string, Value> = {};
  for (const [key, value] of Object.entries(fields)) {
    if (!isEmpty(value)) kept[key] = value;
  }
  return kept;
}

export function toStrings(fields: Readonly<Record<string, Value | undefined>>): Strings {
  const entries = Object.entries(present(fields));
  return Object.fromEntries(entries.map(([key, value]) => [key, isList(value) ? value.join(",") : String(value)]));
}

/** Later layers win, key by key at every depth. */
export function merge(...layers: readonly (Variables | undefined)[]): Variables {
  const merged = new Map<string, Value>();
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer ?? {}))) {
    const earlier = merged.get(key);
    merged.set(key, isMap(earlier) && isMap(value) ? merge(earlier, value) : value);
  }
  return Object.fromEntries(merged);
}

function isEmpty(value: Value | undefined): value is undefined {
  return value === undefined || (typeof value === "object" && value !== null && Object.keys(value).length === 0);
}

type GatesSetting = `kube${"_apiserver" | "_controller" | "_scheduler" | "_proxy" | "let"}_feature_gates`;

/** A component's own gates replace the common ones, as in Kubespray. */
export function gatesOf(read: Getter, own: GatesSetting, host?: string): Variables {
  const common = read.get("kube_feature_gates") ?? {};
  const gates = read.get(own, host);
  return gates && Object.keys(gates).length > 0 ? gates : common;
}

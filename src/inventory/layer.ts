import type { Origin } from "../errors.ts";
import { type Data, Dict, keyText } from "./data.ts";

/** One setting of one variable. */
export interface Definition extends Origin {
  readonly value: Data;
  /** It comes from a wholly vaulted file. */
  readonly secret?: boolean;
}

/** The variables set in one place, such as a host line or a `group_vars` file. */
export type Layer = ReadonlyMap<string, Definition>;

export const noVariables: Layer = new Map();

/** A parsed YAML or JSON file. */
export interface Document {
  readonly data: Data;
  readonly file: string;
  readonly secret?: boolean;
}

export function layerOf(variables: Dict, { file, secret }: Omit<Document, "data">): Layer {
  const layer = new Map<string, Definition>();
  variables.forEach((value, key) => {
    layer.set(keyText(key), { value, file, line: variables.lines.get(key), secret });
  });
  return layer;
}

/** Later layers win. With `hash_behaviour = merge`, mappings are merged rather than replaced. */
export function flatten(layers: readonly Layer[], mergeHashes: boolean): Layer {
  // Most often there is just one that counts, and it needs no copy.
  if (layers.length <= 1) return layers[0] ?? noVariables;
  const first = layers.find((layer) => layer.size > 0) ?? noVariables;
  if (layers.every((layer) => layer === first || layer.size === 0)) return first;

  const flat = new Map<string, Definition>();
  for (const layer of layers) {
    for (const [name, definition] of layer) {
      flat.set(name, mergeHashes ? mergeDefinitions(flat.get(name), definition) : definition);
    }
  }
  return flat;
}

function mergeDefinitions(lower: Definition | undefined, upper: Definition): Definition {
  if (!(lower?.value instanceof Dict && upper.value instanceof Dict)) return upper;
  return { ...upper, value: mergeData(lower.value, upper.value), secret: lower.secret || upper.secret };
}

function mergeData(lower: Data | undefined, upper: Data): Data {
  if (!(lower instanceof Dict && upper instanceof Dict)) return upper;
  const merged = new Dict(lower);
  for (const [key, value] of upper) merged.put(key, mergeData(lower.get(key), value), upper.lines.get(key));
  return merged;
}

import { KubekeelError } from "../../errors.ts";
import { parseYaml } from "../../inventory/documents.ts";
import type { Variables } from "../../inventory/types.ts";
import { isMap, Mismatch } from "../kinds.ts";

/** One of k3s's files, which it reads as YAML 1.1. */
export function yamlMapIn(text: string): Variables {
  try {
    const parsed = parseYaml(text, "") ?? {};
    if (isMap(parsed)) return parsed;
  } catch (error) {
    if (!(error instanceof KubekeelError)) throw error;
  }
  throw new Mismatch({}, "one map in YAML");
}

import { parse, TomlError } from "smol-toml";
import { type Data, Dict, keyText, type Scalar, Timestamp } from "../data.ts";
import { syntaxError } from "../failures.ts";
import { mapping, names } from "./script.ts";
import type { Source } from "./source.ts";
import { readYamlInventory } from "./yaml-inventory.ts";

/** A TOML inventory is a YAML one whose `children` are lists of names. */
export function readToml(text: string, source: Source): void {
  const groups = mapping(parseToml(text, source.file), "the file", source);
  for (const [name, body] of groups) {
    if (!(body instanceof Dict) || !body.has("children")) continue;
    const children = names(body.get("children") ?? [], `${keyText(name)}.children`, source);
    body.set("children", new Dict(children.map((child) => [child, null])));
  }
  readYamlInventory(groups, { data: groups, file: source.file }, source);
}

function parseToml(text: string, file: string): Data {
  try {
    return toData(parse(text, { integersAsBigInt: true }));
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message quotes the file, which may hold secrets.
    const [summary = ""] = error.message.split("\n");
    throw syntaxError({ file, line: error.line }, summary.replace(/^Invalid TOML document: /, ""), "correct the TOML");
  }
}

function toData(value: unknown): Data {
  if (value instanceof Date) return new Timestamp(value.toISOString().replace(".000", "").replace("Z", "+00:00"));
  if (Array.isArray(value)) return value.map(toData);
  if (typeof value !== "object" || value === null) return value as Scalar;
  return new Dict(Object.entries(value).map(([key, item]) => [key, toData(item)]));
}

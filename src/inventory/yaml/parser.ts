import { parse } from "yaml";
import { type Data, fromValue } from "../data.ts";
import { syntaxError } from "../failures.ts";

export function readYaml(text: string, file: string, _onDuplicate?: (key: string, line: number) => void): Data {
  try {
    return fromValue(parse(text, { version: "1.1", uniqueKeys: false, logLevel: "error" }) ?? null);
  } catch {
    throw syntaxError({ file }, "the file is not valid YAML", "correct it");
  }
}

import type { Problem } from "../errors.ts";
import { type Data, toValue } from "./data.ts";
import { syntaxError } from "./failures.ts";
import { parseJson } from "./json.ts";
import type { Document } from "./layer.ts";
import { decode, readText, shownPath } from "./text.ts";
import type { Value } from "./types.ts";
import { isVaulted, type Vault } from "./vault.ts";
import { readYaml } from "./yaml/parser.ts";

/** YAML as PyYAML reads it. `file` names the text in errors. */
export function parseYaml(text: string, file: string): Value {
  return toValue(readYaml(text, file));
}

/** Reads the user's files, through the vault where they are encrypted. */
export class Documents {
  readonly #cwd: string;
  readonly #vault: Vault;
  readonly #duplicateKeys: string;
  readonly #warnings: Problem[];

  constructor(cwd: string, vault: Vault, duplicateKeys: string, warnings: Problem[]) {
    this.#cwd = cwd;
    this.#vault = vault;
    this.#duplicateKeys = duplicateKeys;
    this.#warnings = warnings;
  }

  text(path: string): { text: string; file: string; secret: boolean } {
    const file = shownPath(path, this.#cwd);
    const text = readText(path, file);
    if (!isVaulted(text)) return { text, file, secret: false };
    return { text: decode(this.#vault.decrypt(text, { file }), file), file, secret: true };
  }

  read(path: string): Document {
    const { text, file, secret } = this.text(path);
    return { data: this.parse(text, file), file, secret };
  }

  /** Ansible tries JSON first, whatever the file is called. */
  parse(text: string, file: string): Data {
    const json = parseJson(text, file);
    if (json !== undefined) return json;
    return readYaml(text, file, (key, line) => {
      const at = { file, line };
      const cause = `the key ${key} is repeated, and only its last value counts`;
      const fix = "remove all but one";
      if (this.#duplicateKeys === "error") throw syntaxError(at, cause, fix);
      if (this.#duplicateKeys === "warn") this.#warnings.push({ code: "inventory-syntax", at, cause, fix });
    });
  }
}

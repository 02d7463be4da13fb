import { KubekeelError } from "../errors.ts";
import { unquote } from "./config.ts";
import { fromValue } from "./data.ts";
import { decodeEscapes } from "./escapes.ts";
import { type Definition, flatten, type Layer } from "./layer.ts";
import type { Reader } from "./sources.ts";
import { expandPath } from "./text.ts";
import type { Variables } from "./types.ts";
import { variablesIn } from "./vars-files.ts";

const file = "-e";

export function readExtraVars(options: readonly (string | Variables)[], reader: Reader): Layer {
  const layers = options.map((option) => readOption(option, reader));
  return flatten(layers, reader.config.mergeHashes);
}

function readOption(option: string | Variables, { documents, around }: Reader): Layer {
  if (typeof option !== "string") return variablesIn({ data: fromValue(option), file });
  if (option.startsWith("@")) return variablesIn(documents.read(expandPath(option.slice(1), around)));
  if (/^[/.]/.test(option)) throw usage("a file needs an `@` before its name", "write -e @FILE");
  if (!/^[[{]/.test(option)) return parsePairs(option);
  const layer = variablesIn({ data: documents.parse(option, file), file });
  return new Map([...layer].map(([name, { value }]) => [name, { value, file }]));
}

function usage(cause: string, fix: string): KubekeelError {
  return new KubekeelError({ code: "usage", at: { file }, cause, fix });
}

/** `key=value` pairs. Every value is text. */
function parsePairs(text: string): Layer {
  const layer = new Map<string, Definition>();
  for (const written of splitArguments(text)) {
    const word = written.replace(
      /\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[\\'"abfnrtv])/g,
      (sequence) => decodeEscapes(sequence) ?? sequence,
    );
    const equals = word.search(/(?<=[^\\])=/);
    // Ansible drops such a word in silence, and with it the rest of a value that has spaces.
    if (equals === -1)
      throw usage("a word is not key=value", "quote a value that has spaces, or write -e @FILE for a file");
    layer.set(word.slice(0, equals).trim(), { value: unquote(word.slice(equals + 1).trim()), file });
  }
  return layer;
}

/** Splits at spaces outside quotes and Jinja's brackets, and keeps the quotes. */
export function splitArguments(text: string): string[] {
  const words = [""];
  let quote = "";
  let depth = 0;
  for (const [token] of text.matchAll(/\\["']|\{[{%#]|[}%#]\}|./gs)) {
    if (token === quote) quote = "";
    else if (!quote && (token === '"' || token === "'")) quote = token;
    else if (/^\{./.test(token)) depth++;
    else if (/^.\}/.test(token)) depth = Math.max(0, depth - 1);

    if (!quote && depth === 0 && (token === " " || token === "\n")) words.push("");
    else words[words.length - 1] += token;
  }
  if (quote || depth > 0) throw usage("a quote or a template is not closed", "close it, or give the variables as JSON");
  return words.filter((word) => word !== "" && word !== "\\");
}

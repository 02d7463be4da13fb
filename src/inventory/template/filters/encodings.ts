import { KubekeelError } from "../../../errors.ts";
import { type Data, Dict, floatText, isList, keyText, Timestamp, Unsafe, Vaulted } from "../../data.ts";
import { parseJson } from "../../json.ts";
import { readYaml } from "../../yaml/parser.ts";
import { spend, spendOnText } from "../budget.ts";
import { type Builtin, type Builtins, plain, takes } from "../builtin.ts";
import { failed } from "../failure.ts";
import { pad } from "../format.ts";
import { onDemand } from "../on-demand.ts";
import {
  asCount,
  asText,
  compare,
  entriesOf,
  isMapping,
  isScalar,
  isTrue,
  itemsOf,
  type Py,
  toText,
  wrongType,
} from "../values.ts";
import { dumpYaml } from "./dump-yaml.ts";

const loadCrypto = onDemand("node:crypto");

interface JsonStyle {
  readonly indent: string | undefined;
  readonly sortKeys: boolean;
  readonly asciiOnly: boolean;
  readonly comma: string;
  readonly colon: string;
}

function toJson(value: Py, style: JsonStyle, margin = "\n"): string {
  spend();
  if (value instanceof Timestamp) return toJson(value.iso, style);
  if (typeof value === "string") {
    const json = JSON.stringify(toText(value));
    return style.asciiOnly ? json.replace(/[\x7f-\uffff]/g, unicodeEscape) : json;
  }
  if (typeof value === "number" && Number.isFinite(value)) return floatText(value);
  if (isScalar(value)) return String(value);
  if (!Array.isArray(value) && !isMapping(value)) throw wrongType(value, "a value that JSON has");

  const inner = margin + (style.indent ?? "");
  const entries = isMapping(value) ? entriesOf(value) : [];
  if (style.sortKeys) entries.sort(([a], [b]) => compare(a, b));
  const parts = Array.isArray(value)
    ? value.map((item) => toJson(item, style, inner))
    : entries.map(([key, item]) => toJson(keyText(key), style) + style.colon + toJson(item, style, inner));
  spendOnText(parts.length * (inner.length + style.comma.length + style.colon.length));
  const isOneLine = style.indent === undefined || parts.length === 0;
  const body = isOneLine ? parts.join(style.comma) : inner + parts.join(style.comma + inner) + margin;
  return Array.isArray(value) ? `[${body}]` : `{${body}}`;
}

function unicodeEscape(character: string): string {
  spend();
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

function jsonFilter(defaultIndent: Py, sortsByDefault: boolean): Builtin {
  return takes(
    "indent sort_keys ensure_ascii separators",
    (value, width = defaultIndent, sortKeys = sortsByDefault, asciiOnly = true, separators) => {
      const indent = width === null ? undefined : pad("", asCount(width), "<", " ");
      const [comma, colon] = separators ? itemsOf(separators) : [indent === undefined ? ", " : ",", ": "];
      return toJson(value, {
        indent,
        sortKeys: isTrue(sortKeys),
        asciiOnly: isTrue(asciiOnly),
        comma: asText(comma),
        colon: asText(colon),
      });
    },
  );
}

function yamlFilter(defaultIndent: bigint, defaultFlow: Py): Builtin {
  return takes(
    "indent default_flow_style sort_keys width",
    (value, indent = defaultIndent, flow = defaultFlow, sortKeys = true, width = 80n) =>
      dumpYaml(value, {
        indent: asCount(indent),
        flow: flow === null ? undefined : isTrue(flow),
        sortKeys: isTrue(sortKeys),
        width: asCount(width),
      }),
  );
}

/** Parsed text is never a template. */
function fromData(data: Data): Py {
  spend();
  if (data instanceof Dict) return new Map([...data].map(([key, item]) => [key, fromData(item)]));
  if (data instanceof Unsafe || data instanceof Vaulted) throw failed("the text holds !vault or !unsafe");
  return isList(data) ? data.map(fromData) : data;
}

function parsed(text: string, format: string, parse: (text: string, file: string) => Data | undefined): Py {
  spend(text.length / 4);
  try {
    const data = parse(text, format);
    if (data !== undefined) return fromData(data);
  } catch (error) {
    if (!(error instanceof KubekeelError)) throw error;
  }
  throw failed(`the text is not valid ${format}`);
}

function encodingOf(name: Py = "utf-8"): BufferEncoding {
  const encoding = asText(name).toLowerCase().replaceAll("-", "");
  if (encoding === "utf8" || encoding === "utf16le" || encoding === "latin1" || encoding === "ascii") return encoding;
  throw failed("the encoding is unknown");
}

function digest(algorithm: string, bytes: Buffer): Buffer {
  const crypto = loadCrypto();
  const name = algorithm.toLowerCase().replace("_", "-");
  if (!crypto.getHashes().includes(name)) throw failed("the kind of hash is unknown");
  return crypto.createHash(name).update(bytes).digest();
}

function hash(value: Py, algorithm: Py = "sha1"): string {
  return digest(asText(algorithm), Buffer.from(toText(value))).toString("hex");
}

/** A version 5 UUID, by default in Ansible's own namespace. */
function toUuid(value: Py, namespace: Py = "361E6D51-FAEC-444A-9079-341386DA8E2E"): string {
  const prefix = Buffer.from(asText(namespace).replaceAll("-", ""), "hex");
  if (prefix.length !== 16) throw failed("the namespace is not a UUID");
  const bytes = digest("sha1", Buffer.concat([prefix, Buffer.from(toText(value))]));
  bytes[6] = (bytes.readUInt8(6) & 0x0f) | 0x50;
  bytes[8] = (bytes.readUInt8(8) & 0x3f) | 0x80;
  return bytes.toString("hex", 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export const encodingFilters: Builtins = {
  to_json: jsonFilter(null, false),
  to_nice_json: jsonFilter(4n, true),
  tojson: (value, call) => asText(jsonFilter(null, true)(value, call)).replace(/[<>&']/g, unicodeEscape),
  from_json: plain((text) => parsed(asText(text), "JSON", parseJson)),
  to_yaml: yamlFilter(2n, null),
  to_nice_yaml: yamlFilter(4n, false),
  from_yaml: plain((text) => (typeof text === "string" ? parsed(text, "YAML", readYaml) : text)),
  b64encode: takes("encoding", (value, encoding) =>
    Buffer.from(toText(value), encodingOf(encoding)).toString("base64"),
  ),
  b64decode: takes("encoding", (value, encoding) => {
    const text = toText(value).replace(/[^A-Za-z\d+/=]/g, "");
    if (text.length % 4 !== 0) throw failed("the text is not valid base64");
    return Buffer.from(text, "base64").toString(encodingOf(encoding));
  }),
  hash: takes("hashtype", hash),
  md5: plain((value) => hash(value, "md5")),
  sha1: plain(hash),
  checksum: plain(hash),
  to_uuid: takes("namespace", toUuid),
};

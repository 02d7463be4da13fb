import { posix } from "node:path";
import { spendOnText } from "../budget.ts";
import { type Builtin, type Builtins, bind, plain, required, takes } from "../builtin.ts";
import { failed } from "../failure.ts";
import { pad, percentFormat } from "../format.ts";
import { capitalize, center, join, replace, split, splitLines, strip } from "../methods.ts";
import { expand, findMatches, groupOf, type RegexOptions } from "../regex.ts";
import { asCount, asText, entriesOf, isMapping, isTrue, itemsOf, type Py, toText } from "../values.ts";

const all = Number.POSITIVE_INFINITY;

/** Jinja's own filters take any value as text. */
function onText(change: (text: string) => Py): Builtin {
  return plain((value) => change(toText(value)));
}

function flags(ignoreCase: Py | undefined, multiline: Py | undefined): RegexOptions {
  return { ignoreCase: isTrue(ignoreCase), multiline: isTrue(multiline) };
}

const regexReplace = takes(
  "pattern replacement ignorecase multiline count mandatory_count",
  (value, pattern = "", replacement = "", ignoreCase, multiline, most = 0n, exactly = 0n) => {
    const text = toText(value);
    const matches = findMatches(asText(pattern), text, flags(ignoreCase, multiline), asCount(most) || all);
    if (isTrue(exactly) && matches.length !== asCount(exactly))
      throw failed("`regex_replace` did not match `mandatory_count` times");
    let result = "";
    let position = 0;
    for (const match of matches) {
      result += text.slice(position, match.index) + expand(asText(replacement), match);
      position = match.index + match[0].length;
    }
    return result + text.slice(position);
  },
);

const regexSearch: Builtin = (value, { positional: [pattern, ...groups], keywords }) => {
  const options = flags(keywords.get("ignorecase"), keywords.get("multiline"));
  const names = groups.map((group) => /^\\(?:g<(\S+)>|(\d+))/.exec(asText(group)));
  const [match] = findMatches(asText(pattern), toText(value), options, 1);
  if (!match) return null;
  return names.length === 0 ? match[0] : names.map((name) => groupOf(match, name?.[1] ?? name?.[2] ?? ""));
};

const regexFindAll = takes("regex multiline ignorecase", (value, pattern, multiline, ignoreCase) =>
  findMatches(asText(pattern), toText(value), flags(ignoreCase, multiline), all).map(([whole, ...groups]) => {
    if (groups.length === 0) return whole;
    return groups.length === 1 ? (groups[0] ?? "") : groups.map((group) => group ?? "");
  }),
);

function indent(value: Py, width: Py = 4n, first: Py = false, blank: Py = false): Py {
  const margin = typeof width === "string" ? width : pad("", asCount(width), "<", " ");
  const lines = splitLines(`${asText(value)}\n`);
  spendOnText(lines.length * margin.length);
  const isIndented = (line: string, index: number): boolean =>
    index === 0 ? isTrue(first) : line !== "" || isTrue(blank);
  return lines.map((line, index) => (isIndented(line, index) ? margin + line : line)).join("\n");
}

function truncate(value: Py, length: Py = 255n, withinWords: Py = false, end: Py = "...", leeway: Py = 5n): Py {
  const characters = itemsOf(asText(value));
  const room = asCount(length) - asText(end).length;
  if (room < 0) throw failed("the length of `truncate` is shorter than its end");
  if (characters.length <= asCount(length) + asCount(leeway ?? 5n)) return value;
  const kept = characters.slice(0, room).join("");
  return (isTrue(withinWords) || !kept.includes(" ") ? kept : kept.slice(0, kept.lastIndexOf(" "))) + asText(end);
}

function shellQuote(value: Py): string {
  const text = value === null ? "" : toText(value);
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
}

function urlEncode(value: Py): string {
  const encode = (part: Py): string => [...Buffer.from(toText(part))].map(encodeByte).join("");
  if (!isMapping(value) && !Array.isArray(value)) return encode(value).replaceAll("%2F", "/");
  const pairs = isMapping(value) ? entriesOf(value) : value.map(itemsOf);
  if (pairs.some((pair) => pair.length !== 2)) throw failed("expected pairs of a key and a value");
  return pairs.map((pair) => pair.map(encode).join("=").replaceAll("%20", "+")).join("&");
}

function encodeByte(byte: number): string {
  spendOnText(8);
  const character = String.fromCharCode(byte);
  return /[\w.~-]/.test(character) ? character : `%${byte.toString(16).toUpperCase().padStart(2, "0")}`;
}

function urlSplit(value: Py, part: Py = ""): Py {
  const [, scheme = "", netloc = "", path = "", query = "", fragment = ""] =
    /^(?:([a-z][a-z\d+.-]*):)?(?:\/\/([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/is.exec(asText(value)) ?? [];
  const [, username = null, password = null, bracketed, bare, port] =
    /^(?:([^:]*)(?::(.*))?@)?(?:\[(.*)\]|([^:]*))(?::(\d{0,5}))?$/s.exec(netloc) ?? [];
  const hostname = (bracketed ?? bare)?.toLowerCase() || null;
  const fields = {
    fragment,
    hostname,
    netloc,
    password,
    path,
    port: port ? BigInt(port) : null,
    query,
    scheme: scheme.toLowerCase(),
    username,
  };
  const parts = new Map<string, Py>(Object.entries(fields));
  if (part !== "" && !parts.has(asText(part))) throw failed("a URL has no such part");
  return part === "" ? parts : (parts.get(asText(part)) ?? null);
}

function dirname(path: string): string {
  const head = path.slice(0, path.lastIndexOf("/") + 1);
  return strip(head, "/", "right") || head;
}

function splitExtension(path: string): Py {
  const name = strip(path.slice(path.lastIndexOf("/") + 1), ".", "left");
  const extension = name.includes(".") ? name.slice(name.lastIndexOf(".")) : "";
  return [path.slice(0, path.length - extension.length), extension];
}

function joinPath(parts: Py): string {
  const [first, ...others] = (Array.isArray(parts) ? itemsOf(parts) : [parts]).map(asText);
  return others.reduce(
    (path, part) => (part.startsWith("/") || path === "" ? part : join([path, part], path.endsWith("/") ? "" : "/")),
    asText(first),
  );
}

export const textFilters: Builtins = {
  lower: onText((text) => text.toLowerCase()),
  upper: onText((text) => text.toUpperCase()),
  capitalize: onText(capitalize),
  title: onText((text) => text.replace(/[^-\s({[<]+/g, capitalize)),
  wordcount: onText((text) => BigInt(text.match(/[\p{L}\p{N}_]+/gu)?.length ?? 0)),
  safe: plain(toText),
  trim: takes("chars", (value, characters) => strip(toText(value), characters, "both")),
  center: takes("width", (value, width = 80n) => center(toText(value), asCount(width), " ")),
  indent: takes("width first blank", indent),
  truncate: takes("length killwords end leeway", truncate),
  replace: takes("old new count", (value, old, replacement, most) =>
    replace(toText(value), toText(required(old)), toText(required(replacement)), most ?? -1n),
  ),
  split: takes("sep maxsplit", (value, separator, most) => split(asText(value), separator, most)),
  format: (value, { positional, keywords }) =>
    percentFormat(toText(value), keywords.size > 0 ? [new Map(keywords)] : positional),
  quote: plain(shellQuote),
  urlencode: plain(urlEncode),
  urlsplit: takes("query", urlSplit),
  regex_replace: regexReplace,
  regex_search: regexSearch,
  regex_findall: regexFindAll,
  regex_escape: onText((text) => text.replace(/[()[\]{}?*+\-|^$\\.&~# \t-\r]/g, "\\$&")),
  basename: plain((path) => asText(path).slice(asText(path).lastIndexOf("/") + 1)),
  dirname: plain((path) => dirname(asText(path))),
  splitext: plain((path) => splitExtension(asText(path))),
  normpath: plain((path) => posix.normalize(asText(path)).replace(/(?<=.)\/$/, "")),
  path_join: plain(joinPath),
  expanduser: (path, call) => {
    bind("", call);
    return asText(path).replace(/^~(?=\/|$)/, (tilde) => call.environment.env.HOME ?? tilde);
  },
};

import { type Context, createContext, Script } from "node:vm";
import { spend, spendOnText } from "./budget.ts";
import { failed, unsupported } from "./failure.ts";

export interface RegexOptions {
  readonly ignoreCase: boolean;
  readonly multiline: boolean;
  readonly anchor?: "start" | "whole";
}

const word = String.raw`\p{L}\p{N}_`;
const end = String.raw`(?![\s\S])`;
const pieces = /\\[\s\S]|\[\^?\]?(?:\\[\s\S]|[^\]\\])*\]|\(\?P<|\(\?P=\w+\)|\(\?#[^)]*\)|\{\d*,\d*\}|\{\d+\}|[\s\S]/g;

/** Python's dialect of regular expressions, as JavaScript's. */
function compile(pattern: string, options: RegexOptions): RegExp {
  const [inline = "", letters = ""] = /^\(\?([aimsux]+)\)/.exec(pattern) ?? [];
  if (letters.includes("x")) throw unsupported("a verbose regular expression");
  const multiline = options.multiline || letters.includes("m");
  const plain: Record<string, string> = {
    "^": multiline ? String.raw`(?<![^\n])` : "^",
    $: multiline ? String.raw`(?![^\n])` : String.raw`(?=\n?${end})`,
    ".": letters.includes("s") ? String.raw`[\s\S]` : String.raw`[^\n]`,
    "\\A": "^",
    "\\Z": end,
    "\\w": `[${word}]`,
    "\\W": `[^${word}]`,
    "(?P<": "(?<",
    "{": "\\{",
    "}": "\\}",
    "]": "\\]",
  };
  const body = pattern.slice(inline.length).replace(pieces, (piece) => plain[piece] ?? translate(piece));
  const source = `${options.anchor ? "^" : ""}(?:${body})${options.anchor === "whole" ? end : ""}`;
  try {
    // On its own first, so that a stray `)` cannot pair with the group around it.
    new RegExp(body, "u");
    return new RegExp(source, options.ignoreCase || letters.includes("i") ? "giu" : "gu");
  } catch {
    throw failed("the regular expression is not valid, or uses syntax that only Python has");
  }
}

function translate(piece: string): string {
  if (piece.startsWith("(?#")) return "";
  if (piece.startsWith("(?P=")) return `\\k<${piece.slice(4, -1)}>`;
  if (piece.startsWith("{,")) return `{0${piece.slice(1)}`;
  if (piece.startsWith("\\")) return translateEscape(piece);
  if (!piece.startsWith("[")) return piece;
  return piece
    .replace(/^(\[\^?)\]/, "$1\\]")
    .replace(/\\[\s\S]/g, (sequence) => (sequence === "\\w" ? word : translateEscape(sequence)));
}

/** Python lets any punctuation be escaped; JavaScript's Unicode mode does not. */
function translateEscape(sequence: string): string {
  return /[\da-z]/i.test(sequence) ? sequence : `\\u{${sequence.charCodeAt(1).toString(16)}}`;
}

/** The first `most` matches. */
export function findMatches(pattern: string, text: string, options: RegexOptions, most: number): RegExpExecArray[] {
  spend(pattern.length / 4);
  const regex = compile(pattern, options);
  const search = (): RegExpExecArray[] => {
    const matches: RegExpExecArray[] = [];
    for (const match of text.matchAll(regex)) {
      spend(match.length + 2);
      if (matches.push(match) >= most) break;
    }
    return matches;
  };

  // Backtracking is at worst exponential in these, and only then worth the price of a watchdog.
  const repeats = pattern.match(/[*+{]/g)?.length ?? 0;
  const choices = pattern.match(/[?|]/g)?.length ?? 0;
  const worstCase = (text.length + 1) ** (repeats + 1) * 2 ** choices * pattern.length;
  if (/\)[*+{]/.test(pattern) || worstCase > 1e6) return watched(search);
  spend(worstCase / 10_000);
  return search();
}

let watchdog: { readonly script: Script; readonly context: Context } | undefined;

/** Charges for processor time, not for the clock's, so that a busy machine fails no template. */
function watched<T>(search: () => T): T {
  watchdog ??= { script: new Script("search()"), context: createContext() };
  watchdog.context.search = search;
  for (;;) {
    const before = process.cpuUsage();
    try {
      return watchdog.script.runInContext(watchdog.context, { timeout: 400 });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    } finally {
      spend(20 + 3 * Math.max(process.cpuUsage(before).user - 1000, 0));
    }
  }
}

/** A group by number or name; null if it took no part in the match. */
export function groupOf(match: RegExpExecArray, name: string): string | null {
  const isNumber = /^\d+$/.test(name);
  const exists = isNumber ? Number(name) < match.length : name in (match.groups ?? {});
  if (!exists) throw failed("the regular expression lacks a group that is referred to");
  return (isNumber ? match[Number(name)] : match.groups?.[name]) ?? null;
}

const replacementEscapes: Readonly<Record<string, string>> = {
  n: "\n",
  t: "\t",
  r: "\r",
  f: "\f",
  v: "\v",
  a: "\x07",
  b: "\b",
  0: "\0",
  "\\": "\\",
};

/** Fills in the `\1` and `\g<name>` of a replacement. */
export function expand(replacement: string, match: RegExpExecArray): string {
  spendOnText(replacement.length);
  return replacement.replace(/\\(?:g<(\w+)>|([1-9]\d?)|(.?))/gs, (whole, name, number, other: string | undefined) => {
    if (other === undefined) {
      const group = groupOf(match, name ?? number) ?? "";
      spendOnText(group.length);
      return group;
    }
    const known = replacementEscapes[other];
    if (known === undefined && /^[a-z]?$/i.test(other)) throw failed("the replacement has an unknown backslash escape");
    return known ?? whole;
  });
}

import type { Cursor } from "./cursor.ts";

const blockWord = /[^ \t\n]*?(?=:?(?:[ \t\n]|$))/y;
const flowWord = /[^ \t\n]*?(?=:\?|:?(?:[ \t\n,[\]{}]|$))/y;
const singleQuotedRun = /[^' \t\n]*/y;
const doubleQuotedRun = /[^"\\ \t\n]*/y;
const blanks = /[ \t]*/y;
const blockHeader = /[+-][1-9]?|[1-9][+-]?/y;
const hexEscape = /x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}/y;
const escapes: Readonly<Record<string, string>> = {
  "0": "\0",
  a: "\x07",
  b: "\b",
  t: "\t",
  "\t": "\t",
  n: "\n",
  v: "\v",
  f: "\f",
  r: "\r",
  e: "\x1b",
  " ": " ",
  '"': '"',
  "/": "/",
  "\\": "\\",
  N: "\x85",
  _: "\xa0",
  L: "\u2028",
  P: "\u2029",
};

/** Moves past white space, and folds it: one line end is a space, and each further one a line end. */
function scanGap(cursor: Cursor, indent: number): string {
  const within = cursor.take(blanks);
  let lineEnds = 0;
  for (; cursor.takeLineEnd(); lineEnds++) {
    const tab = cursor.take(blanks).indexOf("\t");
    if (tab !== -1 && tab < indent) throw cursor.tabError();
  }
  if (lineEnds === 0) return within;
  return lineEnds === 1 ? " " : "\n".repeat(lineEnds - 1);
}

/** A scalar without quotes, and the white space after it. Further lines belong to it from `indent` on. */
export function scanPlain(cursor: Cursor, indent: number, inFlow: boolean): string {
  let text = "";
  let gap = "";
  do {
    const word = scanWord(cursor, inFlow);
    if (word === "") break;
    text += gap + word;
    gap = scanGap(cursor, indent);
  } while (gap !== "" && cursor.peek() !== "#" && (inFlow || cursor.column >= indent) && !cursor.atDocumentMarker());
  return text;
}

function scanWord(cursor: Cursor, inFlow: boolean): string {
  const word = cursor.take(inFlow ? flowWord : blockWord);
  if (inFlow && cursor.peek() === ":" && !cursor.isGap(1)) {
    throw cursor.error("a `:` within brackets has no space after it", "add the space, or quote the text");
  }
  return word;
}

export function scanQuoted(cursor: Cursor): string {
  const { line } = cursor;
  const quote = cursor.peek();
  cursor.position++;
  let text = "";
  for (;;) {
    if (cursor.peek() === "" || cursor.atDocumentMarker())
      throw cursor.error(`a ${quote} is not closed`, "close the quote", line);
    text += cursor.take(quote === "'" ? singleQuotedRun : doubleQuotedRun);
    if (cursor.isGap()) {
      text += scanGap(cursor, 0);
    } else if (cursor.peek() === "\\") {
      text += scanEscape(cursor);
    } else if (quote === "'" && cursor.peek(1) === "'") {
      text += "'";
      cursor.position += 2;
    } else {
      cursor.position++;
      return text;
    }
  }
}

function scanEscape(cursor: Cursor): string {
  cursor.position++;
  if (cursor.peek() === "\n") return scanGap(cursor, 0).replace(" ", "");
  const single = escapes[cursor.peek()];
  if (single !== undefined) {
    cursor.position++;
    return single;
  }
  const point = Number.parseInt(cursor.take(hexEscape).slice(1), 16);
  if (point < 0xd800 || (point > 0xdfff && point <= 0x10ffff)) return String.fromCodePoint(point);
  throw cursor.error("a backslash in double quotes starts no known escape", "double it, or use single quotes");
}

/** A `|` or `>` scalar within a collection that is indented by `parentIndent`. */
export function scanBlock(cursor: Cursor, parentIndent: number): string {
  const folded = cursor.peek() === ">";
  cursor.position++;
  const header = cursor.take(blockHeader);
  cursor.take(blanks);
  if (!/^(?:#|$)/.test(cursor.restOfLine())) {
    throw cursor.error("text follows `|` or `>` on the same line", "start it on the next line, or quote the value");
  }
  cursor.takeLineEnd();

  const stated = Number(header.replace(/[+-]/, ""));
  const leading = scanEmptyLines(cursor, stated ? Math.max(parentIndent, 0) + stated : Number.POSITIVE_INFINITY);
  const indent = stated ? Math.max(parentIndent, 0) + stated : Math.max(leading.widest, parentIndent + 1, 1);
  let text = "";
  let lineEnd = "";
  let emptyLines = leading.lineEnds;
  let wasIndented = false;
  while (cursor.column === indent && cursor.peek() !== "") {
    const isIndented = cursor.isGap();
    const joins = folded && lineEnd !== "" && !wasIndented && !isIndented;
    text += (joins ? emptyLines || " " : lineEnd + emptyLines) + cursor.restOfLine();
    wasIndented = isIndented;
    lineEnd = cursor.takeLineEnd() ? "\n" : "";
    emptyLines = scanEmptyLines(cursor, indent).lineEnds;
  }
  if (header.includes("-")) return text;
  return header.includes("+") ? text + lineEnd + emptyLines : text + lineEnd;
}

function scanEmptyLines(cursor: Cursor, indent: number): { lineEnds: string; widest: number } {
  const { line } = cursor;
  let widest = 0;
  do {
    while (cursor.column < indent && cursor.peek() === " ") cursor.position++;
    widest = Math.max(widest, cursor.column);
    if (cursor.column < indent && cursor.peek() === "\t") throw cursor.tabError();
  } while (cursor.takeLineEnd());
  return { lineEnds: "\n".repeat(cursor.line - line), widest };
}

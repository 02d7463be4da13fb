/** What a terminal would obey rather than show: control characters, line separators and changes of direction. */
const unsafe = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** The same, less what `JSON.stringify` escapes by itself. Spelled out, since that is much faster on a large listing. */
const unsafeInJson = /[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** The fields whose line breaks are meant. Their renderers indent each line, so that none can pass for kubekeel's. */
const multiline = new Set(["diff", "details"]);

/** A copy of plain data in which every string is safe to print. Each renderer starts with this. */
export function printable<T>(value: T, keepLines = false): T {
  if (typeof value === "string") return escapeText(value, keepLines) as T;
  if (Array.isArray(value)) return value.map((item) => printable(item, keepLines)) as T;
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([key, item]) => [printable(key), printable(item, multiline.has(key))]);
  return Object.fromEntries(entries);
}

/** JSON that is safe to print too: `JSON.stringify` leaves all but the first 32 control characters as they are. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, null, indent).replace(unsafeInJson, escapeOne);
}

function escapeText(text: string, keepLines: boolean): string {
  return text.replace(unsafe, (found) => {
    if (found === "\t") return "    ";
    if (found === "\n") return keepLines ? found : "\\n";
    return escapeOne(found);
  });
}

function escapeOne(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

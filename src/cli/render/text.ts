import { stripVTControlCharacters } from "node:util";

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

export function duration(milliseconds: number): string {
  if (milliseconds < 9950) return `${(milliseconds / 1000).toFixed(1)} s`;
  const seconds = Math.round(milliseconds / 1000);
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

const dayMs = 86_400_000;

export function relativeDay(time: string, now: Date): string {
  const left = Date.parse(time) - now.getTime();
  const days = Math.floor(Math.abs(left) / dayMs);
  if (left < 0) return days === 0 ? "expired" : `expired ${count(days, "day")} ago`;
  return days === 0 ? "within a day" : `in ${count(days, "day")}`;
}

export function megabytes(bytes: number): string {
  return `${(bytes / 1e6).toFixed(1)} MB`;
}

/** The names in the given order, with four or more consecutive ones as a range in Ansible's notation: `node[1:40]`. */
export function hostList(hosts: Iterable<string>): string {
  const runs: string[][] = [];
  for (const host of new Set(hosts)) {
    const run = runs.at(-1);
    if (run && successor(run.at(-1) ?? "") === host) run.push(host);
    else runs.push([host]);
  }
  return runs.flatMap((run) => (run.length < 4 ? run : asRange(run))).join(", ");
}

const lastNumber = /(?<!\d)\d+(?=\D*$)/;

function successor(host: string): string {
  return host.replace(lastNumber, (digits) => String(BigInt(digits) + 1n).padStart(digits.length, "0"));
}

function asRange(run: readonly string[]): string {
  const end = run.at(-1)?.match(lastNumber)?.[0];
  return run[0]?.replace(lastNumber, (start) => `[${start}:${end}]`) ?? "";
}

/** node2 before node10. */
export const naturalOrder = (a: string, b: string): number => collator().compare(a, b);

let sharedCollator: Intl.Collator | undefined;

function collator(): Intl.Collator {
  sharedCollator ??= new Intl.Collator("en", { numeric: true });
  return sharedCollator;
}

/** In the order in which each key first appears. */
export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, [T, ...T[]]> {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function widthOf(text: string): number {
  return stripVTControlCharacters(text).length;
}

export function widest(texts: Iterable<string>): number {
  let width = 0;
  for (const text of texts) width = Math.max(width, widthOf(text));
  return width;
}

export function pad(text: string, width: number): string {
  return text + " ".repeat(Math.max(0, width - widthOf(text)));
}

/** One long cell would push its whole column out of the window, so past this it only pushes its own row. */
const widestColumn = 48;

export function table(rows: readonly (readonly string[])[]): string[] {
  const widthOfColumn = (column: number): number =>
    widest(rows.map((row) => row[column] ?? "").filter((cell) => widthOf(cell) <= widestColumn));
  const widths = rows[0]?.map((_, column) => widthOfColumn(column)) ?? [];
  const line = (row: readonly string[]): string => row.map((cell, column) => pad(cell, widths[column] ?? 0)).join("  ");
  return rows.map((row) => line(row).trimEnd());
}

export function indent(lines: readonly string[], spaces = 2): string[] {
  return lines.map((line) => " ".repeat(spaces) + line);
}

/** The blocks that have lines, with an empty line between them. */
export function paragraphs(blocks: readonly (readonly string[])[]): string[] {
  return blocks.filter((block) => block.length > 0).flatMap((block, index) => (index === 0 ? block : ["", ...block]));
}

/** Breaks plain text between words. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const line = lines.at(-1);
    if (line !== undefined && line.length + word.length < width) lines[lines.length - 1] = `${line} ${word}`;
    else lines.push(word);
  }
  return lines;
}

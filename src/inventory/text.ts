import { isUtf8 } from "node:buffer";
import { closeSync, openSync, readSync, type Stats, statSync } from "node:fs";
import { resolve } from "node:path";
import { KubekeelError } from "../errors.ts";
import { limits, tooLarge } from "./limits.ts";

/** The part of the operator's machine that reading an inventory depends on. */
export interface Surroundings {
  readonly cwd: string;
  readonly env: Readonly<Record<string, string | undefined>>;
}

/** An absolute path, with `~` and `$NAME` expanded as Ansible does. */
export function expandPath(path: string, { cwd, env }: Surroundings): string {
  const expanded = path
    .replace(/\$(?:(\w+)|\{(\w+)\})/g, (whole, bare, braced) => environmentValue(env, bare ?? braced) ?? whole)
    .replace(/^~(?=\/|$)/, (tilde) => env.HOME ?? tilde);
  return resolve(cwd, expanded);
}

export function environmentValue(env: Surroundings["env"], name: string): string | undefined {
  return Object.hasOwn(env, name) ? env[name] : undefined;
}

/** A path as messages show it: relative where it lies below the working directory. */
export function shownPath(path: string, cwd: string): string {
  if (path[cwd.length] === "/" && path.startsWith(cwd)) return path.slice(cwd.length + 1);
  return path === cwd ? "." : path;
}

export function statIfPresent(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

const reasons: Readonly<Record<string, string>> = {
  ENOENT: "it does not exist",
  EACCES: "permission is denied",
  EISDIR: "it is a directory",
};

export function unreadable(file: string, error: unknown): KubekeelError {
  const code = error instanceof Error && "code" in error ? String(error.code) : "unknown";
  return new KubekeelError({
    code: "inventory-not-found",
    at: { file },
    cause: `cannot be read: ${reasons[code] ?? `error ${code}`}`,
    fix: "check the path and its permissions",
  });
}

const scratch = Buffer.allocUnsafe(65_536);

/** Reads to the end rather than by size, since a pipe, as in `-i <(…)`, has none. */
export function readBytes(path: string, file: string): Buffer {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    const chunks: Buffer[] = [];
    for (let total = 0; total <= limits.fileBytes; ) {
      const count = readSync(descriptor, scratch, 0, scratch.length, null);
      if (count === 0) return chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks);
      chunks.push(Buffer.from(scratch.subarray(0, count)));
      total += count;
    }
  } catch (error) {
    throw unreadable(file, error);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
  throw tooLarge({ file }, "the file has too many bytes", limits.fileBytes);
}

export function readText(path: string, file: string): string {
  return decode(readBytes(path, file), file);
}

/** The text of a file however it was saved: without a byte-order mark, and with LF line ends. */
export function decode(bytes: Buffer, file: string): string {
  const text = bytes.toString();
  if (!/[\0\r\uFEFF\uFFFD]/.test(text)) return text;
  return decodeCharacters(bytes, file)
    .replace(/^\uFEFF/, "")
    .replace(/\r\n?/g, "\n");
}

function decodeCharacters(bytes: Buffer, file: string): string {
  const mark = bytes.toString("hex", 0, 4);
  if (mark === "fffe0000" || mark === "0000feff") throw wrongEncoding(file, undefined, "the file is UTF-32");
  if (mark.startsWith("fffe")) return new TextDecoder("utf-16le").decode(bytes);
  if (mark.startsWith("feff")) return new TextDecoder("utf-16be").decode(bytes);
  if (bytes.includes(0)) throw wrongEncoding(file, undefined, "the file is binary, or UTF-16 with no byte-order mark");
  if (isUtf8(bytes)) return bytes.toString("utf8");

  // Ansible too lets an old editor's accents pass in comments.
  const text = bytes.toString("utf8");
  const damaged = /^(?![ \t\uFEFF]*[#;]).*\uFFFD/m.exec(text);
  if (!damaged) return text;
  const line = lineAt(text, damaged.index);
  throw wrongEncoding(file, line, "this line is not UTF-8; it may be Latin-1 or Windows-1252");
}

function wrongEncoding(file: string, line: number | undefined, cause: string): KubekeelError {
  return new KubekeelError({ code: "inventory-encoding", at: { file, line }, cause, fix: "save the file as UTF-8" });
}

export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at !== -1 && at < offset; at = text.indexOf("\n", at + 1)) line++;
  return line;
}

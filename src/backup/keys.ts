import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { splitHead } from "../artifacts/chunks.ts";
import { KubekeelError, type Origin } from "../errors.ts";
import { isEncrypted } from "./age.ts";

const largestKeyFile = 1 << 20;

interface KeyLine {
  readonly key: string;
  readonly at?: Origin;
}

/** The secret keys in these files, which are as `age-keygen` writes them. No message quotes a line of one. */
export async function readIdentities(files: readonly string[] = [], cwd = "."): Promise<readonly string[]> {
  const lines = await readKeyFiles(files, cwd);
  if (lines.length === 0) return [];
  const { Decrypter } = await import("age-encryption");
  return lines.map(({ key, at }) => {
    if (accepts(() => new Decrypter().addIdentity(key))) return key;
    const cause = key.startsWith("age1") ? "this is a public key" : "this line is no secret key of age's own kind";
    throw badKey(at, cause, "name the file that `age-keygen` wrote; for any other key, decrypt with `age -d` first");
  });
}

/** The public keys that are given, and those in the files. */
export async function readRecipients(
  given: readonly string[] = [],
  files: readonly string[] = [],
  cwd = ".",
): Promise<readonly string[]> {
  const lines: readonly KeyLine[] = [...given.map((key) => ({ key: key.trim() })), ...(await readKeyFiles(files, cwd))];
  if (lines.length === 0) return [];
  const { Encrypter } = await import("age-encryption");
  const keys = lines.map(({ key, at }, index) => {
    if (accepts(() => new Encrypter().addRecipient(key))) return key;
    const what = /^AGE-SECRET-KEY/i.test(key) ? "a secret key" : "no public key of age's own kind, or is mistyped";
    const fix = "give what `age-keygen -y` prints, which begins with age1";
    throw badKey(at, `${at ? "this line" : `recipient ${index + 1}`} is ${what}`, fix);
  });
  return [...new Set(keys)];
}

async function readKeyFiles(files: readonly string[], cwd: string): Promise<readonly KeyLine[]> {
  return (await Promise.all(files.map((file) => readKeyFile(file, cwd)))).flat();
}

async function readKeyFile(file: string, cwd: string): Promise<readonly KeyLine[]> {
  if (/^AGE-SECRET-KEY/i.test(file)) {
    throw badKey(undefined, "a secret key was given in place of a file's name", "put it in a file, and name that");
  }
  const stream = createReadStream(resolve(cwd, file));
  const { head } = await splitHead(stream, largestKeyFile)
    .catch(({ code }: NodeJS.ErrnoException) => {
      const cause = `the file cannot be read (${code})`;
      throw new KubekeelError({ code: "file-unusable", at: { file }, cause, fix: "check its name and its mode" });
    })
    .finally(() => stream.destroy());
  if (isEncrypted(head)) throw badKey({ file }, "the file is itself encrypted", "name `<(age -d FILE)` in its place");
  // PowerShell's `>` writes UTF-16.
  const lines = head
    .toString(head[0] === 0xff && head[1] === 0xfe ? "utf16le" : "utf8")
    .split("\n")
    .map((text, index) => ({ key: text.trim(), at: { file, line: index + 1 } }))
    .filter(({ key }) => key !== "" && !key.startsWith("#"));
  if (lines.length === 0) throw badKey({ file }, "the file holds no key", "make one with `age-keygen`");
  return lines;
}

function accepts(use: () => void): boolean {
  try {
    use();
    return true;
  } catch {
    return false;
  }
}

function badKey(at: Origin | undefined, cause: string, fix: string): KubekeelError {
  return new KubekeelError({ code: "backup-key", at, cause, fix });
}

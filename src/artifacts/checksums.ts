import { createHash } from "node:crypto";
import { KubekeelError } from "../errors.ts";
import { chunksOf } from "./chunks.ts";

const sumLine = /^(?<digest>[0-9a-f]{64})(?:\s+\*?(?<name>.+))?$/i;
const bsdLine = /^SHA2?-?256 ?\((?<name>.+)\) ?= (?<digest>[0-9a-f]{64})$/i;

export interface Checksum {
  readonly digest: string;
  /** Where it was read. */
  readonly statedBy: string;
}

interface Entry {
  readonly digest: string;
  readonly fileName: string | undefined;
}

/**
 * Finds a file's SHA-256 in a checksum file: a bare digest, or lines as `sha256sum` or BSD's `sha256` write them,
 * with or without a PGP wrapper; or in a Helm repository's index. A lone entry counts whatever it names, since files
 * get renamed on their way.
 */
export function expectedChecksum(text: string, fileName: string, statedBy: string): Checksum {
  const entries = text.trimStart().startsWith("apiVersion:")
    ? parseHelmIndex(text)
    : text.split("\n").flatMap(parseEntry);
  const entry = entries.length === 1 ? entries[0] : entries.find((each) => each.fileName === fileName);
  if (entry) return { digest: entry.digest, statedBy };
  throw new KubekeelError({
    code: "artifact-invalid",
    cause: `${statedBy} holds no SHA-256 checksum for ${fileName}`,
    fix: "put the published checksum there, and check that no proxy or login page answers in its place",
  });
}

export function requireChecksum(expected: Checksum, actual: string, subject: string): void {
  if (actual === expected.digest) return;
  throw new KubekeelError({
    code: "checksum-mismatch",
    cause: `${subject} does not match its checksum`,
    fix: "the file is damaged or was replaced: get it again from its makers, and do not use this copy",
    details: [`expected ${expected.digest}, from ${expected.statedBy}`, `found    ${actual}`],
  });
}

function parseEntry(line: string): Entry[] {
  const { digest, name } = (sumLine.exec(line.trim()) ?? bsdLine.exec(line.trim()))?.groups ?? {};
  return digest ? [{ digest: digest.toLowerCase(), fileName: name?.split("/").at(-1) }] : [];
}

/** Goes by the layout that Helm writes, since parsing megabytes of YAML would take seconds. */
function parseHelmIndex(text: string): Entry[] {
  return text.split(/^ {2}- /m).flatMap((chart) => {
    const digest = /^ {4}digest: ([0-9a-f]{64})$/m.exec(chart)?.[1];
    const url = /^ {4}urls:\s+- (\S+)/m.exec(chart)?.[1];
    return digest && url ? [{ digest, fileName: url.split("/").at(-1) }] : [];
  });
}

export async function digestOfFile(path: string, signal?: AbortSignal): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of chunksOf(path)) {
    signal?.throwIfAborted();
    hash.update(chunk);
  }
  return hash.digest("hex");
}

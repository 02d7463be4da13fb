import type { Connection, RunOptions } from "../ssh/types.ts";
import { mustRun } from "./script.ts";

/**
 * Many answers in one round trip. A script calls `entry KIND NAME` and then prints that entry's text. NUL bytes frame
 * the entries, since no path holds one; `file` reads with builtins, since a process per file would cost more than SSH.
 */
const reporting = `
entry() { printf '\\0%s\\0%s\\0' "$1" "\${2-}"; }
file() {
  local path text
  for path; do
    [[ -f $path ]] || continue
    IFS= read -r -d '' -n 4000000 text <"$path" || true
    entry file "$path"
    printf %s "$text"
  done
}
shopt -s nullglob
`;

export class Report {
  readonly #entries = new Map<string, Map<string, string>>();

  constructor(output: string) {
    const fields = output.split("\0");
    for (let index = 1; index + 2 < fields.length; index += 3) {
      const [kind = "", name = "", text = ""] = fields.slice(index, index + 3);
      this.#entries.set(kind, (this.#entries.get(kind) ?? new Map<string, string>()).set(name, text));
    }
  }

  all(kind: string): ReadonlyMap<string, string> {
    return this.#entries.get(kind) ?? new Map();
  }

  /** The trimmed text of an entry; empty if there is none. */
  text(kind: string, name = ""): string {
    return this.all(kind).get(name)?.trim() ?? "";
  }
}

export async function gatherReport(
  connection: Connection,
  script: string,
  { signal, purpose = "examine the host" }: RunOptions & { readonly purpose?: string },
): Promise<Report> {
  return new Report(await mustRun(connection, purpose, reporting + script, { signal, timeoutMs: 60_000 }));
}

/** Reads `KEY=value` lines, as in `os-release` and the output of `systemctl show`. */
export function parseProperties(text: string): Readonly<Record<string, string>> {
  const lines = [...text.matchAll(/^(\w+)=(["']?)(.*)\2$/gm)];
  return Object.fromEntries(lines.map(([, key, , value]) => [key, value]));
}

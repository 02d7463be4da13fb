// As much of systemd's syntax as it takes to tell what a unit starts.

export interface Directive {
  readonly section: string;
  readonly key: string;
  readonly value: string;
}

/** Those that are in force after all the texts, of which the first is the unit's: an empty value ends the ones before it. */
export function parseUnit(...texts: readonly string[]): readonly Directive[] {
  let directives: readonly Directive[] = [];
  for (const text of texts) {
    let section = "";
    const lines = text.replace(/^[ \t]*[#;].*\n?/gm, "").replace(/\\\r?\n/g, " ");
    for (const line of lines.split("\n").map((each) => each.trim())) {
      section = /^\[(.+)\]$/.exec(line)?.[1] ?? section;
      const [, key, value = ""] = /^([\w-]+)\s*=\s*(.*)$/.exec(line) ?? [];
      if (key === undefined) continue;
      directives = value
        ? [...directives, { section, key, value }]
        : directives.filter((one) => one.section !== section || one.key !== key);
    }
  }
  return directives;
}

export function valuesOf(directives: readonly Directive[], key: string): readonly string[] {
  return directives.filter((one) => one.section === "Service" && one.key === key).map(({ value }) => value);
}

/** Undefined if it has a specifier other than the unit's name. */
export function withSpecifiers(value: string, unit: string): string | undefined {
  const known: Readonly<Record<string, string>> = { "%%": "%", "%N": unit, "%p": unit, "%n": `${unit}.service` };
  const specifiers = value.match(/%[%a-z]/gi) ?? [];
  return specifiers.every((one) => one in known) ? value.replace(/%[%a-z]/gi, (one) => known[one] ?? "") : undefined;
}

const escapes: Readonly<Record<string, string>> = { "\\": "\\", '"': '"', "'": "'", s: " ", n: "\n", t: "\t" };
const word = /(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\\.|[^\s"'\\])+/g;

/** The words of `ExecStart` or `Environment`. Undefined for an open quote or an unusual escape. */
export function splitWords(value: string): readonly string[] | undefined {
  const isPlain = [...value.matchAll(/\\(.)/g)].every(([, letter = ""]) => letter in escapes);
  if (!isPlain || value.replace(word, "").trim() !== "") return undefined;
  const unquoted = (part: string): string => part.replace(/"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|(\\.)/g, "$1$2$3");
  return (value.match(word) ?? []).map((part) =>
    unquoted(part).replace(/\\(.)/g, (_, letter) => escapes[letter] ?? ""),
  );
}

const assignment =
  /^[ \t]*([A-Za-z_]\w*)[ \t]*=[ \t]*((?:'[^']*'[ \t]*|"(?:[^"\\]|\\.)*"[ \t]*)*)((?:[^\\\n]|\\.)*)/gms;

/** Unlike a shell, systemd expands nothing, and takes a quote for text once a value has begun without one. */
export function parseEnvironmentFile(text: string): readonly (readonly [string, string])[] {
  const unescaped = (part: string, escaped: RegExp): string => part.replace(/\\\n/g, "").replace(escaped, "$1");
  return [...text.matchAll(assignment)].map(([, name = "", quoted = "", bare = ""]) => {
    const parts = [...quoted.matchAll(/'([^']*)'|"((?:[^"\\]|\\.)*)"/gs)].map(
      ([, single, double = ""]) => single ?? unescaped(double, /\\(["\\$`])/g),
    );
    return [name, parts.join("") + unescaped(bare.trimEnd(), /\\(.)/g)];
  });
}

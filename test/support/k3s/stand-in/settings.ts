import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { type Flags, flagVariables, shortFlags } from "./flags.ts";

type Environment = Readonly<Record<string, string | undefined>>;
type Given = readonly [name: string, value: string];

export interface Settings {
  /** The last value given, or else the environment's, or else the empty string. */
  text(name: string): string;
  isOn(name: string): boolean;
  /** Every value given. */
  list(name: string): string[];
  /** As `list`, for the flags whose values may hold several, with commas between. */
  items(name: string): string[];
  /** The files' settings, then the command line's. */
  readonly given: readonly Given[];
  /** The files' keys that are no flags of this command. */
  readonly skipped: readonly string[];
}

export function readSettings(flags: Flags, args: readonly string[], env: Environment): Settings {
  const fromArgs = parseArguments(flags, args);
  const named = env.K3S_CONFIG_FILE || fromArgs.findLast(([name]) => name === "config")?.[1];
  const fromFiles = [...mergeFiles(configFiles(named))];
  const given = [
    ...fromFiles.flatMap(([name, values]) => (flags.has(name) ? values.map((value): Given => [name, value]) : [])),
    ...fromArgs,
  ];
  for (const [name, value] of given) {
    if (flags.get(name) === "switch" && !/^(1|0|t|f|true|false)$/i.test(value)) {
      throw new Error(`invalid boolean value "${value}" for -${name}: parse error`);
    }
  }

  const list = (name: string): string[] => given.filter(([own]) => own === name).map(([, value]) => value);
  const text = (name: string): string => list(name).at(-1) ?? env[flagVariables[name] ?? ""] ?? "";
  return {
    text,
    list,
    isOn: (name) => /^(1|t|true)$/i.test(text(name)),
    items: (name) => list(name).flatMap((value) => value.split(",").map((item) => item.trim())),
    given,
    skipped: fromFiles.map(([name]) => name).filter((name) => !flags.has(name)),
  };
}

function parseArguments(flags: Flags, args: readonly string[]): Given[] {
  const given: Given[] = [];
  const rest = [...args];
  // Go's parser stops at the first word that is no flag, and k3s ignores what is left.
  while (rest[0]?.startsWith("-")) {
    const [, written = "", inline] = /^--?([^=]*)(?:=(.*))?$/s.exec(rest.shift() ?? "") ?? [];
    const name = shortFlags[written] ?? written;
    if (!flags.has(name)) throw new Error(`flag provided but not defined: -${written}`);
    const value = inline ?? (flags.get(name) === "switch" ? "true" : rest.shift());
    if (value === undefined) throw new Error(`flag needs an argument: -${written}`);
    given.push([name, value]);
  }
  return given;
}

function configFiles(named: string | undefined): string[] {
  const main = named ?? "/etc/rancher/k3s/config.yaml";
  const dropIns = (existsSync(`${main}.d`) ? readdirSync(`${main}.d`) : [])
    .filter((name) => /\.ya?ml$/i.test(name))
    .sort()
    .map((name) => join(`${main}.d`, name));
  const isNeeded = named !== undefined && dropIns.length === 0;
  return existsSync(main) || isNeeded ? [main, ...dropIns] : dropIns;
}

function mergeFiles(files: readonly string[]): Map<string, string[]> {
  const merged = new Map<string, string[]>();
  for (const file of files) {
    const document = parse(readFileSync(file, "utf8"), { version: "1.1", uniqueKeys: false }) ?? {};
    for (const [key, value] of Object.entries(document)) {
      const name = key.replace(/\+$/, "");
      const earlier = name === key ? [] : (merged.get(name) ?? []);
      merged.set(name, [...earlier, ...[value].flat().map((item) => String(item ?? ""))]);
    }
  }
  return merged;
}

import { KubekeelError } from "../../errors.ts";
import { parseYaml } from "../../inventory/documents.ts";
import type { Value, Variables } from "../../inventory/types.ts";
import type { Strings } from "../cluster.ts";
import { shellWords } from "../formats.ts";
import { boolean, freeMap, isList, isMap, type Kind, kind, Mismatch, matching, text, within } from "../kinds.ts";
import { optionOfVariable, options, otherNames } from "./table.ts";

const optionName = matching("an option's name", /^[a-z][a-z0-9-]*$/);

/** An option that the table lacks may be one of a newer k3s. */
const unknownOption = kind<Value>("a value or a list of values", (value) => {
  if (isList(value)) return value.map((item) => text.parse(item));
  return typeof value === "string" ? text.parse(value) : isMap(value) ? undefined : value;
});

/** Options under their current names, each in one clean form. As on a command line, lists add up and a last value wins. */
export function toOptions(given: Iterable<readonly [string, Value]>): Variables {
  const found = new Map<string, Value>();
  for (const [name, value] of given) {
    if (value === null || value === "") continue;
    if (name === "no-flannel") {
      if (within(`.${name}`, boolean, value)) found.set("flannel-backend", "none");
      continue;
    }
    const key = otherNames.get(name) ?? within("'s key", optionName, name);
    found.set(key, addUp(found.get(key), within(`.${key}`, options.get(key)?.kind ?? unknownOption, value)));
  }
  return Object.fromEntries(found);
}

export function addUp(earlier: Value | undefined, later: Value): Value {
  return isList(earlier) && isList(later) ? [...new Set([...earlier, ...later])] : later;
}

/** A map, or YAML text that holds one. */
export function yamlMap(value: Value): Variables {
  if (typeof value !== "string") return freeMap.parse(value);
  try {
    const parsed = parseYaml(value, "") ?? {};
    if (isMap(parsed)) return parsed;
  } catch (error) {
    if (!(error instanceof KubekeelError)) throw error;
    const line = error.problems[0].at?.line;
    throw new Mismatch({}, "valid YAML", { fix: line ? `correct line ${line} of its text` : "correct its text" });
  }
  throw new Mismatch({}, "a map in YAML");
}

export const configuration = kind("the keys of `config.yaml`, as a map or as YAML text", (value) =>
  // In a drop-in file, `key+` adds to a list.
  toOptions(Object.entries(yamlMap(value)).map(([key, inner]) => [key.replace(/\+$/, ""), inner])),
);

export const commandLine = kind("flags, as on k3s's command line", (value) => {
  const lines = (isList(value) ? value : [value]).map((line) => (typeof line === "string" ? line : text.parse(line)));
  const words = lines.flatMap((line) => shellWords.parse(line.replace(/\\\r?\n/g, " ")));
  return flagsToOptions(/^(server|agent)$/.test(words[0] ?? "") ? words.slice(1) : words);
});

export function flagsToOptions(words: readonly string[]): Variables {
  return toOptions(pairFlags(words));
}

function pairFlags(words: readonly string[]): Map<string, Value> {
  const flags = new Map<string, Value>();
  for (let index = 0; index < words.length; index++) {
    const [, name, attached] = /^--?([^=-][^=]*)(?:=(.*))?$/s.exec(words[index] ?? "") ?? [];
    if (name === undefined) {
      const place = flags.size === 0 ? "the first word" : `word ${index + 1}`;
      throw new Mismatch({}, "a line of flags", {
        fix: `${place} is no flag: quote it, or join it to its flag with =`,
      });
    }

    const key = otherNames.get(name) ?? name;
    const known = options.get(key)?.kind;
    const next = words[index + 1];
    // `--kubelet-arg --max-pods=200` is a flag and its value; `--node-ip --debug` lacks one.
    const nextIsValue = next !== undefined && (!next.startsWith("-") || key.endsWith("-arg"));
    const takesNext = attached === undefined && nextIsValue && known !== boolean && name !== "no-flannel";
    const given = takesNext ? words[++index] : attached;
    if (!given && known && known !== boolean) {
      throw new Mismatch({}, "a line of flags", { fix: `give --${key} its value` });
    }

    const earlier = flags.get(key);
    const addsUp =
      earlier !== undefined && (!known || addingFlags.test(key) || isList(within(`.${key}`, known, earlier)));
    flags.set(key, addsUp ? [earlier, given ?? true].flat() : (given ?? true));
  }
  return flags;
}

/** These are kept as one text, and may be given once for each IP version. */
export const addingFlags = /^(node-ip|cluster-cidr|service-cidr|cluster-dns)$/;

const variableName = matching("a variable's name", /^[A-Za-z_]\w*$/);

export const environment: Kind<Strings> = kind("a map, or a list of NAME=value", (value) => {
  const pairs = isList(value)
    ? value.map(splitAssignment)
    : Object.entries(value === false ? {} : freeMap.parse(value));
  const variables = pairs.map(([name, inner]) => {
    const known = options.get(optionOfVariable.get(name) ?? "")?.kind;
    const written = within(`.${name}`, text, inner ?? "");
    if (known && written !== "") within(`.${name}`, known, written);
    return [within("'s key", variableName, name), written];
  });
  return Object.fromEntries(variables);
});

/** k3s-ansible copies each item into an environment file, where quotes around the value are no part of it. */
function splitAssignment(item: Value): [string, Value] {
  const [, name, value = ""] = /^(\w+)=(.*)$/.exec(text.parse(item)) ?? [];
  if (name === undefined) throw new Mismatch({}, "a list of NAME=value");
  return [name, value.replace(/^(["'])(.*)\1$/, "$2")];
}

export const registries: Kind<Variables | undefined> = {
  label: "`mirrors` and `configs`, as a map or as YAML text",
  parse(value) {
    const sections = Object.entries(yamlMap(value)).filter(([, inner]) => inner !== null);
    const stray = sections.find(([key, inner]) => !["mirrors", "configs", "auths"].includes(key) || !isMap(inner));
    if (stray) throw new Mismatch({}, "a map with the maps `mirrors` and `configs`");
    return sections.length === 0 ? undefined : (withTextCredentials(Object.fromEntries(sections)) as Variables);
  },
};

/** A password of digits is still a password, to be quoted and masked. */
function withTextCredentials(value: Value, key = ""): Value {
  if (typeof value === "number" && /^(username|password)$/.test(key)) return String(value);
  if (!isMap(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, withTextCredentials(inner, name)]));
}

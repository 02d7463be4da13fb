import { type Dirent, readdirSync } from "node:fs";
import { dirname, extname, join } from "node:path";
import { KubekeelError, type Problem } from "../errors.ts";
import type { Config } from "./config.ts";
import { compareText, type Data, Dict, isEmpty, kindOf } from "./data.ts";
import type { Documents } from "./documents.ts";
import { invalid } from "./failures.ts";
import { readIni } from "./formats/ini.ts";
import { readPlugin, readScript } from "./formats/script.ts";
import { portLayer, type Source } from "./formats/source.ts";
import { readYamlInventory } from "./formats/yaml-inventory.ts";
import { Graph } from "./graph.ts";
import { HostPatterns, parseAddress } from "./host-names.ts";
import { isProgram } from "./programs.ts";
import { expandPath, type Surroundings, shownPath, statIfPresent, unreadable } from "./text.ts";

export interface Reader {
  readonly around: Surroundings;
  readonly config: Config;
  readonly documents: Documents;
  /** Those that another program can use too. */
  readonly vaultIds: readonly string[];
  readonly warnings: Problem[];
}

export interface Sources {
  readonly graph: Graph;
  /** Where `group_vars` and `host_vars` are looked for, in rising precedence. */
  readonly directories: readonly string[];
}

/** Reads each `-i` in turn. A source that cannot be read is an error, where Ansible would go on without its hosts. */
export async function readSources(names: readonly string[], reader: Reader): Promise<Sources> {
  const { around, config, warnings } = reader;
  const graph = new Graph(config.replaceGroupCharacters);
  const patterns = new HostPatterns();
  const directories: string[] = [];

  for (const name of names) {
    const path = expandPath(name, around);
    const stats = statIfPresent(path);
    if (!stats && name.includes(",")) {
      readHostList(name, graph);
      continue;
    }
    directories.push(stats?.isDirectory() ? path : dirname(path));
    const files = filesOf(path, reader);
    if (files.length === 0 && names.length === 1) {
      const at = { file: shownPath(path, around.cwd) };
      const fix = "name the inventory file, or the directory that holds it";
      throw new KubekeelError({ code: "inventory-not-found", at, cause: "the directory holds no inventory", fix });
    }
    for (const file of files) {
      await readFile({ path: file, file: shownPath(file, around.cwd), graph, patterns, warnings }, reader);
    }
  }
  graph.settle();
  return { graph, directories };
}

function readHostList(list: string, graph: Graph): void {
  for (const entry of list.split(",").map((item) => item.trim())) {
    const address = parseAddress(entry);
    const { host, port } = address && !address.host.includes("[") ? address : { host: entry, port: undefined };
    if (host && !graph.hosts.has(host))
      graph.addHost(host, graph.ungrouped, undefined, portLayer(port, { file: "-i" }));
  }
}

export function listDirectory(path: string, cwd: string): Dirent[] {
  try {
    return readdirSync(path, { withFileTypes: true }).sort((a, b) => compareText(a.name, b.name));
  } catch (error) {
    throw unreadable(shownPath(path, cwd), error);
  }
}

/** Refuses a link back to a directory above, which would be read for ever. */
export function enterDirectory(path: string, above: readonly string[], cwd: string): string[] {
  const stats = statIfPresent(path);
  const identity = `${stats?.dev}:${stats?.ino}`;
  if (!above.includes(identity)) return [...above, identity];
  throw invalid({ file: shownPath(path, cwd) }, "this links to a directory that holds it", "remove the link");
}

function filesOf(path: string, reader: Reader, above: readonly string[] = []): string[] {
  if (!statIfPresent(path)?.isDirectory()) return [path];
  const { config, around } = reader;
  const within = enterDirectory(path, above, around.cwd);
  return listDirectory(path, around.cwd)
    .map(({ name }) => name)
    .filter((name) => !/^(?:\.|(?:host_vars|group_vars|vars_plugins)$)/.test(name))
    .filter((name) => !config.ignoredExtensions.some((extension) => name.endsWith(extension)))
    .filter((name) => !config.ignoredPatterns.some((pattern) => pattern.test(name)))
    .flatMap((name) => filesOf(join(path, name), reader, within));
}

/** Tries the formats in Ansible's order: script, plugin, YAML, INI, TOML. */
async function readFile(source: Source, reader: Reader): Promise<void> {
  if (isProgram(source.path)) return readScript(source, reader.around);
  const { text, file, secret } = reader.documents.text(source.path);
  const extension = extname(source.path).toLowerCase();
  if (extension === ".toml") return (await import("./formats/toml.ts")).readToml(text, source);
  if (extension !== "" && !reader.config.yamlExtensions.includes(extension)) return readIni(text, source, secret);

  const data = parseOrFailure(text, file, reader.documents);
  if (data instanceof Dict && data.size > 0) {
    const plugin = data.get("plugin");
    if (typeof plugin === "string" && plugin) return readPlugin(plugin, source, reader.around, reader.vaultIds);
    return readYamlInventory(data, { data, file, secret }, source);
  }
  try {
    return readIni(text, source, secret);
  } catch (error) {
    if (!looksLikeYaml(text, extension)) throw error;
    if (data instanceof KubekeelError) throw data;
    const cause = isEmpty(data) ? "the file holds no groups" : `the file is ${kindOf(data)}, not a mapping of groups`;
    throw invalid({ file, line: 1 }, cause, "start it with a group, such as `all:`");
  }
}

function parseOrFailure(text: string, file: string, documents: Documents): Data | KubekeelError {
  try {
    return documents.parse(text, file);
  } catch (error) {
    if (error instanceof KubekeelError && error.code === "inventory-syntax") return error;
    throw error;
  }
}

/** Decides whose complaint helps, when a file is neither YAML nor INI. */
function looksLikeYaml(text: string, extension: string): boolean {
  const first = /^[ \t]*([^\s#;].*)/m.exec(text)?.[1] ?? "";
  if (/^\[[^\]"{]+\]/.test(first)) return false;
  return extension !== "" || /^(?:---|\{|\S+:(?:\s|$))/.test(first);
}

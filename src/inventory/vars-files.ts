import type { Dirent } from "node:fs";
import { extname, join } from "node:path";
import { Dict, isEmpty, kindOf } from "./data.ts";
import { invalid } from "./failures.ts";
import { type Document, type Layer, layerOf, noVariables } from "./layer.ts";
import { enterDirectory, listDirectory, type Reader } from "./sources.ts";
import { statIfPresent } from "./text.ts";

/** One `group_vars` or `host_vars` directory, which need not exist. */
export class VarsDirectory {
  readonly #path: string;
  readonly #reader: Reader;
  readonly #extensions: readonly string[];
  /** Listed once, which saves a system call for each name tried. By lower-case name, for disks that ignore case. */
  readonly #entries: ReadonlyMap<string, Dirent>;
  readonly #loaded = new Map<string, readonly Layer[]>();

  constructor(path: string, reader: Reader) {
    this.#path = path;
    this.#reader = reader;
    this.#extensions = ["", ...reader.config.yamlExtensions];
    const entries = statIfPresent(path)?.isDirectory() ? listDirectory(path, reader.around.cwd) : [];
    this.#entries = new Map(entries.map((entry) => [entry.name.toLowerCase(), entry]));
  }

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  layersFor(owners: readonly { readonly name: string }[]): readonly Layer[] {
    return owners.reduce<readonly Layer[]>((layers, { name }) => layers.concat(this.#layersOf(name)), []);
  }

  #layersOf(name: string): readonly Layer[] {
    let layers = this.#loaded.get(name);
    if (!layers) {
      layers = this.#filesFor(name).map((path) => variablesIn(this.#reader.documents.read(path)));
      this.#loaded.set(name, layers);
    }
    return layers;
  }

  #filesFor(name: string): string[] {
    const found = this.find(name);
    if (!found) return [];
    return found.isDirectory ? this.#filesBelow(found.path, []) : [found.path];
  }

  /** Only the first of `NAME`, `NAME.yml`, `NAME.yaml` and `NAME.json` counts. */
  find(name: string): { path: string; isDirectory: boolean } | undefined {
    for (const extension of this.#extensions) {
      const entry = this.#entries.get((name + extension).toLowerCase());
      if (!entry) continue;
      const path = `${this.#path}/${name}${extension}`;
      const stats = entry.isFile() && entry.name === name + extension ? entry : statIfPresent(path);
      if (stats) return { path, isDirectory: stats.isDirectory() };
    }
    return undefined;
  }

  #filesBelow(directory: string, above: readonly string[]): string[] {
    const { cwd } = this.#reader.around;
    const within = enterDirectory(directory, above, cwd);
    return listDirectory(directory, cwd).flatMap(({ name }) => {
      if (name.startsWith(".") || name.endsWith("~")) return [];
      const path = join(directory, name);
      const stats = statIfPresent(path);
      if (stats?.isDirectory() && extname(name) === "") return this.#filesBelow(path, within);
      return stats?.isFile() && this.#extensions.includes(extname(name)) ? [path] : [];
    });
  }
}

export function variablesIn(document: Document): Layer {
  const { data, file } = document;
  if (data instanceof Dict) return layerOf(data, document);
  if (isEmpty(data)) return noVariables;
  throw invalid(
    { file },
    `expected variables, but found ${kindOf(data)}`,
    "write each as `name: value`, not `name=value`",
  );
}

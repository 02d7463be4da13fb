import { extname, join } from "node:path";
import { Dict, isEmpty, kindOf } from "./data.ts";
import { invalid } from "./failures.ts";
import { type Document, type Layer, layerOf } from "./layer.ts";
import { enterDirectory, listDirectory, type Reader } from "./sources.ts";
import { statIfPresent } from "./text.ts";

const none: readonly Layer[] = [];

/** One `group_vars` or `host_vars` directory, which need not exist. */
export class VarsDirectory {
  readonly #path: string;
  readonly #reader: Reader;
  readonly #extensions: readonly string[];
  /** Listed once, so that a host with no file costs no system call. Lower case, for disks that ignore it. */
  readonly #entries: ReadonlySet<string>;
  readonly #loaded = new Map<string, readonly Layer[]>();

  constructor(path: string, reader: Reader) {
    this.#path = path;
    this.#reader = reader;
    this.#extensions = ["", ...reader.config.yamlExtensions];
    const entries = statIfPresent(path)?.isDirectory() ? listDirectory(path, reader.around.cwd) : [];
    this.#entries = new Set(entries.map((entry) => entry.toLowerCase()));
  }

  layersFor(name: string): readonly Layer[] {
    if (this.#entries.size === 0) return none;
    let layers = this.#loaded.get(name);
    if (!layers) {
      layers = this.#filesFor(name).map((path) => variablesIn(this.#reader.documents.read(path)));
      this.#loaded.set(name, layers);
    }
    return layers;
  }

  /** Only the first of `NAME`, `NAME.yml`, `NAME.yaml` and `NAME.json` counts. */
  #filesFor(name: string): string[] {
    for (const extension of this.#extensions) {
      if (!this.#entries.has((name + extension).toLowerCase())) continue;
      const path = `${this.#path}/${name}${extension}`;
      const stats = statIfPresent(path);
      if (stats) return stats.isDirectory() ? this.#filesBelow(path, []) : [path];
    }
    return [];
  }

  #filesBelow(directory: string, above: readonly string[]): string[] {
    const { cwd } = this.#reader.around;
    const within = enterDirectory(directory, above, cwd);
    return listDirectory(directory, cwd).flatMap((name) => {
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
  if (isEmpty(data)) return new Map();
  throw invalid(
    { file },
    `expected variables, but found ${kindOf(data)}`,
    "write each as `name: value`, not `name=value`",
  );
}

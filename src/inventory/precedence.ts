import { join } from "node:path";
import { compareText } from "./data.ts";
import { type Graph, type Group, groupsOf, type Host } from "./graph.ts";
import { type Definition, flatten, type Layer, mergeDefinitions } from "./layer.ts";
import type { Reader } from "./sources.ts";
import { VarsDirectory } from "./vars-files.ts";

/** What is set for one host, in two parts, so that hosts of the same groups share the larger one. */
export interface HostDefinitions {
  readonly host: Host;
  readonly inherited: Layer;
  /** From its own lines and files and from `-e`; these win. */
  readonly own: Layer;
}

/** Ansible's order of variables. It knows two places for files: beside the inventory, and beside the playbook. */
export class Precedence {
  readonly extraVars: Layer;
  readonly #order: readonly string[];
  readonly #mergeHashes: boolean;
  readonly #inventoryGroupVars: readonly VarsDirectory[];
  readonly #playbookGroupVars: readonly VarsDirectory[];
  readonly #hostVars: readonly VarsDirectory[];

  constructor(directories: readonly string[], extraVars: Layer, reader: Reader) {
    const { precedence, mergeHashes, playbookDirectory } = reader.config;
    const opened = new Map<string, VarsDirectory>();
    const open = (directory: string, name: string): VarsDirectory => {
      const path = join(directory, name);
      const found = opened.get(path) ?? new VarsDirectory(path, reader);
      opened.set(path, found);
      return found;
    };
    this.extraVars = extraVars;
    this.#order = precedence;
    this.#mergeHashes = mergeHashes;
    this.#inventoryGroupVars = directories.map((directory) => open(directory, "group_vars"));
    this.#playbookGroupVars = [open(playbookDirectory, "group_vars")];
    this.#hostVars = [...directories, playbookDirectory].map((directory) => open(directory, "host_vars"));
  }

  /** Reads every file that bears on a host, so that a bad one is reported now. */
  resolve(graph: Graph): Map<string, HostDefinitions> {
    const byMembership = new Map<string, Layer>();
    const definitions = new Map<string, HostDefinitions>();
    for (const host of graph.hosts.values()) {
      const membership = host.groups.map(({ name }) => name).join("\0");
      const inherited = byMembership.get(membership) ?? this.#inherited(host, graph.all);
      byMembership.set(membership, inherited);
      definitions.set(host.name, { host, inherited, own: this.#own(host, inherited) });
    }
    return definitions;
  }

  #inherited(host: Host, all: Group): Layer {
    const groups = groupsOf(host)
      .filter((group) => group !== all)
      .sort((a, b) => a.depth - b.depth || a.priority - b.priority || compareText(a.name, b.name));
    const stages = new Map([
      ["all_inventory", all.layers],
      ["groups_inventory", groups.flatMap((group) => group.layers)],
      ["all_plugins_inventory", filesOf([all], this.#inventoryGroupVars)],
      ["all_plugins_play", filesOf([all], this.#playbookGroupVars)],
      ["groups_plugins_inventory", filesOf(groups, this.#inventoryGroupVars)],
      ["groups_plugins_play", filesOf(groups, this.#playbookGroupVars)],
    ]);
    return flatten(
      this.#order.flatMap((stage) => stages.get(stage) ?? []),
      this.#mergeHashes,
    );
  }

  #own(host: Host, inherited: Layer): Layer {
    const layers = [...host.layers];
    for (const directory of this.#hostVars) layers.push(...directory.layersFor(host.name));
    if (this.extraVars.size > 0) layers.push(this.extraVars);
    const own = flatten(layers, this.#mergeHashes);
    if (!this.#mergeHashes) return own;
    return new Map([...own].map(([name, definition]) => [name, mergeDefinitions(inherited.get(name), definition)]));
  }
}

function filesOf(groups: readonly Group[], directories: readonly VarsDirectory[]): Layer[] {
  return directories.flatMap((directory) => groups.flatMap(({ name }) => directory.layersFor(name)));
}

export function definitionOf({ inherited, own }: HostDefinitions, name: string): Definition | undefined {
  return own.get(name) ?? inherited.get(name);
}

export function namesOf({ inherited, own }: HostDefinitions): string[] {
  return [...inherited.keys(), ...[...own.keys()].filter((name) => !inherited.has(name))];
}

import { join } from "node:path";
import { compareText } from "./data.ts";
import { type Graph, type Group, groupsOf, type Host } from "./graph.ts";
import { type Definition, flatten, type Layer, noVariables } from "./layer.ts";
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
  readonly #groupVars: Places;
  readonly #hostVars: Places;

  constructor(directories: readonly string[], extraVars: Layer, reader: Reader) {
    this.extraVars = extraVars;
    this.#order = reader.config.precedence;
    this.#mergeHashes = reader.config.mergeHashes;
    this.#groupVars = openPlaces("group_vars", directories, reader);
    this.#hostVars = openPlaces("host_vars", directories, reader);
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

  groupVarsPath(group: string): string | undefined {
    const { inventory, playbook } = this.#groupVars;
    return [...inventory, ...playbook].map((directory) => directory.find(group)?.path).find(Boolean);
  }

  // With `hash_behaviour = merge` it matters which layers are flattened first, so the nesting here is Ansible's.
  #flatten(layers: readonly Layer[]): Layer {
    return flatten(layers, this.#mergeHashes);
  }

  #files(owners: readonly (Host | Group)[], directories: readonly VarsDirectory[]): Layer {
    if (directories.length === 0) return noVariables;
    return this.#flatten(directories.map((directory) => this.#flatten(directory.layersFor(owners))));
  }

  #inherited(host: Host, all: Group): Layer {
    const groups = groupsOf(host)
      .filter((group) => group !== all)
      .sort((a, b) => a.depth - b.depth || a.priority - b.priority || compareText(a.name, b.name));
    const stages = new Map([
      ["all_inventory", this.#flatten(all.layers)],
      ["groups_inventory", this.#flatten(groups.map((group) => this.#flatten(group.layers)))],
      ["all_plugins_inventory", this.#files([all], this.#groupVars.inventory)],
      ["all_plugins_play", this.#files([all], this.#groupVars.playbook)],
      ["groups_plugins_inventory", this.#files(groups, this.#groupVars.inventory)],
      ["groups_plugins_play", this.#files(groups, this.#groupVars.playbook)],
    ]);
    return this.#flatten(this.#order.map((stage) => stages.get(stage) ?? noVariables));
  }

  #own(host: Host, inherited: Layer): Layer {
    const { inventory, playbook } = this.#hostVars;
    const hasOnlyLines = inventory.length + playbook.length + this.extraVars.size === 0;
    if (hasOnlyLines && !this.#mergeHashes) return this.#flatten(host.layers);
    const stages = [
      this.#flatten(host.layers),
      this.#files([host], inventory),
      this.#files([host], playbook),
      this.extraVars,
    ];
    return this.#flatten(this.#mergeHashes ? [inherited, ...stages] : stages);
  }
}

interface Places {
  readonly inventory: readonly VarsDirectory[];
  readonly playbook: readonly VarsDirectory[];
}

function openPlaces(name: string, directories: readonly string[], reader: Reader): Places {
  const opened = new Map<string, VarsDirectory>();
  const open = (directory: string): VarsDirectory[] => {
    const found = opened.get(directory) ?? new VarsDirectory(join(directory, name), reader);
    opened.set(directory, found);
    return found.isEmpty ? [] : [found];
  };
  return { inventory: directories.flatMap(open), playbook: open(reader.config.playbookDirectory) };
}

export function definitionOf({ inherited, own }: HostDefinitions, name: string): Definition | undefined {
  return own.get(name) ?? inherited.get(name);
}

export function namesOf({ inherited, own }: HostDefinitions): string[] {
  return [...inherited.keys(), ...[...own.keys()].filter((name) => !inherited.has(name))];
}

import type { Problem } from "../errors.ts";
import { type Graph, hostsOf } from "./graph.ts";
import { listInventory } from "./listing.ts";
import { matchHosts } from "./patterns.ts";
import type { HostDefinitions, Precedence } from "./precedence.ts";
import type { Reader } from "./sources.ts";
import type { AnsibleSettings, HostVariables, Inventory, InventoryListing, Scope } from "./types.ts";
import { variablesOf } from "./variables.ts";
import type { Vault } from "./vault.ts";

/** What an inventory shares with those that `withGroups` derives from it. */
export interface Shared extends Reader {
  readonly precedence: Precedence;
  readonly vault: Vault;
  readonly secrets: Set<string>;
}

export class LoadedInventory implements Inventory {
  readonly hosts: readonly string[];
  readonly settings: AnsibleSettings;
  readonly warnings: readonly Problem[];
  readonly #graph: Graph;
  readonly #shared: Shared;
  readonly #definitions: ReadonlyMap<string, HostDefinitions>;
  #groups: ReadonlyMap<string, readonly string[]> | undefined;

  constructor(graph: Graph, shared: Shared) {
    this.#graph = graph;
    this.#shared = shared;
    this.#definitions = shared.precedence.resolve(graph);
    this.hosts = hostsOf(graph.all).map(({ name }) => name);
    this.settings = shared.config.settings;
    this.warnings = shared.warnings;
  }

  get groups(): ReadonlyMap<string, readonly string[]> {
    this.#groups ??= new Map(
      [...this.#graph.groups].map(([name, group]) => [name, hostsOf(group).map((host) => host.name)]),
    );
    return this.#groups;
  }

  groupVarsPath(group: string): string | undefined {
    return this.#shared.precedence.groupVarsPath(group);
  }

  withGroups(members: Readonly<Record<string, readonly string[]>>): Inventory {
    const graph = this.#graph.copy();
    for (const [name, hosts] of Object.entries(members)) {
      const group = graph.addGroup(name);
      const present = new Set(hostsOf(group).map((host) => host.name));
      for (const host of hosts) {
        if (graph.hosts.has(host) && !present.has(host)) graph.addHost(host, group, undefined);
      }
    }
    graph.settle();
    return new LoadedInventory(graph, this.#shared);
  }

  variables(scope: Scope = {}): (host: string) => HostVariables {
    return variablesOf(this, this.#definitions, scope, this.#shared);
  }

  match(pattern: string): readonly string[] {
    return matchHosts(pattern, this.#graph, this.#shared.around);
  }

  list(hosts: readonly string[] = this.hosts): InventoryListing {
    return listInventory(this.#graph, this.#definitions, hosts);
  }

  secrets(): readonly string[] {
    return [...this.#shared.secrets];
  }
}

import { KubekeelError, type Origin } from "../../errors.ts";
import type { Inventory } from "../../inventory/types.ts";
import { anything, boolean } from "../kinds.ts";
import { type Reading, readOnHosts, type VariablesOf } from "../readings.ts";
import type { Row } from "../settings/setting.ts";
import { union } from "./layout.ts";

/** The questions by which dialects are told apart. */
export class Clues {
  readonly inventory: Inventory;
  readonly #variablesOf: VariablesOf;

  constructor(inventory: Inventory) {
    this.inventory = inventory;
    this.#variablesOf = inventory.variables();
  }

  hasGroup(...groups: readonly string[]): boolean {
    return groups.some((group) => this.inventory.groups.has(group));
  }

  /** Sorted by name. */
  hostsIn(...groups: readonly string[]): string[] {
    return this.listedIn(...groups).sort();
  }

  /** In the inventory's order. */
  listedIn(...groups: readonly string[]): string[] {
    return [...new Set(groups.flatMap((group) => this.inventory.groups.get(group) ?? []))];
  }

  /** The hosts that set a switch so, sorted by name. */
  hostsWith(variable: string, state: boolean): string[] {
    const readings = [...this.read(variable, { kind: boolean })];
    return readings.filter(([, { value }]) => value === state).map(([host]) => host);
  }

  /** The groups that the user made and filled, sorted. */
  filledGroups(): string[] {
    const filled = [...this.inventory.groups].filter(([, hosts]) => hosts.length > 0).map(([group]) => group);
    return filled.filter((group) => group !== "all" && group !== "ungrouped").sort();
  }

  isSet(...variables: readonly string[]): boolean {
    return this.inventory.hosts.some((host) => variables.some((name) => this.#variablesOf(host).origin(name)));
  }

  /** Whether any of the variables matches, as JSON. One that cannot be rendered yet counts as it is written. */
  mentions(pattern: RegExp, hosts: readonly string[], variables: readonly string[]): boolean {
    return variables.some((name) =>
      [...readOnHosts([name], { kind: anything }, hosts, this.#variablesOf)].some(([host, { value }]) =>
        pattern.test(JSON.stringify(value ?? this.#variablesOf(host).raw(name))),
      ),
    );
  }

  /** Throws on a wrong value, since roles hang on it. */
  read(variable: string, row: Pick<Row, "kind">): Map<string, Reading> {
    const readings = readOnHosts([variable], row, union(this.inventory.hosts), this.#variablesOf);
    for (const { problem } of readings.values()) {
      if (problem) throw new KubekeelError(problem);
    }
    return readings;
  }

  unknown(cause: string, at?: Origin): KubekeelError {
    return new KubekeelError({
      code: "dialect-unknown",
      ...(at && { at }),
      cause,
      fix: "say which groups have which role, in group_vars/all: kubekeel_groups: {etcd: GROUP, control_plane: GROUP, worker: GROUP}",
      details: [`groups with hosts: ${this.filledGroups().slice(0, 40).join(", ") || "none"}`],
    });
  }
}

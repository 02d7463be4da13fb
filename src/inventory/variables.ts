import { KubekeelError } from "../errors.ts";
import { toValue } from "./data.ts";
import type { Shared } from "./inventory.ts";
import { definitionOf, type HostDefinitions, namesOf } from "./precedence.ts";
import type { HostVariables, Inventory, Scope, Value } from "./types.ts";

export class Renderer {
  readonly #definitions: ReadonlyMap<string, HostDefinitions>;
  readonly #scope: Scope;
  constructor(_inventory: Inventory, definitions: ReadonlyMap<string, HostDefinitions>, scope: Scope, _shared: Shared) {
    this.#definitions = definitions;
    this.#scope = scope;
  }

  variablesOf(host: string): HostVariables {
    const set = this.#definitions.get(host);
    if (!set) throw new KubekeelError({ code: "usage", host, cause: "no such host", fix: "name one of the inventory" });
    const raw = (name: string): Value | undefined => {
      const definition = definitionOf(set, name);
      return definition && toValue(definition.value);
    };
    const get = (name: string): Value | undefined => {
      const value = name === "inventory_hostname" ? host : (raw(name) ?? this.#scope.defaults?.[name]);
      if (typeof value !== "string") return value;
      const lone = /^\{\{\s*(\w+)\s*\}\}$/.exec(value)?.[1];
      return lone ? get(lone) : value.replace(/\{\{\s*(\w+)\s*\}\}/g, (_, inner) => String(get(inner)));
    };
    const origin: HostVariables["origin"] = (name) => {
      const definition = definitionOf(set, name);
      return definition && { file: definition.file, line: definition.line };
    };
    return { names: () => namesOf(set), origin, raw, get, isSecret: () => false };
  }
}

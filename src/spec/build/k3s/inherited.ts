// How the inventory is laid over what an adopted node ran with.

import { isDeepStrictEqual } from "node:util";
import type { Value, Variables } from "../../../inventory/types.ts";
import type { Strings } from "../../cluster.ts";
import type { K3sInheritance } from "../../inheritance/k3s.ts";
import type { K3sNodeSpec } from "../../k3s.ts";
import { meaningOf } from "../../k3s-options/meaning.ts";
import { isList } from "../../kinds.ts";
import type { SettingsReader } from "../../reader.ts";

/** What the inventory asks of one node. */
export type Asked = Pick<K3sInheritance, "options" | "environment" | "unitSettings" | "registries">;

/** While `adopt` plans, the spec is what runs, whatever the inventory says. */
export function isAdopting({ source }: SettingsReader): boolean {
  return source.running !== undefined;
}

/**
 * What the inventory leaves unsaid. `adopt` also keeps what it contradicts, so that until the next `apply` the difference
 * can be settled by taking the variable out.
 */
export function leftUnsaid(inherited: K3sInheritance, asked: Asked, keepsDifferences: boolean): K3sInheritance {
  const { options, environment, unitSettings, registries } = inherited;
  const [had, named] = [registries, asked.registries].map((each) => meaningOf(each ?? null, true));
  const keepsRegistries = !asked.registries || (keepsDifferences && had !== named);
  return {
    ...inherited,
    options: unsaid(options, asked.options, keepsDifferences),
    environment: unsaid(environment, asked.environment, keepsDifferences) as Strings,
    unitSettings: unitSettings.filter((line) => !asked.unitSettings.some((one) => isDeepStrictEqual(one, line))),
    registries: keepsRegistries ? registries : undefined,
  };
}

export function unsaid(inherited: Variables, asked: Variables, keepsDifferences: boolean): Variables {
  return Object.fromEntries(
    Object.entries(inherited).flatMap(([key, value]): [string, Value][] => {
      const given = asked[key];
      if (given === undefined) return [[key, value]];
      if (!isList(value) && !isList(given))
        return keepsDifferences && String(value) !== String(given) ? [[key, value]] : [];
      const nameOf = (item: Value): string => (keepsDifferences ? String(item) : subjectOf(key, String(item)));
      const named = itemsOf(given).map(nameOf);
      const left = itemsOf(value).filter((item) => !named.includes(nameOf(item)));
      return left.length > 0 ? [[key, left]] : [];
    }),
  );
}

/** Items about one subject replace each other. A component's flags may be repeated, and there the last counts. */
function subjectOf(key: string, item: string): string {
  return key === "node-label" ? item.replace(/=.*/s, "") : key === "node-taint" ? item.replace(/=[^:]*/, "") : item;
}

export function itemsOf(value: Value): readonly Value[] {
  return isList(value) ? value : [value];
}

/** The node's service: the inventory's, over what is left of its inheritance. */
export function serviceOf(
  asked: Asked,
  inherited: K3sInheritance | undefined,
  adopting: boolean,
): Pick<K3sNodeSpec, "environment" | "unitSettings" | "registries"> {
  const { environment, unitSettings, registries } = asked;
  if (!inherited) return { environment, unitSettings, registries };
  const left = leftUnsaid(inherited, asked, false);
  if (adopting) {
    // A drop-in may give what the inventory asks for.
    const met = Object.entries(environment).filter(([name, value]) => inherited.beside?.environment[name] === value);
    return {
      environment: { ...inherited.environment, ...Object.fromEntries(met) },
      unitSettings: inherited.unitSettings,
      registries: registries && inherited.registries,
    };
  }
  return {
    environment: { ...left.environment, ...environment },
    unitSettings: [...left.unitSettings, ...unitSettings],
    registries: registries ?? (inherited.isCopy && inherited.registries),
  };
}

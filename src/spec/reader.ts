import { isDeepStrictEqual } from "node:util";
import { describeOrigin, type Problem } from "../errors.ts";
import type { Value, Variables } from "../inventory/types.ts";
import { Findings, listHosts } from "./findings.ts";
import type { Inheritances } from "./inheritance.ts";
import { type Reading, readOnHosts, show, type VariablesOf } from "./readings.ts";
import { type SettingName, settings, spellingsOf, type ValueOf } from "./settings/index.ts";
import type { Audience, Setting } from "./settings/setting.ts";

export interface ReaderSource {
  readonly variablesOf: VariablesOf;
  /** Each sorted by name. */
  readonly audiences: Readonly<Record<Audience, readonly string[]>>;
  /** Whether any host sets the variable, and it is not waived. */
  readonly isWanted: (variable: string) => boolean;
  /** These beat the tables' defaults. */
  readonly defaults: Variables;
  /** No host has been asked yet, so a value that needs facts is unknown, not wrong. */
  readonly awaitsFacts: boolean;
  /** The hosts that were asked and did not answer. The same goes for their values. */
  readonly unseen?: ReadonlySet<string>;
  readonly inherited?: Inheritances;
  /** By host: settings as they run, which beat the inventory's. Null is unset. */
  readonly running?: ReadonlyMap<string, Variables>;
}

/** One setting across the hosts that use it. */
export interface Column {
  readonly scope: Setting["scope"];
  readonly users: readonly string[];
  /** Only for the hosts that set it. */
  readonly readings: ReadonlyMap<string, Reading>;
  readonly default: Value | undefined;
  readonly parsedDefault: unknown;
  /** For a setting of the whole cluster: the reading that stands for all. */
  readonly shared: Reading | undefined;
  readonly conflicts: boolean;
}

export type Complaint = Pick<Problem, "cause" | "fix" | "host"> & Partial<Pick<Problem, "code">>;

/**
 * Gives settings as typed values, and collects what is wrong with them. A wrong value reads as the default, so that one
 * pass finds every problem. Only what is asked for is read: the columns are the settings that this cluster uses.
 */
export class SettingsReader {
  readonly refusals = new Findings();
  readonly warnings = new Findings();
  readonly columns = new Map<SettingName, Column>();
  readonly source: ReaderSource;

  constructor(source: ReaderSource) {
    this.source = source;
  }

  /** `host` is needed for a setting that may differ between hosts. */
  get<Name extends SettingName>(name: Name, host?: string): ValueOf<Name> {
    const column = this.#column(name);
    return (readingIn(column, name, host)?.value ?? this.#unsetValue(column, name, host)) as ValueOf<Name>;
  }

  #unsetValue(column: Column, name: SettingName, host = ""): unknown {
    const own = column.scope === "host" ? this.source.inherited?.get(host)?.settings[name] : undefined;
    return own === undefined ? column.parsedDefault : this.#parseDefault(name, own ?? undefined);
  }

  /** Undefined where the inventory leaves the setting unset. */
  reading(name: SettingName, host?: string): Reading | undefined {
    return readingIn(this.#column(name), name, host);
  }

  /** Builds once for a run of hosts that agree on the named settings, which must be all that `build` reads of a host. */
  sharing<T>(names: readonly SettingName[], build: (host: string) => T): (host: string) => T {
    const set = names.filter((name) => spellingsOf(name).some(this.source.isWanted));
    const agree = (one: string, other: string): boolean =>
      isDeepStrictEqual(this.source.inherited?.get(one), this.source.inherited?.get(other)) &&
      set.every((name) => this.columns.get(name)?.readings.get(one) === this.columns.get(name)?.readings.get(other));
    let last: { host: string; result: T } | undefined;
    return (host) => {
      if (!last || !agree(last.host, host)) last = { host, result: build(host) };
      return last.result;
    };
  }

  /** False if the value is wrong, disputed or waits for facts, so that `get` gives only a stand-in. */
  isKnown(name: SettingName, host?: string): boolean {
    return !this.#column(name).conflicts && !this.reading(name, host)?.problem;
  }

  lacksFacts(host: string): boolean {
    return this.source.awaitsFacts || (this.source.unseen?.has(host) ?? false);
  }

  /** Refuses a combination of settings, at the first that is set. Nothing is concluded from a stand-in. */
  refuse(names: readonly SettingName[], complaint: Complaint): void {
    this.refusals.add(...this.#locate(names, { code: "setting-conflict", ...complaint }));
  }

  warn(names: readonly SettingName[], complaint: Complaint): void {
    this.warnings.add(...this.#locate(names, { code: "setting-ignored", ...complaint }));
  }

  #locate(names: readonly SettingName[], problem: Problem): Problem[] {
    if (!names.every((name) => this.isKnown(name, problem.host))) return [];
    const at = names.map((name) => this.reading(name, problem.host)?.origin).find(Boolean);
    return [at ? { ...problem, at } : problem];
  }

  #column(name: SettingName): Column {
    const column = this.columns.get(name) ?? this.#readColumn(name);
    this.columns.set(name, column);
    return column;
  }

  #readColumn(name: SettingName): Column {
    const { variablesOf, audiences, isWanted, defaults, unseen, running } = this.source;
    const setting = settings[name];
    let users = audiences[setting.usedBy];
    const readings = readOnHosts(spellingsOf(name).filter(isWanted), setting, users, variablesOf);
    readings.forEach(({ problem }, host) => {
      if (!problem) return;
      if (problem.code !== "template-needs-facts" || !this.lacksFacts(host)) this.refusals.add({ ...problem, host });
      else if (setting.scope === "cluster" && unseen?.has(host)) {
        // The others speak for it.
        readings.delete(host);
        users = users.filter((user) => user !== host);
      }
    });

    readings.forEach((reading, host) => {
      const found = running?.get(host)?.[name];
      if (found === undefined || reading.problem) return;
      readings.set(host, { ...reading, value: this.#parseDefault(name, found ?? undefined) });
    });

    const fallback = defaults[name] ?? setting.default;
    const { scope } = setting;
    const column = { scope, users, readings, default: fallback, parsedDefault: this.#parseDefault(name, fallback) };
    if (scope === "host" || readings.size === 0) return { ...column, shared: undefined, conflicts: false };

    const all = [...readings.values()];
    const faulty = all.find((reading) => reading.problem);
    const conflict = faulty ? undefined : findConflict(name, column);
    if (conflict) this.refusals.add(conflict);
    return { ...column, shared: faulty ?? all[0], conflicts: conflict !== undefined };
  }

  #parseDefault(name: SettingName, fallback: Value | undefined): unknown {
    try {
      return fallback === undefined ? undefined : settings[name].kind.parse(fallback);
    } catch {
      this.refusals.add({
        code: "record-unreadable",
        cause: `the hosts' records remember ${show(fallback)} for ${name}, which is not ${settings[name].kind.label}`,
        fix: "use the kubekeel that last changed this cluster, or a newer one",
      });
      return this.#parseDefault(name, settings[name].default);
    }
  }
}

function readingIn(column: Column, name: SettingName, host: string | undefined): Reading | undefined {
  if (column.scope === "cluster") return column.shared;
  if (host === undefined) throw new Error(`${name} is read for a host`);
  return column.readings.get(host);
}

function findConflict(name: SettingName, column: Omit<Column, "shared" | "conflicts">): Problem | undefined {
  const { users, readings, parsedDefault } = column;
  const voters = settings[name].usedBy === "all" ? [...readings.keys()] : users;
  const valueOn = (host: string): unknown => readings.get(host)?.value ?? parsedDefault;

  const [setter = ""] = readings.keys();
  const reading = readings.get(setter);
  const dissenter = voters.find(
    (host) => readings.get(host) !== reading && !isDeepStrictEqual(valueOn(host), reading?.value),
  );
  if (dissenter === undefined) return undefined;

  const side = (host: string): string => {
    const own = readings.get(host);
    const allies = voters.filter((other) => isDeepStrictEqual(valueOn(other), valueOn(host)));
    const value = own?.secret ? "a secret" : show(own?.value);
    return `${value} on ${listHosts(allies)}${own?.origin ? ` (${describeOrigin(own.origin)})` : ""}`;
  };
  return {
    code: "setting-conflict",
    at: readings.get(dissenter)?.origin ?? reading?.origin,
    cause: `${name} holds for the whole cluster, but is ${side(setter)} and ${side(dissenter)}`,
    fix: "set it once, in group_vars/all",
  };
}

import { dirname, resolve } from "node:path";
import { KubekeelError, type Origin } from "../errors.ts";
import { compareText, fromValue, type Scalar, toValue } from "./data.ts";
import { asFailure, type Cell, Evaluation, freeze } from "./evaluation.ts";
import { factValue, mayBeFact, needsFacts } from "./facts.ts";
import { groupsOf, type Host } from "./graph.ts";
import { shortName } from "./host-names.ts";
import type { Shared } from "./inventory.ts";
import type { Definition } from "./layer.ts";
import { definitionOf, type HostDefinitions, namesOf } from "./precedence.ts";
import { spend } from "./template/budget.ts";
import { type Environment, entryOf } from "./template/builtin.ts";
import { Failure, notDefined } from "./template/failure.ts";
import { LazyMapping, type Py } from "./template/values.ts";
import { expandPath, shownPath, statIfPresent } from "./text.ts";
import type { HostVariables, Inventory, Scope, Value, Variables } from "./types.ts";

/** What the hosts of one inventory share while their variables are rendered. */
interface World {
  readonly scope: Scope;
  readonly shared: Shared;
  readonly evaluation: Evaluation;
  /** The magic variables that are the same for every host. */
  readonly magic: ReadonlyMap<string, Py>;
}

export function variablesOf(
  inventory: Inventory,
  definitions: ReadonlyMap<string, HostDefinitions>,
  scope: Scope,
  shared: Shared,
): (host: string) => HostVariables {
  const views = new Map<string, HostView>();
  const viewOf = (name: Scalar): HostView | undefined => {
    const set = typeof name === "string" ? definitions.get(name) : undefined;
    if (!set) return undefined;
    const view = views.get(set.host.name) ?? new HostView(set, world);
    views.set(set.host.name, view);
    return view;
  };

  const hosts = freeze([...inventory.hosts]);
  const magic = new Map<string, Py>([
    ["groups", freeze(new Map([...inventory.groups].map(([name, members]) => [name, [...members]])))],
    [
      "hostvars",
      new LazyMapping(
        () => definitions.keys(),
        (name) => viewOf(name)?.hostvars,
      ),
    ],
    ["playbook_dir", shared.config.playbookDirectory],
    ["ansible_config_file", shared.config.file ?? null],
    ["ansible_check_mode", false],
    ["ansible_play_hosts", hosts],
    ["ansible_play_hosts_all", hosts],
    ["ansible_play_batch", hosts],
    ["play_hosts", hosts],
  ]);
  const world = { scope, shared, magic, evaluation: new Evaluation(shared.vault, shared.secrets) };

  return (host) => {
    const view = viewOf(host);
    if (view) return view.variables;
    throw new KubekeelError({
      code: "usage",
      host,
      cause: "the inventory has no such host",
      fix: "name one that it has",
    });
  };
}

const hostMagic: Readonly<Record<string, (host: Host) => Py>> = {
  inventory_hostname: ({ name }) => name,
  inventory_hostname_short: ({ name }) => shortName(name),
  inventory_file: ({ source }) => source ?? null,
  inventory_dir: ({ source }) => (source === undefined ? null : dirname(source)),
  group_names: (host) =>
    groupsOf(host)
      .map(({ name }) => name)
      .filter((name) => name !== "all")
      .sort(compareText),
};

/** What Ansible's connection adds while a task runs, and so not in `hostvars`. */
const connectionAliases = new Map([
  ["ansible_host", "ansible_ssh_host"],
  ["ansible_ssh_host", "ansible_host"],
  ["ansible_user", "ansible_ssh_user"],
  ["ansible_ssh_user", "ansible_user"],
  ["ansible_port", "ansible_ssh_port"],
  ["ansible_ssh_port", "ansible_port"],
]);

/** The variables of one host. */
class HostView {
  readonly variables: HostVariables;
  /** As other hosts see them: with no role defaults. */
  readonly hostvars: LazyMapping;
  readonly #set: HostDefinitions;
  readonly #world: World;
  readonly #environment: Environment;
  readonly #cells = new Map<string, Cell>();

  constructor(set: HostDefinitions, world: World) {
    this.#set = set;
    this.#world = world;
    this.#environment = {
      cwd: world.shared.config.playbookDirectory,
      env: world.shared.around.env,
      variable: (name) => this.#inTemplate(name),
      readFile: (path) => this.#readFile(path),
      markSecret: (text) => world.evaluation.markSecret(text),
    };
    this.hostvars = new LazyMapping(
      () => this.#keys(),
      (name) =>
        typeof name === "string" ? firstOf(this.#withoutDefaults(name), () => this.#unknownFact(name)) : undefined,
    );
    this.variables = {
      names: () => namesOf(set),
      origin: (name) => this.#origin(name),
      raw: (name) => {
        const definition = definitionOf(set, name);
        return definition && toValue(definition.value);
      },
      get: (name) => this.#get(name),
      isSecret: (name) => {
        asFailure(() => this.#get(name));
        return world.evaluation.touchedSecret;
      },
      file: (path, folder) => this.#file(path, folder),
    };
  }

  #origin(name: string): Origin | undefined {
    const definition = definitionOf(this.#set, name);
    return definition && { file: definition.file, line: definition.line };
  }

  #get(name: string): Value | undefined {
    return this.#world.evaluation.finish(() => this.#withDefaults(name), this.#origin(name));
  }

  #file(name: string, folder: "files" | "templates"): string | undefined {
    const { evaluation, shared } = this.#world;
    const environment = this.#environment;
    const places = name.startsWith("~")
      ? [expandPath(name, environment)]
      : [resolve(environment.cwd, folder, name), resolve(environment.cwd, name)];
    const path = places.find((place) => statIfPresent(place)?.isFile());
    if (path === undefined) return undefined;

    const place = { name, file: shownPath(path, shared.around.cwd) };
    const content = evaluation.finish(
      () => {
        const data = this.#readFile(path) ?? "";
        return folder === "files" ? data : evaluation.read({ data, place, environment });
      },
      { file: place.file },
    );
    // A template that is one expression keeps its type.
    return typeof content === "string" ? content : JSON.stringify(content);
  }

  #keys(): Set<string> {
    return new Set([...namesOf(this.#set), ...Object.keys(this.#facts() ?? {}), ...Object.keys(hostMagic), "groups"]);
  }

  #facts(): Variables | undefined {
    return this.#world.scope.facts?.(this.#set.host.name);
  }

  /** From the top: magic variables, `-e`, facts, the inventory. */
  #withoutDefaults(name: string): Py | undefined {
    const { magic, shared } = this.#world;
    const ofHost = entryOf(hostMagic, name);
    if (ofHost) return ofHost(this.#set.host);
    if (magic.has(name)) return magic.get(name);
    const fact = shared.precedence.extraVars.has(name) ? undefined : entryOf(this.#facts() ?? {}, name);
    if (fact !== undefined) return factValue(fact);
    const definition = definitionOf(this.#set, name);
    return definition && this.#read(name, () => definition);
  }

  #withDefaults(name: string): Py | undefined {
    return firstOf(this.#withoutDefaults(name), () => {
      const value = entryOf(this.#world.scope.defaults ?? {}, name);
      return value === undefined
        ? undefined
        : this.#read(name, () => ({ value: fromValue(value), file: `the default of ${name}` }));
    });
  }

  #inTemplate(name: string): Py {
    const value = this.#withDefaults(name);
    if (value !== undefined) return value;
    if (name === "vars")
      return new LazyMapping(
        () => this.#keys(),
        (key) => firstOf(this.#withDefaults(String(key)), () => this.#unknownFact(String(key))),
      );
    const alias = connectionAliases.get(name);
    const aliased = alias === undefined ? undefined : this.#withDefaults(alias);
    if (aliased !== undefined) return aliased;
    if (alias?.endsWith("_host")) return this.#set.host.name;
    return this.#unknownFact(name) ?? notDefined(name);
  }

  #unknownFact(name: string): Py | undefined {
    if (mayBeFact(name) && !this.#facts()) return needsFacts(name);
    return name === "ansible_facts" ? new Map() : undefined;
  }

  #read(name: string, define: () => Definition): Py {
    let cell = this.#cells.get(name);
    if (!cell) {
      const { value, file, line, secret } = define();
      cell = { data: value, place: { name, file, line, secret }, environment: this.#environment };
      this.#cells.set(name, cell);
    }
    return this.#world.evaluation.read(cell);
  }

  #readFile(path: string): string | undefined {
    if (!statIfPresent(path)?.isFile()) return undefined;
    const read = asFailure(() => this.#world.shared.documents.text(path));
    if (read instanceof Failure) throw read;
    spend(100 + read.text.length / 16);
    if (read.secret) this.#world.evaluation.markSecret(read.text);
    return read.text;
  }
}

/** As `??`, but null is a value. */
function firstOf(value: Py | undefined, otherwise: () => Py | undefined): Py | undefined {
  return value === undefined ? otherwise() : value;
}

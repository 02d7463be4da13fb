import type { Value, Variables } from "../../../inventory/types.ts";
import type { Strings } from "../../cluster.ts";
import type { K3sInheritance } from "../../inheritance/k3s.ts";
import type { K3sNodeSpec } from "../../k3s.ts";
import { addUp, toOptions } from "../../k3s-options/kinds.ts";
import { optionOfVariable, options, refusedOptions } from "../../k3s-options/table.ts";
import { isList } from "../../kinds.ts";
import type { Complaint, SettingsReader } from "../../reader.ts";
import { namesIn, type SettingName, settings } from "../../settings/index.ts";
import { k3sOptions } from "../../settings/k3s.ts";
import { meantName } from "../../unhonoured/spelling.ts";
import { isAdopting, itemsOf, unsaid } from "./inherited.ts";

const environmentSettings = ["extra_install_envs", "proxy_env", "k3s_service_env_vars", "extra_service_envs"] as const;
const variableSettings = namesIn(k3sOptions);

/** The weakest first. The last is the command line. */
const wholeSettings = {
  server: ["k3s_server", "k3s_agent", "server_config_yaml", "extra_server_args"],
  agent: ["k3s_agent", "agent_config_yaml", "extra_agent_args"],
} as const;

/** No node inherits these, so they count during an adoption too. */
const checkedKeys = /^(cluster-init|server|(agent-)?token)$/;

/** What k3s's install script hands on to the service. */
export const keptByInstaller = /^(K3S_|CONTAINERD_|(no|https?|all)_proxy$)/i;

/** One node's options, from all the variables that can hold them, and where each came from. */
export class NodeOptions {
  readonly host: string;
  readonly role: K3sNodeSpec["role"];
  /** Without the variables that stand for an option. */
  readonly environment: Strings;
  /** False while a variable is wrong or waits for facts, so that nothing follows from an option's absence. */
  readonly isKnown: boolean;
  /** What the inventory says, without what the node has inherited. */
  readonly asked: Variables;
  readonly inherited?: K3sInheritance;
  readonly #read: SettingsReader;
  readonly #found = new Map<string, { value: Value; from?: SettingName }>();

  constructor(read: SettingsReader, host: string, role: K3sNodeSpec["role"]) {
    this.#read = read;
    this.host = host;
    this.role = role;
    this.environment = Object.fromEntries(environmentSettings.flatMap((name) => this.#takeEnvironment(name)));
    for (const name of variableSettings) this.#takeVariable(name);
    // ansible-role-k3s lays `k3s_agent` over `k3s_server` key by key.
    for (const name of wholeSettings[role]) this.#take(name, read.get(name, host) ?? {}, name === "k3s_agent");

    const sources = [...environmentSettings, ...variableSettings, ...wholeSettings[role]];
    this.isKnown = sources.every((name) => read.isKnown(name, host));
    for (const key of [...this.#found.keys()]) this.#judge(key);

    this.inherited = read.source.inherited?.get(host)?.k3s;
    // k3s-ansible leaves k3s its usual path, and makes that a link.
    if (this.#found.get("data-dir")?.value === this.inherited?.dataDirTarget) this.#found.delete("data-dir");
    this.asked = this.all;
    if (this.inherited) this.#inherit(this.inherited);
  }

  /** For `config.yaml`, so without what only a drop-in gives. */
  get all(): Variables {
    return Object.fromEntries([...this.#found].map(([key, { value }]) => [key, value]));
  }

  get(key: string): Value | undefined {
    const [own, beside] = [this.#found.get(key)?.value, this.inherited?.beside?.options[key]];
    return own === undefined ? beside : addUp(beside, own);
  }

  text(key: string): string | undefined {
    return this.get(key)?.toString();
  }

  /** Also splits the pairs of a dual-stack cluster. */
  list(key: string): readonly string[] {
    const value = this.get(key);
    return isList(value) ? value.map(String) : (value?.toString().split(",") ?? []);
  }

  /** Refuses at the variable that holds the first of the keys. */
  refuse(keys: readonly string[], complaint: Complaint): void {
    this.#read.refuse(this.#sourcesOf(keys), { host: this.host, ...complaint });
  }

  warn(keys: readonly string[], complaint: Complaint): void {
    this.#read.warn(this.#sourcesOf(keys), { host: this.host, ...complaint });
  }

  #inherit({ options: inherited, beside }: K3sInheritance): void {
    const adopting = isAdopting(this.#read);
    for (const [key, { value, from }] of adopting ? this.#found : []) {
      if (checkedKeys.test(key)) continue;
      // What a drop-in gives runs too.
      const given = itemsOf(beside?.options[key] ?? []).map(String);
      const met = itemsOf(value).filter((item) => given.includes(String(item)));
      if (met.length === 0) this.#found.delete(key);
      else this.#found.set(key, { value: isList(value) ? met : value, from });
    }
    for (const [key, value] of Object.entries(unsaid(inherited, this.all, false))) {
      const { value: asked, from } = this.#found.get(key) ?? {};
      this.#found.set(key, { value: asked === undefined ? value : [...itemsOf(value), ...itemsOf(asked)], from });
    }
  }

  #sourcesOf(keys: readonly string[]): SettingName[] {
    return keys.flatMap((key) => this.#found.get(key)?.from ?? []);
  }

  #takeEnvironment(name: (typeof environmentSettings)[number]): [string, string][] {
    const given = Object.entries(this.#read.get(name, this.host) ?? {});
    const kept = name === "extra_install_envs" ? given.filter(([variable]) => keptByInstaller.test(variable)) : given;
    const asOptions = kept.flatMap(([variable, value]) => {
      const key = optionOfVariable.get(variable);
      return key ? [[key, value] as const] : [];
    });
    this.#take(name, toOptions(asOptions));
    return kept.filter(([variable]) => !optionOfVariable.has(variable));
  }

  #takeVariable(name: SettingName): void {
    const value = this.#read.get(name, this.host) as Value | undefined;
    if (value === undefined || value === false) return;
    const [key = "", fixed] = (settings[name].sets ?? "").split("=");
    this.#take(name, fixed === undefined ? { [key]: value } : toOptions([[key, fixed]]));
  }

  #take(from: SettingName, layer: Variables, replacesRole = false): void {
    for (const [key, value] of Object.entries(layer)) {
      const earlier = this.#found.get(key);
      const replaces = replacesRole && earlier?.from === "k3s_server";
      this.#found.set(key, { value: replaces ? value : addUp(earlier?.value, value), from });
      if (earlier?.from && key.endsWith("token") && earlier.value !== value) {
        const [one, other] = [earlier.from, from].map((name) => this.#read.reading(name, this.host)?.variable);
        this.refuse([key], {
          cause: `${one} and ${other} give different values for ${key}`,
          fix: "remove one of them",
        });
      }
    }
  }

  #judge(key: string): void {
    const known = options.get(key);
    if (!known) {
      const meant = meantName(
        key,
        [...options.keys()].map((each) => each.replaceAll("-", "_")),
      );
      this.warn([key], {
        code: "setting-misspelt",
        cause: `${key} is no option of k3s that kubekeel knows, and is passed on unchecked`,
        fix: meant ? `did you mean ${meant.replaceAll("_", "-")}?` : `check it against \`k3s ${this.role} --help\``,
      });
    } else if (known.serverOnly && this.role === "agent") {
      this.warn([key], {
        cause: `${key} is left out for agents, which lack that option`,
        fix: "set it for the servers",
      });
      this.#found.delete(key);
    } else if (Object.hasOwn(refusedOptions, key) && this.get(key) !== false) {
      const cause = `the option ${key} cannot be honoured: kubekeel ${refusedOptions[key]}`;
      this.refuse([key], { code: "setting-unsupported", cause, fix: "remove it" });
    }
  }
}

import type { Origin, Problem } from "../errors.ts";

/** A variable's value once vault and templates are dealt with. */
export type Value = null | boolean | number | string | readonly Value[] | { readonly [key: string]: Value };

export type Variables = Readonly<Record<string, Value>>;

export interface InventoryOptions {
  /** Files, directories, scripts or comma-separated host lists, as `-i`. Default: what `ansible.cfg` names. */
  readonly inventory?: string | readonly string[];
  /** As `-e`: `key=value` pairs, JSON, YAML or `@file`; or the variables themselves. */
  readonly extraVars?: readonly (string | Variables)[];
  /** As `--vault-id` and `--vault-password-file`: `[label@]file`, `[label@]script` or `[label@]prompt`. */
  readonly vaultIds?: readonly string[];
  /** Answers a `prompt` vault ID. */
  readonly askVaultPassword?: (label: string) => Promise<string>;
  /** For `ANSIBLE_*`, `HOME`, the `env` lookup, proxies and scripts. Default: none, as the library reads no environment. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** Where relative paths start and `ansible.cfg` is looked for. Default: the process's directory. */
  readonly cwd?: string;
}

/** What `ansible.cfg` and `ANSIBLE_*` say about connections. Flags and host variables beat these. */
export interface AnsibleSettings {
  readonly remoteUser?: string;
  readonly remotePort?: number;
  readonly privateKeyFile?: string;
  readonly hostKeyChecking?: boolean;
  readonly timeoutSeconds?: number;
  readonly forks?: number;
  readonly become?: boolean;
  readonly becomeMethod?: string;
  readonly becomeUser?: string;
  readonly sshArgs?: string;
  readonly sshCommonArgs?: string;
  readonly sshExtraArgs?: string;
  readonly sshExecutable?: string;
}

/** What a playbook run would add to the inventory's own variables. */
export interface Scope {
  /** Role defaults: the lowest precedence. They may hold templates. */
  readonly defaults?: Variables;
  /** A host's facts under Ansible's names. Without them, a template that needs one fails with `template-needs-facts`. */
  readonly facts?: (host: string) => Variables | undefined;
}

export interface HostVariables {
  /** The names that the inventory or `-e` set for this host; no defaults, facts or magic variables. */
  names(): readonly string[];
  /** Where the winning value was set; undefined if the inventory and `-e` do not set it. */
  origin(name: string): Origin | undefined;
  /** The winning value as written, with templates unrendered and `!vault` text left encrypted. Never throws. */
  raw(name: string): Value | undefined;
  /** The rendered value, a default's or a fact's too; undefined if there is none. Throws a coded error with file and line. */
  get(name: string): Value | undefined;
  /** Whether rendering the value uses anything from a vault or the `password` lookup. Never throws. */
  isSecret(name: string): boolean;
  /** A file as `copy` finds it under `files`, or as `template` finds and renders it; undefined if there is none. */
  file(path: string, folder: "files" | "templates"): string | undefined;
}

export interface ListedGroup {
  readonly children?: readonly string[];
  /** Only those that the group lists itself. */
  readonly hosts?: readonly string[];
}

export interface ListedHosts {
  /** A host with no variables is left out. */
  readonly hostvars: Readonly<Record<string, Variables>>;
  readonly profile: string;
}

/** The JSON of `ansible-inventory --list`: every group that is not empty, beside `_meta`. */
export interface InventoryListing {
  readonly _meta: ListedHosts;
  readonly [group: string]: ListedGroup | ListedHosts;
}

export interface Inventory {
  /** In Ansible's order. */
  readonly hosts: readonly string[];
  /** Every group, with the hosts of its children included. */
  readonly groups: ReadonlyMap<string, readonly string[]>;
  readonly settings: AnsibleSettings;
  readonly warnings: readonly Problem[];
  /** The file or directory that holds a group's variables, whether or not the group exists. */
  groupVarsPath(group: string): string | undefined;
  /** The inventory with groups that a playbook makes at run time (`group_by`), so that their `group_vars` apply. */
  withGroups(members: Readonly<Record<string, readonly string[]>>): Inventory;
  /** Lazy and cached: nothing is rendered until it is asked for. */
  variables(scope?: Scope): (host: string) => HostVariables;
  /** The hosts that match a `--limit` pattern. */
  match(pattern: string): readonly string[];
  /** What `ansible-inventory --list` prints, for all hosts or for some. */
  list(hosts?: readonly string[]): InventoryListing;
  /** The secret texts that rendering has used so far, to be masked wherever they might be shown. */
  secrets(): readonly string[];
}

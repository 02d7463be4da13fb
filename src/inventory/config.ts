import { dirname, join } from "node:path";
import { KubekeelError, type Origin, type Problem } from "../errors.ts";
import { syntaxError } from "./failures.ts";
import { expandPath, readText, type Surroundings, shownPath, statIfPresent } from "./text.ts";
import type { AnsibleSettings } from "./types.ts";

/** What `ansible.cfg` and `ANSIBLE_*` say. Paths are absolute. */
export interface Config {
  readonly file?: string;
  readonly inventory: readonly string[];
  readonly playbookDirectory: string;
  readonly mergeHashes: boolean;
  readonly replaceGroupCharacters: boolean;
  readonly duplicateKeys: string;
  readonly precedence: readonly string[];
  readonly ignoredExtensions: readonly string[];
  readonly ignoredPatterns: readonly RegExp[];
  readonly yamlExtensions: readonly string[];
  readonly vaultIds: readonly string[];
  readonly vaultPasswordFile?: string;
  readonly askVaultPassword: boolean;
  readonly settings: AnsibleSettings;
}

const defaultPrecedence = [
  "all_inventory",
  "groups_inventory",
  "all_plugins_inventory",
  "all_plugins_play",
  "groups_plugins_inventory",
  "groups_plugins_play",
];
const defaultIgnored = [".pyc", ".pyo", ".swp", ".bak", "~", ".rpm", ".md", ".txt", ".rst", ".orig", ".cfg", ".retry"];

interface Entry {
  readonly name: string;
  readonly text: string;
  readonly at: Origin;
  /** Where a relative path starts. */
  readonly base: Surroundings;
}

export function readConfig(around: Surroundings, warnings: Problem[]): Config {
  const file = findConfigFile(around, warnings);
  const entries = file ? parseConfigFile(file, around) : new Map<string, Entry>();

  /** Takes `ANSIBLE_*` names and `section.key` names, the strongest first. */
  function read<T>(convert: (entry: Entry) => T, ...names: readonly string[]): T | undefined {
    for (const name of names) {
      const text = around.env[name];
      const entry = text === undefined ? entries.get(name) : { name, text, at: { file: name }, base: around };
      if (entry) return convert(entry);
    }
    return undefined;
  }

  const groupCharacters = read(text, "ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS", "defaults.force_valid_group_names");
  return {
    file,
    inventory: read(paths, "ANSIBLE_INVENTORY", "defaults.inventory") ?? [],
    playbookDirectory: read(path, "ANSIBLE_PLAYBOOK_DIR", "defaults.playbook_dir") ?? around.cwd,
    mergeHashes: read(text, "ANSIBLE_HASH_BEHAVIOUR", "defaults.hash_behaviour") === "merge",
    replaceGroupCharacters: groupCharacters === "always" || groupCharacters === "silently",
    duplicateKeys: read(text, "ANSIBLE_DUPLICATE_YAML_DICT_KEY", "defaults.duplicate_dict_key") ?? "warn",
    precedence: read(list, "ANSIBLE_PRECEDENCE", "defaults.precedence") ?? defaultPrecedence,
    ignoredExtensions:
      read(list, "ANSIBLE_INVENTORY_IGNORE", "inventory.ignore_extensions", "defaults.inventory_ignore_extensions") ??
      defaultIgnored,
    ignoredPatterns:
      read(
        patterns,
        "ANSIBLE_INVENTORY_IGNORE_REGEX",
        "inventory.ignore_patterns",
        "defaults.inventory_ignore_patterns",
      ) ?? [],
    yamlExtensions: read(list, "ANSIBLE_YAML_FILENAME_EXT", "defaults.yaml_valid_extensions") ?? [
      ".yml",
      ".yaml",
      ".json",
    ],
    vaultIds: read(list, "ANSIBLE_VAULT_IDENTITY_LIST", "defaults.vault_identity_list") ?? [],
    vaultPasswordFile: read(path, "ANSIBLE_VAULT_PASSWORD_FILE", "defaults.vault_password_file"),
    askVaultPassword: read(boolean, "ANSIBLE_ASK_VAULT_PASS", "defaults.ask_vault_pass") ?? false,
    settings: {
      remoteUser: read(text, "ANSIBLE_REMOTE_USER", "defaults.remote_user"),
      remotePort: read(integer, "ANSIBLE_REMOTE_PORT", "defaults.remote_port"),
      privateKeyFile: read(path, "ANSIBLE_PRIVATE_KEY_FILE", "defaults.private_key_file"),
      hostKeyChecking: read(
        boolean,
        "ANSIBLE_SSH_HOST_KEY_CHECKING",
        "ANSIBLE_HOST_KEY_CHECKING",
        "ssh_connection.host_key_checking",
        "defaults.host_key_checking",
      ),
      timeoutSeconds: read(
        integer,
        "ANSIBLE_SSH_TIMEOUT",
        "ANSIBLE_TIMEOUT",
        "ssh_connection.timeout",
        "defaults.timeout",
      ),
      forks: read(integer, "ANSIBLE_FORKS", "defaults.forks"),
      become: read(boolean, "ANSIBLE_BECOME", "privilege_escalation.become"),
      becomeMethod: read(text, "ANSIBLE_BECOME_METHOD", "privilege_escalation.become_method"),
      becomeUser: read(text, "ANSIBLE_BECOME_USER", "privilege_escalation.become_user"),
      sshArgs: read(text, "ANSIBLE_SSH_ARGS", "ssh_connection.ssh_args"),
      sshCommonArgs: read(text, "ANSIBLE_SSH_COMMON_ARGS", "ssh_connection.ssh_common_args"),
      sshExtraArgs: read(text, "ANSIBLE_SSH_EXTRA_ARGS", "ssh_connection.ssh_extra_args"),
      sshExecutable: read(text, "ANSIBLE_SSH_EXECUTABLE", "ssh_connection.ssh_executable"),
    },
  };
}

function findConfigFile(around: Surroundings, warnings: Problem[]): string | undefined {
  const { cwd, env } = around;
  const named = env.ANSIBLE_CONFIG && expandPath(env.ANSIBLE_CONFIG, around);
  const chosen = named && statIfPresent(named)?.isDirectory() ? join(named, "ansible.cfg") : named;
  if (chosen && statIfPresent(chosen)) return chosen;

  const local = join(cwd, "ansible.cfg");
  if (statIfPresent(local)) {
    // Anyone could have put it there, and it may name programs to run.
    const worldWritable = (statIfPresent(cwd)?.mode ?? 0) & 0o002;
    if (!worldWritable) return local;
    warnings.push({
      code: "setting-ignored",
      at: { file: "ansible.cfg" },
      cause: "the file is not read, since anyone may write to its directory",
      fix: "run `chmod o-w .`, or name the file in ANSIBLE_CONFIG",
    });
  }
  const others = [env.HOME && join(env.HOME, ".ansible.cfg"), "/etc/ansible/ansible.cfg"];
  return others.find((candidate) => candidate && statIfPresent(candidate));
}

/** Python's `configparser`, as Ansible sets it up: only `;` starts a comment within a line. */
function parseConfigFile(path: string, around: Surroundings): Map<string, Entry> {
  const file = shownPath(path, around.cwd);
  const base = { ...around, cwd: dirname(path) };
  const entries = new Map<string, Entry>();
  let section: string | undefined;
  let open: { name: string; indent: number } | undefined;

  for (const [index, written] of readText(path, file).split("\n").entries()) {
    const line = written.replace(/(^|\s);.*/, "").trim();
    if (line === "" || line.startsWith("#")) continue;
    const at = { file, line: index + 1 };
    const indent = written.search(/\S/);
    const continued = open && indent > open.indent ? entries.get(open.name) : undefined;
    const header = /^\[(.+)\]/.exec(line);
    const separator = line.search(/[=:]/);
    if (continued) {
      entries.set(continued.name, { ...continued, text: `${continued.text}\n${line}` });
    } else if (header) {
      section = header[1];
      open = undefined;
    } else if (section !== undefined && separator > 0) {
      const name = `${section}.${line.slice(0, separator).trim().toLowerCase()}`;
      entries.set(name, { name, text: line.slice(separator + 1).trim(), at, base });
      open = { name, indent };
    } else {
      throw syntaxError(at, "expected `key = value` below a `[section]`", "correct the line, or comment it out");
    }
  }
  return entries;
}

export function unquote(text: string): string {
  return /^(["']).*(?<!\\)\1$|^(["'])\2$/s.test(text) ? text.slice(1, -1) : text;
}

function text(entry: Entry): string | undefined {
  return unquote(entry.text) || undefined;
}

function list(entry: Entry): string[] {
  return entry.text
    .split(",")
    .map((item) => unquote(item.trim()))
    .filter(Boolean);
}

function path(entry: Entry): string | undefined {
  return entry.text ? expandPath(unquote(entry.text), entry.base) : undefined;
}

function paths(entry: Entry): string[] {
  return list(entry).map((item) => expandPath(item, entry.base));
}

function boolean(entry: Entry): boolean {
  const word = unquote(entry.text).trim();
  if (/^(y|yes|on|1|true|t)$/i.test(word)) return true;
  if (/^(n|no|off|0|false|f|)$/i.test(word)) return false;
  // Ansible reads any other word as false, which would turn `host_key_checking = True # note` off.
  throw wrongSetting(entry, "true or false");
}

function integer(entry: Entry): number {
  if (!/^\s*\d+\s*$/.test(entry.text)) throw wrongSetting(entry, "a whole number");
  return Number(entry.text);
}

function patterns(entry: Entry): RegExp[] {
  try {
    return list(entry).map((pattern) => new RegExp(pattern));
  } catch {
    throw wrongSetting(entry, "a list of regular expressions");
  }
}

function wrongSetting({ name, at }: Entry, wanted: string): KubekeelError {
  return new KubekeelError({
    code: "setting-invalid",
    at,
    cause: `${name} must be ${wanted}`,
    fix: "correct the value; within a line of ansible.cfg, only `;` starts a comment",
  });
}

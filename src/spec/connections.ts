import { join, resolve } from "node:path";
import type { AnsibleSettings, Inventory, InventoryOptions } from "../inventory/types.ts";
import type { Login, Target } from "../ssh/types.ts";
import { shellWords } from "./formats.ts";
import type { Kind } from "./kinds.ts";
import type { SettingsReader } from "./reader.ts";
import { userName } from "./settings/connection.ts";

/** Ansible's connection flags. A host's variables beat them, and they beat `ansible.cfg`. */
export interface ConnectionFlags {
  /** As `-u`: the login user. Default: what `ansible.cfg` or the user's SSH configuration says. */
  readonly user?: string;
  /** As `-b`: use sudo even where the inventory says not to. Default: sudo is used unless it says so. */
  readonly become?: boolean;
  /** The answer to `-K`. Default: sudo must not ask. */
  readonly becomePassword?: string;
  /** The answer to `-k`. Default: the login uses a key. */
  readonly password?: string;
  /** As `--private-key`. Default: the agent's keys and OpenSSH's usual files. */
  readonly privateKey?: string;
  /** As `--ssh-common-args`: split as a shell would, and never run by one. Default: none. */
  readonly sshCommonArgs?: string;
}

export interface ConnectionContext {
  readonly flags: ConnectionFlags & Pick<InventoryOptions, "env" | "cwd">;
  readonly config: AnsibleSettings;
  /** The host that the others are reached through. */
  readonly bastion: string | undefined;
}

/** Kubespray's jump host: the one called `bastion`, or one from the group of that name. */
export function findBastion(inventory: Inventory): string | undefined {
  return inventory.hosts.includes("bastion") ? "bastion" : inventory.groups.get("bastion")?.toSorted()[0];
}

export function readTarget(read: SettingsReader, host: string, context: ConnectionContext): Target {
  const { flags, config } = context;
  const login = readLogin(read, host, context);
  const local = read.get("ansible_connection", host)?.endsWith("local") ?? false;
  const jumps = !local && context.bastion !== host && !hasOwnProxy(login.sshArgs);
  const become = flags.become === true || (read.get("ansible_become", host) ?? config.become ?? true);
  if (become) checkEscalation(read, host, login, config);

  return {
    name: host,
    ...login,
    local,
    bastion: jumps && context.bastion !== undefined ? readLogin(read, context.bastion, context) : undefined,
    become,
    becomePassword: read.get("ansible_become_password", host) ?? flags.becomePassword,
    sshExecutable: read.get("ansible_ssh_executable", host) ?? config.sshExecutable,
    connectTimeoutSeconds: read.get("ansible_timeout", host) ?? config.timeoutSeconds,
  };
}

function readLogin(read: SettingsReader, host: string, { flags, config }: ConnectionContext): Login {
  const given = <T>(source: string, kind: Kind<T>, value: string | undefined): T | undefined => {
    try {
      return value === undefined ? undefined : kind.parse(value);
    } catch {
      read.refusals.add({ code: "usage", cause: `${source} is not ${kind.label}`, fix: "correct it" });
      return undefined;
    }
  };

  const key = read.get("ansible_private_key_file", host) ?? flags.privateKey ?? config.privateKeyFile;
  const checksHostKeys = read.get("ansible_host_key_checking", host) ?? config.hostKeyChecking ?? true;
  // In Ansible's order, which matters: `ssh` keeps the first value of an option.
  const sshArgs = [
    read.get("ansible_ssh_args", host) ?? given("Ansible's ssh_args", shellWords, config.sshArgs),
    checksHostKeys ? [] : ["-o", "StrictHostKeyChecking=no"],
    read.get("ansible_ssh_common_args", host) ??
      given("--ssh-common-args", shellWords, flags.sshCommonArgs) ??
      given("Ansible's ssh_common_args", shellWords, config.sshCommonArgs),
    read.get("ansible_ssh_extra_args", host) ?? given("Ansible's ssh_extra_args", shellWords, config.sshExtraArgs),
  ];
  return {
    address: read.get("ansible_host", host) ?? host,
    port: read.get("ansible_port", host) ?? config.remotePort,
    user: read.get("ansible_user", host) ?? given("the login user", userName, flags.user ?? config.remoteUser),
    password: read.get("ansible_password", host) ?? flags.password,
    privateKeyFile: key ? locate(key, flags) : undefined,
    sshArgs: sshArgs.flatMap((words) => words ?? []),
  };
}

function locate(file: string, { env, cwd }: ConnectionContext["flags"]): string {
  if (!file.startsWith("~")) return resolve(cwd ?? "", file);
  // What is left unexpanded here, `ssh` expands.
  return file.startsWith("~/") && env?.HOME ? join(env.HOME, file.slice(2)) : file;
}

function hasOwnProxy(sshArgs: readonly string[]): boolean {
  return sshArgs.some((word) => word.startsWith("-J") || /^(-o)?\s*proxy(command|jump)\b/i.test(word));
}

function checkEscalation(read: SettingsReader, host: string, login: Login, config: AnsibleSettings): void {
  const method = read.get("ansible_become_method", host) ?? config.becomeMethod ?? "sudo";
  if (login.user !== "root" && !/^(ansible\.builtin\.)?sudo$/.test(method)) {
    read.refuse(["ansible_become_method"], {
      code: "setting-unsupported",
      host,
      cause: `ansible_become_method is ${JSON.stringify(method)}, and kubekeel supports only sudo`,
      fix: "set it to sudo, or log in as root",
    });
  }
  const user = read.get("ansible_become_user", host) ?? config.becomeUser ?? "root";
  if (user !== "root") {
    read.refuse(["ansible_become_user"], {
      code: "setting-unsupported",
      host,
      cause: `ansible_become_user is ${JSON.stringify(user)}, and kubekeel needs root`,
      fix: "set it to root",
    });
  }
}

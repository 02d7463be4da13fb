import { readFileSync } from "node:fs";
import { join } from "node:path";
import { KubekeelError } from "../errors.ts";
import type { Login } from "./types.ts";

/** ssh keeps the first value that it meets, so these come last and yield to everything of the user's. */
const defaults = `
Host *
  BatchMode yes
  ConnectTimeout 15
  ServerAliveInterval 10
  ServerAliveCountMax 6
  NumberOfPasswordPrompts 1
  # OpenSSH's own set, with the ciphers that processors accelerate first.
  Ciphers aes128-gcm@openssh.com,aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,aes128-ctr,aes192-ctr,aes256-ctr
`;

export interface Invocation {
  readonly login: Login;
  readonly configFile: string;
  readonly logFile: string;
  readonly controlPath: string;
  readonly master: boolean;
  /** Options that beat the user's. */
  readonly owned?: readonly string[];
  /** Options that yield to the user's arguments, and beat the configuration files. */
  readonly preferred?: readonly string[];
}

/** The arguments of `ssh`, up to and including the destination. */
export function sshArguments(invocation: Invocation): string[] {
  const { login, configFile, logFile, controlPath, master, owned = [], preferred = [] } = invocation;
  const asOptions = (options: readonly string[]): string[] => options.flatMap((option) => ["-o", option]);
  return [
    ...asOptions([
      `ControlMaster=${master ? "yes" : "no"}`,
      "ControlPersist=no",
      "RemoteCommand=none",
      "LogLevel=ERROR",
      `BatchMode=${login.password === undefined ? "yes" : "no"}`,
      ...(master ? [] : ["ClearAllForwardings=yes"]),
      ...owned,
    ]),
    // -q would hide why a connection failed.
    ...login.sshArgs.filter((argument) => argument !== "-q"),
    ...asOptions(preferred),
    ...(login.port === undefined ? [] : ["-p", String(login.port)]),
    ...(login.user === undefined ? [] : ["-l", login.user]),
    ...(login.privateKeyFile === undefined ? [] : ["-i", login.privateKeyFile]),
    // Of these flags the last one wins, unlike with -o.
    ...["-F", configFile, "-E", logFile, "-S", controlPath, "-T"],
    "--",
    login.address,
  ];
}

/** The configuration that ssh would have read with these arguments, followed by kubekeel's defaults. */
export function sshConfig(host: string, sshArgs: readonly string[], home: string): string {
  const flag = sshArgs.findLastIndex((argument) => argument.startsWith("-F"));
  if (flag < 0) return `Include "${join(home, ".ssh/config")}"\nInclude /etc/ssh/ssh_config\n${defaults}`;

  const named = sshArgs[flag]?.slice(2) || sshArgs[flag + 1] || "";
  if (named === "none") return defaults;
  try {
    // Copied, since `Include` refuses a group-writable file that -F accepts.
    return `${readFileSync(named.replace(/^~(?=\/)/, home), "utf8")}\n${defaults}`;
  } catch (error) {
    throw new KubekeelError({
      code: "setting-invalid",
      host,
      cause: `the SSH configuration "${named}" cannot be read (${(error as NodeJS.ErrnoException).code})`,
      fix: "correct the path after -F in the SSH arguments",
    });
  }
}

/** ssh pastes the address and the user into a ProxyCommand's shell line, so they must mean nothing to a shell. */
export function checkLogin(host: string, { address, user }: Login): void {
  const refuse = (what: string, value: string, setting: string): never => {
    throw new KubekeelError({
      code: "setting-invalid",
      host,
      cause: `${JSON.stringify(value)} cannot be an SSH ${what}`,
      fix: `set ${setting} to a name with no leading dash, space, quote or other shell character`,
    });
  };
  if (!/^(?!-)[\p{L}\p{N}_.:%@+/=-]+$/u.test(address)) refuse("address", address, "ansible_host");
  if (user !== undefined && !/^(?!-)[\p{L}\p{N}_.:%@+/=\\-]+\$?$/u.test(user)) refuse("user", user, "ansible_user");
}

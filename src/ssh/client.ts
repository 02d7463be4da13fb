import { readFileSync, rmSync } from "node:fs";
import { userInfo } from "node:os";
import { KubekeelError } from "../errors.ts";
import { checkLogin, type Invocation, sshArguments, sshConfig } from "./arguments.ts";
import type { Login, Target } from "./types.ts";
import type { Child, Environment, Workspace } from "./workspace.ts";

export interface Client extends Child {
  /** What ssh itself has logged. It is kept apart from standard error, which belongs to the scripts. */
  log(): string;
}

export interface ClientOptions extends Omit<Invocation, "configFile" | "logFile"> {
  /** Without one, the client only holds the connection. */
  readonly command?: string;
}

/** ssh asks this for anything that it would prompt for. A host key or a key's passphrase must get no answer. */
const askpassScript = `#!/bin/sh
case $1 in *yes/no* | *passphrase* | *PIN*) exit 1 ;; esac
printf '%s\\n' "$KUBEKEEL_SSH_PASSWORD"
`;

/** Starts the system's `ssh`, for the target or for its bastion. */
export async function startClient(workspace: Workspace, target: Target, options: ClientOptions): Promise<Client> {
  const { login, command, preferred = [] } = options;
  checkLogin(target.name, login);
  const timeout = target.connectTimeoutSeconds;
  const logFile = workspace.newPath();
  const args = sshArguments({
    ...options,
    logFile,
    // ssh takes the home directory from the user database, not from HOME.
    configFile: workspace.file(sshConfig(target.name, login.sshArgs, userInfo().homedir)),
    preferred: timeout === undefined ? preferred : [...preferred, `ConnectTimeout=${Math.ceil(timeout)}`],
  });
  const executable = target.sshExecutable ?? "ssh";
  const child = await workspace
    .start(executable, command === undefined ? ["-N", ...args] : [...args, command], passwordEnv(workspace, login))
    .catch((error: NodeJS.ErrnoException) => {
      throw explainStartFailure(target.name, executable, error);
    });

  let finalLog: string | undefined;
  void child.exited.then(() => {
    finalLog = readLog(logFile);
    rmSync(logFile, { force: true });
  });
  return { ...child, log: () => finalLog ?? readLog(logFile) };
}

function passwordEnv(workspace: Workspace, { password }: Login): Environment {
  if (password === undefined) return {};
  return {
    KUBEKEEL_SSH_PASSWORD: password,
    SSH_ASKPASS: workspace.file(askpassScript, 0o700),
    SSH_ASKPASS_REQUIRE: "force",
    // Before OpenSSH 8.4, SSH_ASKPASS is used only when this is set.
    DISPLAY: "none",
  };
}

function readLog(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

function explainStartFailure(host: string, executable: string, error: NodeJS.ErrnoException): Error {
  switch (error.code) {
    case "ENOENT":
    case "EACCES":
      return new KubekeelError({
        code: "ssh-missing",
        cause: `"${executable}" cannot be run on this machine`,
        fix: "install OpenSSH's client, or correct PATH or ansible_ssh_executable",
      });
    case "EMFILE":
    case "EAGAIN":
      return new KubekeelError({
        code: "host-unreachable",
        host,
        cause: "this machine allows no more open files or processes",
        fix: "raise the limits with `ulimit -n` and `ulimit -u`",
      });
    case "ERR_INVALID_ARG_VALUE":
      // Node's own message would quote the value, which may be the password.
      return new KubekeelError({
        code: "setting-invalid",
        host,
        cause: "a connection setting holds a NUL character",
        fix: "remove it from the inventory",
      });
    default:
      return error;
  }
}

import { KubekeelError } from "../errors.ts";
import { startClient } from "./client.ts";
import { diagnose } from "./diagnose.ts";
import { Frames } from "./frames.ts";
import { handshakeError } from "./handshakes.ts";
import { superviseLogin } from "./login.ts";
import { sh } from "./quote.ts";
import { loginMarker } from "./remote.ts";
import type { Login, Target } from "./types.ts";
import type { Workspace } from "./workspace.ts";

export interface Bastion {
  /** The ProxyCommand that reaches a host through the one connection. */
  readonly proxyCommand: string;
  readonly exited: Promise<void>;
}

/** Logs in to a bastion, and runs nothing there: many allow forwarding alone. */
export async function connectBastion(
  workspace: Workspace,
  target: Target,
  login: Login,
  signal: AbortSignal,
): Promise<Bastion> {
  const controlPath = workspace.newPath();
  // ssh runs LocalCommand once it has logged in and listens on the control socket. It turns `%%` into `%`.
  const owned = ["PermitLocalCommand=yes", `LocalCommand=echo ${loginMarker}%%ready%%`];
  const client = await startClient(workspace, target, { login, controlPath, master: true, owned });
  const stdout = new Frames(client.process.stdout);
  const stderr = new Frames(client.process.stderr);

  const ready = async (): Promise<void> => {
    if ((await stdout.next(loginMarker)).word === "ready") return;
    const { text } = await stderr.next(loginMarker);
    await client.exited;
    const { problem, dropped } = diagnose(target.name, login, `${text}\n${client.log()}`);
    const cause = `at the bastion ${login.address}: ${problem.cause}`;
    throw handshakeError({ problem: { ...problem, cause }, dropped });
  };
  await superviseLogin(client, target, signal, ready());

  // ProxyCommand=false keeps ssh from connecting by itself, should the socket be gone.
  const executable = (target.sshExecutable ?? "ssh").replaceAll("%", "%%");
  const proxyCommand = sh`${executable} -F /dev/null -S ${controlPath} -o ProxyCommand=false -W '[%h]:%p' bastion`;
  return { proxyCommand, exited: client.exited };
}

/** A bastion's failure is every host's that lies behind it. */
export function forHost(error: unknown, host: string): unknown {
  if (!(error instanceof KubekeelError) || error.problems[0].host === undefined) return error;
  return new KubekeelError({ ...error.problems[0], host });
}

import { KubekeelError, type Problem } from "../errors.ts";
import type { Client } from "./client.ts";
import { diagnose, lastLines } from "./diagnose.ts";
import { Frames } from "./frames.ts";
import { handshakeError } from "./handshakes.ts";
import { unlessAborted } from "./interrupt.ts";
import { loginMarker, loginScript } from "./remote.ts";
import { Shell } from "./shell.ts";
import type { Target } from "./types.ts";

type Finding = Pick<Problem, "code" | "cause" | "fix">;

/** The time that a login may take beyond connecting. A profile or sudo that waits for DNS can be this slow. */
const loginSeconds = 90;

const passwordFix = "pass -K or set ansible_become_password, or allow the user NOPASSWD in sudoers";

/** The marks with which the login script gives up. */
const obstacles: Readonly<Record<string, Finding>> = {
  "no-bash": { code: "host-unsupported", cause: "the host has no bash", fix: "install bash" },
  "no-sudo": {
    code: "sudo-failed",
    cause: "the login is not root's, and the host has no sudo",
    fix: "install sudo, or log in as root",
  },
  "not-root": {
    code: "sudo-failed",
    cause: "the login is not root's, and become is off",
    fix: "pass -b or set ansible_become=true, or log in as root",
  },
};

export function loginScriptFor({ become, becomePassword }: Target): string {
  if (!become) return loginScript("none");
  return loginScript(becomePassword === undefined ? "sudo" : "sudo-with-password");
}

/** Follows a client that runs the login script until its shell is root's. On failure the client is ended. */
export function logIn(client: Client, target: Target, signal: AbortSignal): Promise<Shell> {
  return superviseLogin(client, target, signal, followLogin(client, target));
}

export async function superviseLogin<T>(
  client: Client,
  target: Target,
  signal: AbortSignal,
  login: Promise<T>,
): Promise<T> {
  const seconds = loginSeconds + (target.connectTimeoutSeconds ?? 0);
  let timer: NodeJS.Timeout | undefined;
  const tooSlow = new Promise<never>((_, reject) => {
    const cause = `the login did not finish within ${seconds} s`;
    const fix = "check that `ssh HOST sudo true` returns without a prompt";
    const expire = (): void => reject(new KubekeelError({ code: "login-failed", host: target.name, cause, fix }));
    timer = setTimeout(expire, seconds * 1000);
  });
  try {
    return await unlessAborted(Promise.race([login, tooSlow]), signal);
  } catch (error) {
    await client.end();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

async function followLogin(client: Client, target: Target): Promise<Shell> {
  const stdout = new Frames(client.process.stdout);
  const stderr = new Frames(client.process.stderr);
  const refuse = (finding: Finding, output = ""): KubekeelError =>
    new KubekeelError({ ...finding, host: target.name, details: lastLines(output) });

  let frame = await stderr.next(loginMarker);
  if (frame.word === "sudo") {
    frame = await stderr.next(loginMarker);
    if (frame.word === "password") {
      // Past a line break, the rest of a password would be read by the root shell.
      client.process.stdin.write(`${target.becomePassword?.split(/[\r\n]/)[0]}\n`);
      frame = await stderr.next(loginMarker);
    }
    if (frame.word === "password")
      throw refuse(sudoFailure("sudo refused the password", "correct the become password"));
    if (frame.word === undefined) throw refuse(explainSudo(frame.text), frame.text);
  }

  // Whatever a banner or a profile printed comes before these marks.
  const printed = frame.word === "root" || frame.word === undefined ? await stdout.next(loginMarker) : undefined;
  if (frame.word === "root" && printed?.word === "root") return new Shell(target.name, client, stdout, stderr);

  const obstacle = obstacles[frame.word ?? ""];
  if (obstacle) throw refuse(obstacle);
  await client.exited;
  const sshFailed = (client.process.exitCode ?? 255) === 255;
  if (sshFailed) throw handshakeError(diagnose(target.name, target, `${frame.text}\n${client.log()}`));
  const cause = "the host accepted the login, but ran no shell";
  const fix = "check the user's shell, whether the password has expired, and any forced command";
  throw refuse({ code: "login-failed", cause, fix }, `${printed?.text ?? ""}\n${frame.text}`);
}

function explainSudo(output: string): Finding {
  if (/must have a tty/.test(output)) {
    return sudoFailure("sudo demands a terminal", "add `Defaults:USER !requiretty` to sudoers");
  }
  if (/(password|authentication) is required/.test(output)) return sudoFailure("sudo needs a password", passwordFix);
  if (/incorrect password/.test(output)) return sudoFailure("sudo refused the password", "correct the become password");
  return sudoFailure("sudo refused to run a root shell", "allow the user all commands in sudoers, or log in as root");
}

function sudoFailure(cause: string, fix: string): Finding {
  return { code: "sudo-failed", cause, fix };
}

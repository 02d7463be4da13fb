import { setTimeout as pause } from "node:timers/promises";
import type { ActionContext, Handlers } from "../../engine/action.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError, type ProblemCode, problemsOf } from "../../errors.ts";
import { commandFailure, mustRun } from "../../host/script.ts";
import type { Connection } from "../../ssh/types.ts";
import type { Fleet } from "../fleet.ts";

export type RebootAction = { readonly type: "reboot" };

/** A large server's firmware alone can take ten. */
const rebootMinutes = 20;
/** Firewalls and sshd take offence at quicker logins. */
const loginPauseMs = 1_000;

/** What a host says on its way down and up. PAM turns logins away meanwhile, and systemd kills scripts. */
const passing: readonly ProblemCode[] = [
  "connection-lost",
  "host-unreachable",
  "timed-out",
  "login-failed",
  "sudo-failed",
  "command-failed",
  "locked",
];

/** The kernel's boot ID, and when init started: a host that is a container gets a new init on the same kernel. */
const bootScript = `cat /proc/sys/kernel/random/boot_id; sed 's/.*) //' /proc/1/stat | cut -d ' ' -f 20`;

/** Where a new root is waiting, systemd would otherwise restart user space alone, and keep the old kernel. */
const rebootScript = "SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT=1 systemctl reboot";

export function rebootHandlers(fleet: Fleet): Handlers<RebootAction> {
  return { reboot: (_, context) => reboot(fleet, context) };
}

/** Returns once the host has booted anew, and is connected and locked again. The other hosts stay locked meanwhile. */
async function reboot(fleet: Fleet, context: ActionContext): Promise<void> {
  const { connection, signal } = context;
  const { host } = connection;
  const before = await readBoot(connection, signal);
  fleet.unlock(host);
  // The shutdown may take the answer with it, or end the script with a signal.
  const answer = await connection.run(rebootScript, { timeoutMs: 60_000 }).catch(rethrowUnlessPassing);
  if (answer && answer.status > 0 && answer.status < 128)
    throw new KubekeelError(commandFailure(host, "reboot", answer));

  let current: Connection | undefined = connection;
  const check = async (): Promise<string | undefined> => {
    try {
      current ??= await fleet.reconnect(host);
      if ((await readBoot(current, signal)) === before) return "the host to go down";
      await fleet.relock(host);
      return undefined;
    } catch (error) {
      rethrowUnlessPassing(error);
      current = undefined;
      await pause(loginPauseMs, undefined, { signal });
      return `the host to come back (${problemsOf(error)[0].cause})`;
    }
  };
  const failure = (missing: string): KubekeelError =>
    new KubekeelError({
      code: "timed-out",
      host,
      cause: `after ${rebootMinutes} minutes, gave up waiting for ${missing}`,
      fix: "look at its console; once it is up, run `kubekeel apply`, and restart the other hosts with --limit",
    });
  await waitUntil({ seconds: rebootMinutes * 60, check, failure }, context);
}

function readBoot(connection: Connection, signal: AbortSignal): Promise<string> {
  return mustRun(connection, "tell when it booted", bootScript, { signal, timeoutMs: 10_000 });
}

function rethrowUnlessPassing(error: unknown): undefined {
  if (!passing.includes(problemsOf(error)[0].code)) throw error;
}

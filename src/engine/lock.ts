import { once } from "node:events";
import { KubekeelError } from "../errors.ts";
import { workLockPath } from "../host/files.ts";
import { commandFailure } from "../host/script.ts";
import { sh } from "../ssh/quote.ts";
import type { Connection } from "../ssh/types.ts";

const lockPath = "/run/kubekeel.lock";
const heartbeatMs = 5_000;
const silenceSeconds = 60;
const heldByAnother = 75;

export interface Lock {
  release(): void;
}

/**
 * The kernel holds the lock for a shell that reads the holder's heartbeats. It ends when the connection closes, or falls
 * silent, so no lock is ever left to be broken by hand.
 */
export async function lockHost(
  connection: Connection,
  holder: string,
  signal: AbortSignal,
  onLost: (error: KubekeelError) => void,
): Promise<Lock> {
  const { host } = connection;
  const { stream, ended } = await connection.open(sh`
lock=${lockPath}
exec 9>>$lock
flock --wait 2 9 || { cat $lock >&2; exit ${heldByAnother}; }
echo ${holder} "since $(date -u +%FT%TZ)" >$lock
flock --wait 120 ${workLockPath} true || { echo 'a command that an interrupted run left behind' >&2; exit ${heldByAnother}; }
echo held
while read -r -t ${silenceSeconds}; do :; done
`);
  stream.on("error", () => undefined);
  // The signal ends only the wait: a run that is stopping must keep the lock until it has stopped.
  const granted = once(stream, "data", { signal }).then(
    () => undefined,
    (error: unknown) => (signal.aborted ? Promise.reject(error) : ended),
  );
  const refusal = await Promise.race([ended, granted]);
  if (refusal?.status === heldByAnother) {
    const cause = `it is held by ${refusal.stderr.trim()}`;
    throw new KubekeelError({ code: "locked", host, cause, fix: "wait for that to end: the lock ends with it" });
  }
  if (refusal) throw new KubekeelError(commandFailure(host, "take the lock", refusal));

  let released = false;
  const heartbeat = setInterval(() => stream.write("\n"), heartbeatMs);
  void ended
    .catch(() => undefined)
    .then(() => {
      clearInterval(heartbeat);
      const cause = "the connection that held the lock ended";
      if (!released) onLost(new KubekeelError({ code: "connection-lost", host, cause, fix: "run the command again" }));
    });
  return {
    release() {
      released = true;
      clearInterval(heartbeat);
      stream.end();
    },
  };
}

/** Who holds the host's lock and since when, if anyone does. */
export async function lockHolderOn(connection: Connection, signal: AbortSignal): Promise<string | undefined> {
  const script = sh`[[ ! -e ${lockPath} ]] || flock --nonblock --shared ${lockPath} true || cat ${lockPath}`;
  const { stdout } = await connection.run(script, { signal, timeoutMs: 10_000 });
  return stdout.trim() || undefined;
}

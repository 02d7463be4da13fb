import { KubekeelError } from "../errors.ts";
import { sh } from "../ssh/quote.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import { changing } from "./files.ts";
import { lastLines, mustRun } from "./script.ts";
import { teardownFunctions } from "./teardown.ts";

const startTimeoutSeconds = 120;

/** Queues the start and returns, so that members which need each other can be started one after another. */
export async function startUnit(connection: Connection, unit: string, verb: "start" | "restart"): Promise<void> {
  const script = sh`
unit=${unit}
if systemctl is-enabled --quiet "$unit"; then systemctl daemon-reload; else systemctl enable --quiet "$unit"; fi
systemctl reset-failed "$unit" 2>/dev/null || true
systemctl ${verb} --no-block "$unit"
`;
  await mustRun(connection, `${verb} ${unit}`, changing + script);
}

/** It stays down after a reboot, too, until it is started again. Past `graceSeconds` it is killed. */
export async function stopUnit(connection: Connection, unit: string, graceSeconds?: number): Promise<void> {
  const hurry =
    graceSeconds === undefined
      ? ""
      : sh`timeout ${graceSeconds} systemctl stop ${unit} || systemctl kill --signal=KILL ${unit} || true\n`;
  await mustRun(connection, `stop ${unit}`, teardownFunctions + hurry + sh`halt ${unit}`);
}

export async function reloadUnit(connection: Connection, unit: string): Promise<void> {
  await mustRun(connection, `reload ${unit}`, sh`systemctl reload ${unit}`);
}

export async function enableUnit(connection: Connection, unit: string): Promise<void> {
  await mustRun(connection, `enable ${unit}`, changing + sh`systemctl enable --quiet ${unit}`);
}

/** Joins the queued job, so it returns the moment that systemd calls the unit started or failed. */
export async function awaitUnit(
  connection: Connection,
  unit: string,
  { signal, seconds = startTimeoutSeconds }: RunOptions & { readonly seconds?: number },
): Promise<void> {
  const { status } = await connection.run(sh`timeout ${seconds} systemctl start ${unit}`, { signal });
  if (status === 0) return;
  const cause = status === 124 ? `${unit} is not ready after ${seconds} s` : `${unit} failed to start`;
  throw await unitFailure(connection, unit, cause);
}

export async function unitFailure(connection: Connection, unit: string, cause: string): Promise<KubekeelError> {
  return new KubekeelError({
    code: "service-failed",
    host: connection.host,
    cause,
    fix: `mend what its journal shows (\`journalctl -u ${unit}\` has more), then apply again`,
    details: await journalOf(connection, unit),
  });
}

export async function journalOf(connection: Connection, unit: string): Promise<readonly string[]> {
  // A program that rejects its flags says why first, and then prints pages of usage; those lines are indented.
  const script = sh`journalctl --sync || true; journalctl --no-pager --quiet -o cat -n 500 -u ${unit} | grep -v '^[[:space:]]'`;
  return lastLines((await connection.run(script, { timeoutMs: 10_000 })).stdout);
}

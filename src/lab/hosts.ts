import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { open, readFile, rm } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { ensureHostKey } from "./access.ts";
import { bootCommand } from "./boot-script.ts";
import type { Cage } from "./cage.ts";
import { attempt, type Command, type Context, finishAll, labFailure, toolEnvironment } from "./commands.ts";
import { hostFile, type Lab, type LabHost, labFile } from "./layout.ts";
import { onHostNetwork, plugIn, unplug } from "./network.ts";

/** A lab whose network is up, with what its hosts boot from and into. */
export interface OpenLab extends Lab {
  readonly baseImage: string;
  readonly cage: Cage;
}

const bootsAtOnce = 8;
const bootTimeoutMs = 120_000;

/** Resolves when each host takes a login. One that already runs is left alone; one that ran before keeps its disk. */
export async function bootHosts(lab: OpenLab, hosts: readonly LabHost[], context: Context): Promise<void> {
  const limit = pLimit(bootsAtOnce);
  await finishAll(hosts.map((host) => limit(() => bootHost(lab, host, context))));
}

/** A power cut. The link goes first, so that no peer is told of a closed connection. */
export async function crashHosts(lab: OpenLab, hosts: readonly LabHost[], context: Context): Promise<void> {
  await finishAll(hosts.map((host) => unplug(lab, host, context)));
  await finishAll(hosts.map((host) => lab.cage.kill(lab, host, context)));
}

/** Crashes the host, and boots it from a blank disk. */
export async function wipeHost(lab: OpenLab, host: LabHost, context: Context): Promise<void> {
  await crashHosts(lab, [host], context);
  await rm(hostFile(lab, host, "disk"), { recursive: true, force: true });
  await bootHosts(lab, [host], context);
}

async function bootHost(lab: OpenLab, host: LabHost, context: Context): Promise<void> {
  if (await lab.cage.isRunning(lab, host, context)) return waitForLogin(lab, host, context);
  await crashHosts(lab, [host], context);
  await ensureHostKey(lab, host, context);
  await plugIn(lab, host, context);
  await waitForLogin(lab, host, context, await powerOn(lab, host, context));
}

async function powerOn(lab: OpenLab, host: LabHost, context: Context): Promise<ChildProcess> {
  const admission = await lab.cage.admit(lab, host, context);
  const [program, ...args]: Command = [...admission.launcher, ...onHostNetwork(lab, host), ...bootCommand(admission)];
  // None of the caller's environment goes in.
  const env = toolEnvironment(
    { env: {} },
    {
      disk: hostFile(lab, host, "disk"),
      base: lab.baseImage,
      host_name: host.name,
      host_key_file: hostFile(lab, host, "host_key"),
      authorized_key_file: labFile(lab, "publicKey"),
    },
  );
  const log = await open(hostFile(lab, host, "boot.log"), "w");
  try {
    const supervisor = spawn(program, args, { env, cwd: "/", detached: true, stdio: ["ignore", log.fd, log.fd] });
    supervisor.unref();
    await once(supervisor, "spawn");
    return supervisor;
  } finally {
    await log.close();
  }
}

async function waitForLogin(lab: Lab, host: LabHost, context: Context, supervisor?: ChildProcess): Promise<void> {
  const login: Command = [labFile(lab, "ssh"), "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", host.name, "true"];
  const deadline = Date.now() + bootTimeoutMs;
  for (;;) {
    const { succeeded, output } = await attempt(login, context);
    if (succeeded) return;
    const ended = supervisor !== undefined && (supervisor.exitCode ?? supervisor.signalCode) !== null;
    if (ended || Date.now() > deadline) {
      const log = await readFile(hostFile(lab, host, "boot.log"), "utf8");
      throw ended
        ? labFailure(`${host.name} did not boot`, log)
        : labFailure(`${host.name} takes no login`, log + output);
    }
    await sleep(200, undefined, { signal: context.signal });
  }
}

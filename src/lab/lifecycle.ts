import { existsSync } from "node:fs";
import { mkdir, readlink, rm, rmdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { KubekeelError } from "../errors.ts";
import { grantAccess } from "./access.ts";
import { baseImage } from "./base-image.ts";
import { buildOnce } from "./cache.ts";
import type { Context } from "./commands.ts";
import { ignoring, namesIn, readIfPresent } from "./files.ts";
import { bootHosts, type OpenLab } from "./hosts.ts";
import { type Lab, type LabHost, labFile, labFiles, runtimeDirectory } from "./layout.ts";
import { withLock } from "./lock.ts";
import { checkMachine, machineCage } from "./machine.ts";
import { fillMirror, type Mirror } from "./mirror.ts";
import { ensureBridge, removeNetwork } from "./network.ts";

export interface Order {
  readonly hosts: readonly LabHost[];
  readonly kubernetesVersions: readonly string[];
  readonly cache: string;
}

export interface StartedLab extends OpenLab {
  readonly mirror: Mirror;
}

/** A new lab that fails to start is removed. One that was there before is kept, as its disks may matter. */
export async function startLab(lab: Lab, order: Order, context: Context): Promise<StartedLab> {
  const cage = await machineCage();
  await checkMachine({ hosts: order.hosts.length, kubernetes: order.kubernetesVersions.length > 0 }, context);
  await checkClaim(lab);
  const image = await buildOnce(baseImage, order.cache, context);
  const mirror = await fillMirror(order.kubernetesVersions, order.cache, context);
  const started = { ...lab, cage, baseImage: image, mirror };

  return withLock(lockOf(lab), context, async () => {
    await checkClaim(lab);
    const isNew = !(await ownsDirectory(lab));
    // The directory of a running lab may have been deleted under it.
    if (isNew) await dismantle(lab, context);
    try {
      await claim(lab);
      await grantAccess(lab, context);
      await ensureBridge(lab, context);
      context.onProgress?.(`Booting ${order.hosts.length} ${order.hosts.length === 1 ? "host" : "hosts"}`);
      await bootHosts(started, order.hosts, context);
      return started;
    } catch (error) {
      if (isNew) await dismantle(lab, { env: context.env });
      throw error;
    }
  });
}

/** Resolves to whether there was anything to remove. */
export function removeLab(lab: Lab, context: Context): Promise<boolean> {
  return withLock(lockOf(lab), context, async () => {
    await checkNotElsewhere(lab);
    if (!existsSync(runtimeDirectory(lab.name)) && !(await ownsDirectory(lab))) return false;
    context.onProgress?.(`Removing the lab ${lab.name}`);
    await dismantle(lab, context);
    return true;
  });
}

/** The directory of the lab of this name, if it has been started since the machine booted. */
export function runningDirectory(name: string): Promise<string | undefined> {
  return readlink(directoryLink(name)).catch(ignoring("ENOENT"));
}

async function checkClaim(lab: Lab): Promise<void> {
  await checkNotElsewhere(lab);
  if ((await namesIn(lab.directory)).length === 0 || (await ownsDirectory(lab))) return;
  throw new KubekeelError({
    code: "lab-failed",
    cause: `${lab.directory} is not empty, and is not the directory of the lab ${lab.name}`,
    fix: "choose a new or empty directory",
  });
}

async function checkNotElsewhere(lab: Lab): Promise<void> {
  const directory = await runningDirectory(lab.name);
  if (directory === undefined || directory === lab.directory) return;
  throw new KubekeelError({
    code: "lab-failed",
    cause: `the lab ${lab.name} runs in ${directory}, not in ${lab.directory}`,
    fix: "give that directory, or another name",
  });
}

async function claim(lab: Lab): Promise<void> {
  // The hosts' disks hold keys and set-user-ID programs.
  await mkdir(lab.directory, { recursive: true, mode: 0o700 });
  await writeFile(labFile(lab, "marker"), `${lab.name}\n`);
  await mkdir(labFile(lab, "hosts"), { recursive: true, mode: 0o700 });
  await mkdir(runtimeDirectory(lab.name), { recursive: true });
  await symlink(lab.directory, directoryLink(lab.name)).catch(ignoring("EEXIST"));
}

/** What leads to a thing is removed after the thing, so that a second run can finish the job. */
async function dismantle(lab: Lab, context: Context): Promise<void> {
  if (existsSync(runtimeDirectory(lab.name))) await (await machineCage()).remove(lab, context);
  await removeNetwork(lab, context);
  if (await ownsDirectory(lab)) {
    const marker = labFile(lab, "marker");
    for (const path of labFiles(lab)) if (path !== marker) await rm(path, { recursive: true, force: true });
    await rm(marker);
    await rmdir(lab.directory).catch(ignoring("ENOTEMPTY", "EBUSY", "ENOTDIR"));
  }
  await rm(runtimeDirectory(lab.name), { recursive: true, force: true });
}

async function ownsDirectory(lab: Lab): Promise<boolean> {
  return (await readIfPresent(labFile(lab, "marker"))) === `${lab.name}\n`;
}

function directoryLink(name: string): string {
  return join(runtimeDirectory(name), "directory");
}

function lockOf(lab: Lab): string {
  return `${runtimeDirectory(lab.name)}.lock`;
}

import { existsSync } from "node:fs";
import { appendFile, mkdir, readdir, readFile, rmdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { KubekeelError } from "../errors.ts";
import { type Cage, caps } from "./cage.ts";
import { ignoring, readIfPresent } from "./files.ts";
import { controls, type Hierarchy, ownHierarchies } from "./hierarchies.ts";
import { type Lab, type LabHost, runtimeDirectory } from "./layout.ts";

const killTimeoutMs = 60_000;

/** With cgroup v1, a lab is a child of the caller's own cgroup in each tree, so the caller's limits bind it too. */
export const cageV1: Cage = {
  async admit(lab, host) {
    const hierarchies = await callerHierarchies();
    const groups = hierarchies.map((hierarchy) => groupOf(lab, hierarchy));
    // Written down first, and per lab rather than per caller: `lab down` may come from another cgroup.
    await appendFile(register(lab), `${groups.join("\n")}\n`);
    for (const hierarchy of hierarchies) {
      const group = groupOf(lab, hierarchy);
      await makeGroup(group, hierarchy);
      await limit(group, hierarchy);
      await makeGroup(join(group, host.name), hierarchy);
    }
    return {
      launcher: ["env", `cgroups=${groups.map((group) => join(group, host.name)).join("\n")}`],
      mountScript: ["mount -t tmpfs -o mode=755 tmpfs root/sys/fs/cgroup", ...hierarchies.map(mountLine)].join("\n"),
      // Since version 256, systemd runs on cgroup v1 only when told twice.
      initArguments: ["SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1", "systemd.unified_cgroup_hierarchy=0"],
    };
  },

  async isRunning(lab, host) {
    return (await processesIn(await treesOf(await hostGroups(lab, host)))).length > 0;
  },

  async kill(lab, host) {
    await destroy(await hostGroups(lab, host));
  },

  async remove(lab) {
    await destroy(await labGroups(lab));
  },
};

async function callerHierarchies(): Promise<Hierarchy[]> {
  const membership = await readFile("/proc/self/cgroup", "utf8");
  const hierarchies = ownHierarchies(membership, await readFile("/proc/self/mountinfo", "utf8"));
  for (const controller of ["memory", "pids", "devices", "name=systemd"]) {
    if (hierarchies.some((hierarchy) => controls(hierarchy, controller))) continue;
    throw new KubekeelError({
      code: "lab-unavailable",
      cause: `the cgroup tree ${controller} is not mounted, and a lab does not run without its guards`,
      fix: "mount it, or use a machine with cgroup v2",
    });
  }
  return hierarchies;
}

function groupOf(lab: Lab, hierarchy: Hierarchy): string {
  return join(hierarchy.directory, `kubekeel-${lab.name}`);
}

function register(lab: Lab): string {
  return join(runtimeDirectory(lab.name), "cgroups");
}

async function labGroups(lab: Lab): Promise<string[]> {
  const lines = (await readIfPresent(register(lab)))?.split("\n") ?? [];
  // A line that was cut short would name the caller's own cgroup.
  return [...new Set(lines)].filter((line) => line.endsWith(`/kubekeel-${lab.name}`));
}

async function hostGroups(lab: Lab, host: LabHost): Promise<string[]> {
  return (await labGroups(lab)).map((group) => join(group, host.name));
}

async function makeGroup(group: string, hierarchy: Hierarchy): Promise<void> {
  await mkdir(group).catch(ignoring("EEXIST"));
  if (!controls(hierarchy, "cpuset")) return;
  // A new cpuset is empty, and takes no process until it is filled.
  for (const file of ["cpuset.cpus", "cpuset.mems"]) {
    await writeFile(join(group, file), await readFile(join(dirname(group), file)));
  }
}

async function limit(group: string, hierarchy: Hierarchy): Promise<void> {
  const set = (file: string, value: string | number): Promise<void> => writeFile(join(group, file), String(value));
  if (controls(hierarchy, "pids")) await set("pids.max", caps.tasks);
  if (controls(hierarchy, "devices")) await set("devices.deny", "b *:* rw");
  if (controls(hierarchy, "memory")) {
    await set("memory.limit_in_bytes", caps.memoryBytes);
    await set("memory.swappiness", 0);
  }
}

function mountLine({ controllers }: Hierarchy): string {
  if (controllers === "") return "mount -o X-mount.mkdir -t cgroup2 cgroup2 root/sys/fs/cgroup/unified";
  const options = controllers.startsWith("name=") ? `none,${controllers}` : controllers;
  return `mount -o X-mount.mkdir,${options} -t cgroup cgroup root/sys/fs/cgroup/${controllers.replace("name=", "")}`;
}

async function destroy(groups: readonly string[]): Promise<void> {
  const deadline = Date.now() + killTimeoutMs;
  for (let left = await treesOf(groups); left.length > 0; left = await treesOf(groups)) {
    if (Date.now() > deadline) {
      throw new KubekeelError({
        code: "lab-failed",
        cause: `the processes in ${left[0]} do not end`,
        fix: "they may be waiting for a disk: run the same command again",
      });
    }
    for (const pid of await processesIn(left)) killProcess(pid);
    for (const group of left) {
      // A frozen process dies only once it is thawed.
      const freezer = join(group, "freezer.state");
      if (existsSync(freezer)) await writeFile(freezer, "THAWED").catch(ignoring("ENOENT", "ENODEV"));
      await rmdir(group).catch(ignoring("EBUSY", "ENOENT"));
    }
    await sleep(20);
  }
}

/** The groups that exist and all below them, children first. */
async function treesOf(groups: readonly string[]): Promise<string[]> {
  const found: string[] = [];
  for (const group of groups) {
    const entries = await readdir(group, { withFileTypes: true }).catch(ignoring("ENOENT"));
    if (!entries) continue;
    const children = entries.filter((entry) => entry.isDirectory()).map((entry) => join(group, entry.name));
    found.push(...(await treesOf(children)), group);
  }
  return found;
}

async function processesIn(groups: readonly string[]): Promise<number[]> {
  const pids = new Set<number>();
  for (const group of groups) {
    const listed = await readFile(join(group, "cgroup.procs"), "utf8").catch(ignoring("ENOENT", "ENODEV"));
    // A process of another PID namespace is listed as 0, which `kill` would take for the caller's own group.
    for (const pid of listed?.split("\n").map(Number) ?? []) if (pid > 0) pids.add(pid);
  }
  return [...pids];
}

function killProcess(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch (error) {
    ignoring("ESRCH")(error as NodeJS.ErrnoException);
  }
}

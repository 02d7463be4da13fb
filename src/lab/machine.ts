import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { KubekeelError, type Problem, refuseIfAny } from "../errors.ts";
import { kernelModules } from "./boot-script.ts";
import type { Cage } from "./cage.ts";
import { cageV1 } from "./cage-v1.ts";
import { cageV2 } from "./cage-v2.ts";
import { attempt, type Context, toolEnvironment } from "./commands.ts";
import { isUnified } from "./hierarchies.ts";

export interface Needs {
  readonly hosts: number;
  readonly kubernetes: boolean;
}

/** Each program, and the Debian package that has it. */
const tools = {
  ip: "iproute2",
  ssh: "openssh-client",
  "ssh-keygen": "openssh-client",
  mmdebstrap: "mmdebstrap",
  flock: "util-linux",
  nsenter: "util-linux",
  setpriv: "util-linux",
  unshare: "util-linux",
};

const inotifyInstancesPerHost = 6;

export function requireRoot(): void {
  if (process.platform !== "linux" || !["x64", "arm64"].includes(process.arch)) {
    throw new KubekeelError(unavailable("a lab needs Linux on amd64 or arm64", "run it in a Linux virtual machine"));
  }
  if (process.geteuid?.() !== 0) {
    throw new KubekeelError(unavailable("a lab needs root, to make namespaces and mounts", "run it with sudo"));
  }
}

export async function machineCage(): Promise<Cage> {
  if (!isUnified(await readFile("/proc/self/mountinfo", "utf8"))) return cageV1;
  if (existsSync("/run/systemd/system")) return cageV2;
  throw new KubekeelError(
    unavailable(
      "with cgroup v2 a lab gets its capped cgroups from systemd, which does not run here",
      "run it on a machine or virtual machine that systemd boots",
    ),
  );
}

/** Refuses with everything that the machine lacks. It changes nothing. */
export async function checkMachine(needs: Needs, context: Context): Promise<void> {
  refuseIfAny([...missingTools(needs, context), ...(await missingModules(needs, context)), ...(await tooFew(needs))]);
}

function missingTools(needs: Needs, context: Context): Problem[] {
  const path = toolEnvironment(context).PATH?.split(":") ?? [];
  const lacks = (program: string): boolean => !path.some((directory) => existsSync(join(directory, program)));
  const problems = Object.entries(tools)
    .filter(([program]) => lacks(program))
    .map(([program, name]) => unavailable(`${program} is not installed`, `install the package ${name}`));
  if (needs.kubernetes && lacks("micromamba")) {
    const fix = "put it on root's PATH, from https://github.com/mamba-org/micromamba-releases";
    problems.push(unavailable("micromamba, which fetches Kubernetes from conda-forge, is not installed", fix));
  }
  return problems;
}

async function missingModules(needs: Needs, context: Context): Promise<Problem[]> {
  const problems: Problem[] = [];
  // The kernel loads the others when they are first used. This one affects the machine's own bridges, so it is
  // for the machine's owner to load.
  if (needs.kubernetes && !existsSync("/proc/sys/net/bridge")) {
    problems.push(unavailable("the kernel module br_netfilter is not loaded", "run `modprobe br_netfilter` as root"));
  }
  // A kernel without modules cannot be asked: what it lacks shows when a host boots.
  if (!existsSync("/proc/modules")) return problems;
  for (const name of needs.kubernetes ? kernelModules : ["overlay", "bridge", "veth"]) {
    if (existsSync(`/sys/module/${name}`)) continue;
    if ((await attempt(["modprobe", "--dry-run", name], context)).succeeded) continue;
    problems.push(unavailable(`the kernel has no module ${name}`, "install the running kernel's modules"));
  }
  return problems;
}

async function tooFew({ hosts }: Needs): Promise<Problem[]> {
  const allowed = Number(await readFile("/proc/sys/fs/inotify/max_user_instances", "utf8"));
  const needed = hosts * inotifyInstancesPerHost;
  if (needed <= allowed) return [];
  return [
    unavailable(
      `${hosts} hosts need ${needed} inotify instances, and the kernel allows ${allowed}`,
      `ask for fewer hosts, or run \`sysctl fs.inotify.max_user_instances=${needed * 2}\` as root`,
    ),
  ];
}

function unavailable(cause: string, fix: string): Problem {
  return { code: "lab-unavailable", cause, fix };
}

import { readFile, readlink } from "node:fs/promises";
import { type Problem, refuseIfAny } from "../../errors.ts";
import { mustRun } from "../../host/script.ts";
import type { Target } from "../../ssh/types.ts";
import type { Fleet } from "../fleet.ts";

/** Each is empty where the system does not tell. */
export interface Machine {
  readonly bootId: string;
  readonly pidNamespace: string;
  readonly machineId: string;
}

const bootIdPath = "/proc/sys/kernel/random/boot_id";
const namespacePath = "/proc/self/ns/pid";
const machineIdPath = "/etc/machine-id";

/** Linux gives the first PID namespace a fixed number. A host in it is no container: its reboot ends them all. */
const outermostNamespace = "pid:[4026531836]";

/** A run that rebooted its own machine, or its way to the others, would die with a host down and a node cordoned. */
export async function refuseToRebootSelf(fleet: Fleet, hosts: ReadonlySet<string>): Promise<void> {
  const own = await thisMachine();
  const targets = fleet.source.targets();
  const rebooted = targets.filter(({ name }) => hosts.has(name));
  const problems = await fleet.each(rebooted, async (target): Promise<readonly Problem[]> => {
    const cause = whyNotReboot(target, targets, await machineOf(fleet, target.name), own);
    const fix = `run kubekeel from another machine, or leave the host out with --limit '!${target.name}'`;
    return cause ? [{ code: "reboot-refused", host: target.name, cause, fix }] : [];
  });
  refuseIfAny(problems.flat());
}

export function whyNotReboot(target: Target, all: readonly Target[], its: Machine, own: Machine): string | undefined {
  const shares = (mark: keyof Machine): boolean => own[mark] !== "" && own[mark] === its[mark];
  const holdsUs = shares("bootId") && (shares("pidNamespace") || its.pidNamespace === outermostNamespace);
  if (target.local || holdsUs || shares("machineId")) return "kubekeel itself runs on this machine";
  const isBastion = all.some(
    ({ name, bastion }) =>
      name !== target.name && bastion?.address === target.address && (bastion.port ?? 22) === (target.port ?? 22),
  );
  return isBastion ? "the other hosts are reached through this one" : undefined;
}

async function thisMachine(): Promise<Machine> {
  const told = async (reading: Promise<string>): Promise<string> => (await reading.catch(() => "")).trim();
  return {
    bootId: await told(readFile(bootIdPath, "utf8")),
    pidNamespace: await told(readlink(namespacePath)),
    machineId: await told(readFile(machineIdPath, "utf8")),
  };
}

async function machineOf(fleet: Fleet, host: string): Promise<Machine> {
  const script = `cat ${bootIdPath}; readlink ${namespacePath}; cat ${machineIdPath}`;
  const options = { signal: fleet.signal, timeoutMs: 60_000 };
  const output = await mustRun(fleet.connectionTo(host), "tell which machine it is", script, options);
  const [bootId = "", pidNamespace = "", machineId = ""] = output.split("\n");
  return { bootId, pidNamespace, machineId };
}

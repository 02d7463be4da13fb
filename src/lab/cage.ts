import { totalmem } from "node:os";
import type { Command, Context } from "./commands.ts";
import type { Lab, LabHost } from "./layout.ts";

/** The cgroups that hold a lab: one capped group for the whole, and in it one for each host. */
export interface Cage {
  /** Makes ready for a host that is about to boot. */
  admit(lab: Lab, host: LabHost, context: Context): Promise<Admission>;
  isRunning(lab: Lab, host: LabHost, context: Context): Promise<boolean>;
  /** Kills all that the host runs, and nothing else, and removes its cgroups. */
  kill(lab: Lab, host: LabHost, context: Context): Promise<void>;
  /** Kills every host, and removes every cgroup of the lab. */
  remove(lab: Lab, context: Context): Promise<void>;
}

export interface Admission {
  /** Runs the command that follows it with `$cgroups` set to the directories that the host must join, one a line. */
  readonly launcher: Command;
  /** Mounts the host's view of its cgroups at `root/sys/fs/cgroup`. */
  readonly mountScript: string;
  readonly initArguments: readonly string[];
}

const gibibyte = 2 ** 30;

/** For the whole lab. */
export const caps = {
  memoryBytes: Math.min(12 * gibibyte, Math.floor(totalmem() * 0.75)),
  tasks: 12_000,
} as const;

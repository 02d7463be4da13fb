import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { KubekeelError } from "../errors.ts";

/** Its standard input, output and error. */
const filesPerProcess = 3;
/** For Node.js itself, the inventory and downloads. */
const filesOtherwise = 96;
/** The tunnels to etcd and the API, and the hosts that are the first to serve a file. These last as long as the run. */
const sharedSessions = 36;
/** What one host's steps use at once, beyond its connection. */
const sessionsPerFork = 5;

/** Node.js has raised it to the hard limit by now. */
export function openFileLimit(): number {
  try {
    const stated =
      process.platform === "linux"
        ? /^Max open files +(\d+)/m.exec(readFileSync("/proc/self/limits", "utf8"))?.[1]
        : execFileSync("/bin/sh", ["-c", "ulimit -n"], { encoding: "utf8" });
    return Number(stated) || Number.POSITIVE_INFINITY;
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}

export function mostProcesses(limit: number): number {
  return Math.floor((limit - filesOtherwise) / filesPerProcess);
}

/** How many hosts can be worked on at once, beside the sessions that last as long as the run. */
export function forksWithin(limit: number, lasting: number, wanted: number): number {
  const forks = Math.floor((mostProcesses(limit) - lasting - sharedSessions) / sessionsPerFork);
  if (forks >= 1) return Math.min(wanted, forks);
  const needed = (lasting + sharedSessions + sessionsPerFork) * filesPerProcess + filesOtherwise;
  throw new KubekeelError({
    code: "too-many-hosts",
    cause: `these hosts need ${needed} open files on this machine, and its limit is ${limit}`,
    fix: "raise the hard limit that `ulimit -Hn` shows",
  });
}

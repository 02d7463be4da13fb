import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { join as shellJoin } from "shlex";
import { onHostNetwork } from "../src/lab/network.ts";
import type { TestLab } from "../test/support/lab.ts";
import { describe, median, row, secondsOf, timed } from "./measure.ts";

/** All of the benchmarks log in as root, by address, with OpenSSH's own choice of algorithms. */
export const asRoot = { ansible_user: "root", ansible_become: false };

/** `ssh HOST true`, on the first `count` hosts at once. */
export function loginToAll(lab: TestLab, count: number): Promise<{ seconds: number }> {
  const { ssh, privateKey, knownHosts } = lab.files;
  const login = shellJoin([ssh, "-i", privateKey, "-o", `UserKnownHostsFile=${knownHosts}`, "-l", "root"]);
  const script = `printf '%s\\n' "$@" | xargs -P 0 -I HOST ${login} HOST true`;
  return timed(lab, ["sh", "-c", script, "sh", ...lab.hosts.slice(0, count).map(({ address }) => address)]);
}

export function reportPlan(plans: readonly { seconds: number }[], logins: readonly { seconds: number }[]): void {
  const allowed = 2 * median(secondsOf(logins)) + 0.5;
  row("ssh HOST true", describe(secondsOf(logins), "s", 2));
  row("kubekeel plan", describe(secondsOf(plans), "s", 2), `at most ${allowed.toFixed(2)} s`);
}

/** Gives every host two more ports for SSH. Both lead through the same relay, and `slow` has the longer round trip. */
export async function withSlowLink<T>(
  lab: TestLab,
  roundTripMs: number,
  work: (ports: { fast: number; slow: number }) => Promise<T>,
): Promise<T> {
  const ports = { fast: 2200, slow: 2201 };
  const relay = [
    process.execPath,
    join(import.meta.dirname, "slow-link.mjs"),
    `${ports.fast}=0`,
    `${ports.slow}=${roundTripMs}`,
  ];
  const relays = lab.hosts.map((host) => {
    const [program, ...args] = [...onHostNetwork({ name: lab.name, directory: "" }, host), ...relay];
    return spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  });
  try {
    await Promise.all(relays.map(({ stdout }) => once(stdout, "data")));
    return await work(ports);
  } finally {
    for (const { stdin } of relays) stdin.end();
  }
}

import { deepEqual, equal, ok } from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { onBridge } from "../../src/lab/network.ts";
import type { TestLab } from "./lab.ts";

// Benchmarks use this too, so it does without the test runner.

const clientScript = fileURLToPath(new URL("./writer-client.mjs", import.meta.url));
const patienceMs = 120_000;

export interface WriterReport {
  readonly acknowledged: number;
  /** The longest time between two acknowledged writes. */
  readonly longestStallMs: number;
}

export interface Writer {
  /** Resolves once another write has been acknowledged. */
  progresses(): Promise<void>;
  /** Stops, and asserts that the cluster holds every acknowledged write, and has the ID and the CA that it began with. */
  finish(members: readonly string[]): Promise<WriterReport>;
  /** For clean-up after a failure. */
  stop(): Promise<void>;
}

/**
 * A client of the main cluster, outside all hosts, that writes numbered keys one after another. Like a real client it
 * moves on to the next address when one fails. The first of `hosts` must be a member now; the others may become one.
 */
export async function startWriter(
  lab: TestLab,
  hosts: readonly string[] = lab.hosts.map(({ name }) => name),
  { pauseMs = 50, moreAddresses = [] as readonly string[], shell = "set -a; . /etc/etcd.env" } = {},
): Promise<Writer> {
  const { etcdctl, credentialsOn, clusterIdOn } = asking(lab, shell);
  const [first] = hosts;
  const credentials = await credentialsOn(first);
  const clusterId = await clusterIdOn(first);
  const prefix = `/written/${process.hrtime.bigint()}/`;
  const addresses = [...hosts.map((host) => lab.host(host).address), ...moreAddresses];

  const [program, ...args] = [...onBridge(lab.name), process.execPath, clientScript];
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  const closed = once(child, "close");
  child.stdin.on("error", () => undefined).write(`${JSON.stringify({ addresses, prefix, pauseMs, ...credentials })}\n`);
  const writes: { key: string; at: number }[] = [];
  createInterface({ input: child.stdout }).on("line", (line) => writes.push(JSON.parse(line)));

  async function progresses() {
    // The one in flight may have been acknowledged already.
    const wanted = writes.length + 2;
    const deadline = Date.now() + patienceMs;
    while (writes.length < wanted) {
      ok(Date.now() < deadline && child.exitCode === null, "no write is acknowledged");
      await pause(20);
    }
  }
  async function stop() {
    child.stdin.end();
    await closed;
  }
  await progresses();

  return {
    progresses,
    stop,
    async finish(members) {
      await progresses();
      await stop();
      for (const host of members) {
        const stored = new Set((await etcdctl(host, `get --prefix --keys-only ${prefix}`)).split("\n"));
        deepEqual(
          writes.filter(({ key }) => !stored.has(key)),
          [],
          `${host} lacks acknowledged writes`,
        );
        equal(await clusterIdOn(host), clusterId, `${host} is in another cluster`);
        equal((await credentialsOn(host)).ca, credentials.ca, `${host} has another CA`);
      }
      const stalls = writes.slice(1).map(({ at }, index) => at - writes[index].at);
      return { acknowledged: writes.length, longestStallMs: Math.round(stalls.reduce((a, b) => Math.max(a, b))) };
    },
  };
}

/** `shell` sets etcdctl up on a member. */
function asking(lab: TestLab, shell: string) {
  const etcdctl = (host: string, args: string) =>
    lab.exec(host, `${shell}; etcdctl --dial-timeout=30s --command-timeout=30s ${args}`);
  return {
    etcdctl,
    async credentialsOn(host: string) {
      const read = (variable: string) => lab.exec(host, `${shell}; cat "\${ETCDCTL_${variable}:-/dev/null}"`);
      const [ca, cert, key] = await Promise.all(["CACERT", "CERT", "KEY"].map(read));
      return { ca, cert, key };
    },
    /** As text: the number has more bits than JSON keeps. */
    async clusterIdOn(host: string): Promise<string> {
      const [, id] = /"cluster_id":(\d+)/.exec(await etcdctl(host, "endpoint status -w json")) ?? [];
      ok(id, `${host} gave no cluster ID`);
      return id;
    },
  };
}

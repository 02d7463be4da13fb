import { readlink } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { etcdCtl, etcdDefrag, type RunEvent, restart, status } from "../../src/index.ts";
import {
  applied,
  changed,
  converged,
  etcdctl,
  inventoryOf,
  members,
  type Options,
  onEach,
  processIds,
  refusal,
} from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { startWriter } from "../support/writer.ts";

const quota = 4_000_000;
const historyDir = "/var/lib/kubekeel/history";
const command = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

let lab: TestLab;
let options: Options;

beforeAll(async () => {
  lab = await startLab({ hosts: 3 });
  options = await inventoryOf(
    lab,
    { etcd: members },
    { etcd_events_cluster_enabled: true, etcd_quota_backend_bytes: quota },
  );
  await applied(options);
});
afterAll(() => lab?.down());

const ctl = (args: readonly string[], input?: string | Uint8Array) =>
  lab.run([process.execPath, command, "etcd", "ctl", "-i", options.inventory, ...args], input);

/** The IDs of the steps, as each starts. */
async function stepsOf(operation, more = {}, onStart = (_: RunEvent): unknown => undefined): Promise<string[]> {
  const started = [];
  const onEvent = (event: RunEvent) => {
    if (event.type !== "step-started") return;
    started.push(event.id);
    onStart(event);
  };
  await operation({ ...options, ...more, onEvent }).catch((error) => {
    throw new Error(JSON.stringify(error.problems, null, 2), { cause: error });
  });
  return started;
}

async function leader(): Promise<string> {
  return (await status(options)).etcd[0].members.find((member) => member.leader).host;
}

async function writing() {
  const writer = await startWriter(lab, members);
  onTestFinished(writer.stop);
  return writer;
}

test("status tells sizes, hashes and who built the cluster, and a converged apply adds nothing to that", async () => {
  const stamps = () => onEach(lab, members, `find ${historyDir} -printf '%p %i %C@\\n'`);
  const before = await stamps();
  await applied(options);
  expect(await stamps()).toEqual(before);

  const report = await status(options);
  expect(report).toMatchObject({ healthy: true, lockHolders: [] });
  const member = { started: true, lag: 0, database: { quotaBytes: quota } };
  const cluster = { alarms: [], hashes: "agree", members: [member, member, member] };
  expect(report.etcd).toMatchObject([cluster, cluster]);
  expect(report.history).toMatchObject([{ command: "apply", user: "root", outcome: "done", hosts: 3 }]);
});

describe("etcd ctl", () => {
  test("passes arguments as text, and input and output as bytes", async () => {
    const key = "$(touch /run/injected); 'a b' *";
    const value = Buffer.from([0, 255, 10, 13, 27, 10]);
    expect(await ctl(["--", "put", key], value)).toEqual({ status: 0, stdout: "OK\n", stderr: "" });
    const [{ stdout }, ofEvents] = await Promise.all([
      ctl(["-l", "node3", "--", "get", key, "-w", "json"]),
      ctl(["--events", "--", "get", key]),
    ]);
    expect(JSON.parse(stdout).kvs).toMatchObject([{ key: btoa(key), value: value.toString("base64") }]);
    expect(ofEvents).toEqual({ status: 0, stdout: "", stderr: "" });
  });

  test("passes on a failure, and lets a flag replace what it fills in", async () => {
    const [failed, status] = await Promise.all([
      ctl(["--", "get"]),
      etcdCtl({ ...options, args: ["--endpoints=https://127.0.0.1:2379", "endpoint", "health"] }),
    ]);
    expect(failed).toMatchObject({ status: 128, stdout: "", stderr: expect.stringContaining("get command needs") });
    expect(status).toBe(0);
  });
});

describe("restart", () => {
  test("rolls through the members, the leader last, under the lock, and loses no write", async () => {
    const [last, before, writer] = await Promise.all([leader(), processIds(lab), writing()]);
    let holders = [];
    const confirm = async () => {
      holders = (await status(options)).lockHolders;
      return true;
    };
    const steps = await stepsOf(restart, { confirm });
    await writer.finish(members);

    expect(holders).toEqual([expect.stringContaining(`(restart, process ${process.pid})`)]);
    expect(steps.map((id) => id.replace(/[-:].*/, ""))).toEqual(["snapshot", "snapshot", ...Array(6).fill("restart")]);
    expect(steps.slice(-2)).toEqual([`restart-etcd:${last}`, `restart-etcd-events:${last}`]);
    for (const [index, now] of (await processIds(lab)).entries()) {
      expect(now.split(" ").filter((id) => before[index].split(" ").includes(id))).toEqual([]);
    }
  });

  test("--reboot takes the leader's host down after the other, and locks each again", async () => {
    // Either guard alone keeps a host's reboot from being this machine's.
    const sysBoot = 1n << 22n;
    for (const host of members) {
      expect(await lab.exec(host, "readlink /proc/1/ns/pid")).not.toBe(await readlink("/proc/self/ns/pid"));
      expect(BigInt(`0x${await lab.exec(host, "sed -n 's/^CapBnd:\\s*//p' /proc/1/status")}`) & sysBoot).toBe(0n);
    }
    const [last, writer] = await Promise.all([leader(), writing(), onEach(lab, members, "touch /run/same-boot")]);
    const [first, spared] = members.filter((host) => host !== last);
    const boots = [];
    let lock: Promise<string>;
    const steps = await stepsOf(restart, { reboot: true, limit: `${first},${last}` }, ({ id, host }) => {
      if (id.startsWith("reboot:")) boots.push(lab.bootOnceDown(host));
      if (id === `reboot:${last}`) lock = lab.exec(first, "flock -n /run/kubekeel.lock true || cat /run/kubekeel.lock");
    });
    await Promise.all(boots);
    await writer.finish(members);

    expect(steps.slice(2)).toEqual([first, last].flatMap((host) => [`reboot:${host}`, `recover:${host}`]));
    expect(await lock).toContain("restart --reboot");
    expect(await onEach(lab, [first, last, spared], "ls /run/same-boot || true")).toEqual(["", "", "/run/same-boot"]);
    expect((await converged(options)).history[0]).toMatchObject({ command: "restart --reboot", outcome: "done" });
  });

  test("is refused while apply has work to do", async () => {
    const problems = await refusal(restart(changed(options, { etcd_snapshot_count: 5000 })));
    expect(problems).toMatchObject([{ code: "apply-pending" }]);
  });
});

describe("out of space", () => {
  /**
   * Writes ten keys under the prefix that the shell word names, again and again until etcd refuses. Larger values would
   * leave so many pages free that defragmenting alone might make room.
   */
  const fill = (prefix: string) =>
    lab.exec(
      "node1",
      `set -a; . /etc/etcd.env; set +a; printf -v value %020000d 0
      for n in {1..100}; do
        { echo; for key in {1..10}; do echo put ${prefix}/$key $value; done; echo; echo; } >/run/transaction
        etcdctl --command-timeout=30s txn </run/transaction >/dev/null 2>/run/refusal || break
      done
      grep 'database space exceeded' /run/refusal`,
    );

  test("defrag compacts, goes through the members with the leader last, and clears the alarm", async () => {
    await fill("rewritten");
    const full = await status(options);
    expect(full.problems).toMatchObject([{ code: "etcd-full" }]);
    expect(full.etcd.map(({ alarms }) => alarms)).toEqual([["NOSPACE"], []]);

    const steps = await stepsOf(etcdDefrag);
    const last = full.etcd[0].members.find((member) => member.leader).host;
    const followers = members.filter((host) => host !== last);
    expect(steps.slice(0, 6)).toEqual([
      `snapshot-etcd:${followers[0]}`,
      "compact-etcd",
      ...[...followers, last].map((host) => `defragment-etcd:${host}`),
      "clear-alarm-etcd",
    ]);
    await etcdctl(lab, "node2", "put after defrag");
    const after = await status(options);
    expect(after.problems).toEqual([]);
    for (const { database } of after.etcd[0].members) expect(database.bytes).toBeLessThan(quota / 2);
    expect(await etcdctl(lab, "node3", "get --prefix rewritten/ --print-value-only | wc -c")).toBe("200010");
  });

  test("apply raises the quota and clears the alarm, and the history keeps its bounds", async () => {
    const older = Array.from({ length: 20 }, (_, n) => `${historyDir}/2020${n + 10}.json`);
    await Promise.all([fill("distinct-$n"), onEach(lab, members, `touch ${older.join(" ")}`)]);

    options = changed(options, { etcd_quota_backend_bytes: 4 * quota });
    await applied(options);
    await etcdctl(lab, "node2", "put after raising");
    const { history, etcd } = await converged(options);
    expect(etcd[0].members.map(({ database }) => database.quotaBytes)).toEqual(members.map(() => 4 * quota));
    expect(history.map((run) => run.command)).toEqual(["apply", "etcd defrag", "restart --reboot", "restart", "apply"]);
    expect(await onEach(lab, members, `ls -A ${historyDir} | wc -l`)).toEqual(["20", "20", "20"]);
  });
});

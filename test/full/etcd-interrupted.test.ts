import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { reset } from "../../src/index.ts";
import {
  applied,
  changed,
  converged,
  etcdctl,
  inventoryOf,
  kubekeel,
  members,
  type Options,
  onEach,
  runningWith,
  watchCommand,
} from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";

const seed = 2379;
const percentages = fc.sample(fc.noBias(fc.nat(100)), { seed, numRuns: 16 });

let lab: TestLab;
let options: Options;

beforeAll(async () => {
  lab = await startLab({ hosts: 3 });
  options = await inventoryOf(lab, { etcd: members });
});
afterAll(() => lab?.down());

interface Point {
  readonly event: string;
  readonly step: string;
  readonly nth: number;
  readonly delayMs: number;
}

/** Each is a seeded while after an event, so that the spread is the same on a fast machine and a slow one. */
function points(...events: readonly [event: string, step: string, nth: number, withinMs?: number][]): Point[] {
  return events.map(([event, step, nth, withinMs = 100], index) => ({
    event,
    step,
    nth,
    delayMs: (withinMs * percentages[index]) / 100,
  }));
}

function interrupt(run: Options, { event, step, nth, delayMs }: Point, signal: NodeJS.Signals) {
  let seen = 0;
  return watchCommand(run, ({ type, id }, child) => {
    if (type !== event || !id.startsWith(step) || ++seen !== nth) return;
    // A terminal sends Ctrl-C to the whole group.
    setTimeout(() => (signal === "SIGINT" ? process.kill(-child.pid, signal) : child.kill(signal)), delayMs);
  });
}

async function finish(run: Options) {
  const { status, stderr } = await kubekeel(["apply", "--yes"], run);
  expect(status, stderr).toBe(0);
  const report = await converged(run);
  const leftovers = `find /var/lib/kubekeel /run/kubekeel /etc /usr/local /var/backups \
    -name 'owed.*' -o -name '*-bootstrap.env' -o -name '.*.kubekeel*'`;
  expect(await onEach(lab, members, leftovers)).toEqual(["", "", ""]);
  return report.etcd[0];
}

describe("a bootstrap", () => {
  test.each(
    points(
      ["step-started", "record", 1],
      ["step-started", "etcd-certificates", 1],
      ["step-done", "etcd-certificates", 3],
      ["step-started", "start-etcd", 1],
      ["step-done", "start-etcd", 2],
      ["step-started", "await-etcd", 3],
    ),
  )("that is killed $delayMs ms after $event of $step, number $nth, is finished by the same command", async (point) => {
    await reset(options);
    expect((await interrupt(options, point, "SIGKILL")).status).toBeNull();
    const identity = "cat /etc/ssl/etcd/ssl/ca.pem /var/lib/kubekeel/record.json 2>/dev/null || true";
    const begun = await onEach(lab, members, identity);

    expect((await finish(options)).members).toHaveLength(3);
    const ended = await onEach(lab, members, identity);
    expect(ended).toEqual(begun.map((text) => expect.stringContaining(text)));
  });
});

describe("a rolling change", () => {
  let clusterId: string;
  let snapshotCount = 5000;

  beforeAll(async () => {
    await applied(options);
    clusterId = (await converged(options)).etcd[0].clusterId;
    await etcdctl(lab, "node1", "put key value");
  });

  async function finishChange(change: Options) {
    expect((await finish(change)).clusterId).toBe(clusterId);
    expect(await runningWith(lab, "ETCD_SNAPSHOT_COUNT")).toEqual(members.map(() => String(snapshotCount)));
    expect(await etcdctl(lab, "node2", "get key --print-value-only")).toBe("value");
  }

  test.each(
    points(
      ["step-started", "snapshot", 1],
      ["step-started", "restart", 1],
      ["step-started", "restart", 1, 600],
      ["step-started", "restart", 2, 400],
      ["step-started", "restart", 3],
    ),
  )("that is killed $delayMs ms after $event of $step, number $nth, is finished by the same command", async (point) => {
    const change = changed(options, { etcd_snapshot_count: ++snapshotCount });
    expect((await interrupt(change, point, "SIGKILL")).status).toBeNull();
    await finishChange(change);
  });

  test("that wrote a member's files and died before its restart still owes that restart", async () => {
    const change = changed(options, { etcd_snapshot_count: ++snapshotCount });
    // The window is too short to hit with a signal, so the host refuses the restart instead.
    const dropIn = "/run/systemd/system/etcd.service.d/hold.conf";
    await lab.exec("node2", `install -D /dev/stdin ${dropIn}`, "[Unit]\nRefuseManualStop=yes\n");
    expect((await kubekeel(["apply", "--yes"], change)).status).toBe(1);
    expect(await lab.exec("node2", `rm ${dropIn}; grep SNAPSHOT_COUNT /etc/etcd.env`)).toContain(`${snapshotCount}`);
    expect(await runningWith(lab, "ETCD_SNAPSHOT_COUNT", ["node2"])).not.toEqual([`${snapshotCount}`]);
    await finishChange(change);
  });

  test("stops cleanly at Ctrl-C, and begins no other restart", async () => {
    const change = changed(options, { etcd_snapshot_count: ++snapshotCount });
    const point = { event: "step-started", step: "restart", nth: 1, delayMs: 0 };
    const { status, events, stderr } = await interrupt(change, point, "SIGINT");
    expect(status).toBe(1);
    expect(events.slice(-2)).toMatchObject([
      { type: "finished", failed: 0 },
      { type: "error", code: "cancelled" },
    ]);
    expect(events.filter(({ type, id }) => type === "step-started" && id.startsWith("restart"))).toHaveLength(1);
    expect(stderr).not.toMatch(/^\s+at /m);
    await finishChange(change);
  });
});

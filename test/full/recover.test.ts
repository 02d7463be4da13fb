import { afterAll, beforeAll, beforeEach, expect, onTestFailed, test } from "vitest";
import { apply, recover, status } from "../../src/index.ts";
import {
  applied,
  changed,
  converged,
  etcdctl,
  inventoryOf,
  type Options,
  onEach,
  patience,
  refusal,
} from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { printJournals } from "../support/members.ts";
import { nodes } from "../support/membership.ts";
import { killAt, stagesOf } from "../support/revival.ts";
import { startWriter } from "../support/writer.ts";

// One cluster goes through all of these, in order.

let lab: TestLab;
let options: Options;
const three = nodes(1, 2, 3);

beforeAll(async () => {
  lab = await startLab({ hosts: 5 });
  options = await inventoryOf(lab, { etcd: three });
  await applied(options);
});
beforeEach(() => onTestFailed(() => printJournals(lab)));
afterAll(() => lab?.down());

const stored = (host: string, key: string) => etcdctl(lab, host, `get --print-value-only ${key}`);
const destroy = (hosts: readonly string[]) =>
  onEach(
    lab,
    hosts,
    "systemctl disable etcd; systemctl stop --no-block etcd; systemctl kill -s KILL etcd || true; systemctl stop etcd; rm -r /var/lib/etcd/member",
  );

async function expectWhole(inventory: Options, members: readonly string[]) {
  const [{ hashes, members: found }] = (await converged(inventory)).etcd;
  expect(found).toMatchObject(members.map((host) => ({ host, learner: false, healthy: true })));
  expect(hashes).toBe("agree");
}

test("a cluster that has its quorum, or is merely stopped, is not rebuilt", async () => {
  expect(await refusal(recover(options))).toMatchObject([{ code: "recovery-refused" }]);
  await onEach(lab, three, "systemctl stop --no-block etcd; systemctl kill -s KILL etcd || true; systemctl stop etcd");
  expect(await refusal(recover(options))).toMatchObject([
    { code: "recovery-refused", fix: expect.stringContaining("apply") },
  ]);
  await applied(options);
});

test("members that carry on where SSH does not reach them are not given up", async () => {
  await lab.exec("node1", "systemctl stop etcd");
  const astray = changed(options, { ansible_port: "{{ 22 if inventory_hostname == 'node1' else 23 }}" });
  expect(await refusal(recover(astray))).toMatchObject([{ cause: expect.stringContaining("only SSH") }]);
  await applied(options);
});

test("two of three members are destroyed, and the third brings the cluster back with every write", async () => {
  const writer = await startWriter(lab, three);
  await writer.stop();
  await etcdctl(lab, "node3", "put kept yes");
  await Promise.all(nodes(1, 2).map((host) => lab.wipe(host)));
  expect(await refusal(apply(options))).toMatchObject([
    { code: "quorum-lost", fix: expect.stringContaining("recover") },
  ]);
  const written = await etcdctl(lab, "node3", "get --consistency=s --prefix /written/");

  const [first] = await stagesOf(recover, options);
  expect(first.notes.join("\n")).toMatch(/node3 \(log entry \d+, term \d+, revision \d+\).*\nWrites that only/);
  await expectWhole(options, three);
  expect(await etcdctl(lab, "node1", "get --prefix /written/")).toBe(written);
  expect(await stored("node2", "kept")).toBe("yes");
  expect(await lab.exec("node3", "ls /var/lib/etcd")).toMatch(/^member\nmember\.before-recovery-\S+$/);
});

test("after a power cut only one member returns, and those that join hold the same data as it", async () => {
  // The database has this write, and the log does not yet say that it is committed.
  await etcdctl(lab, "node2", "put last yes");
  await expect.poll(() => lab.exec("node2", "grep -c last /var/lib/etcd/member/snap/db"), patience).not.toBe("0");
  await lab.crash(three);
  await Promise.all([lab.boot(["node2"]), lab.wipe("node1"), lab.wipe("node3")]);
  await stagesOf(recover, options);
  await expectWhole(options, three);
  for (const host of three) expect(await stored(host, "last")).toBe("yes");
});

test("a recovery that is killed at each stage is finished by the next, and apply keeps out meanwhile", async () => {
  await destroy(nodes(2, 3));
  await killAt(options, ["recover"], "step-done", "stop-etcd:node1");
  expect(await refusal(apply(options))).toMatchObject([{ code: "unfinished-command" }]);
  await killAt(options, ["recover"], "step-waiting", "rebuild-etcd");
  await killAt(options, ["recover"], "step-done", "rebuild-etcd");
  await killAt(options, ["recover"], "step-done", "join-etcd");
  const [first] = await stagesOf(recover, options);
  expect(first.steps.filter(({ outage }) => outage)).toEqual([]);
  await expectWhole(options, three);
  expect(await stored("node3", "kept")).toBe("yes");
});

test("of five, the more advanced of two survivors is chosen, and the three that return cannot split the cluster", async () => {
  const five = nodes(1, 2, 3, 4, 5);
  const dead = nodes(3, 4, 5);
  const large = await inventoryOf(lab, { etcd: five }, { ansible_timeout: 2 });
  await applied(large);
  await lab.exec("node1", "systemctl stop etcd");
  await etcdctl(lab, "node2", "put ahead yes");
  await lab.crash(dead);

  const [first] = await stagesOf(recover, large);
  expect(first.notes[0]).toMatch(
    /node2 \(.*; node1 \(log entry \d+, term \d+, not serving\)\. It is rebuilt from node2/,
  );
  expect(await stored("node1", "ahead")).toBe("yes");
  await etcdctl(lab, "node1", "put since yes");

  // Together they are a quorum of the old cluster.
  await lab.boot(dead);
  const refusals = () => onEach(lab, dead, "journalctl -b -u etcd | grep -c 'permanently removed' || true");
  await expect.poll(refusals, patience).not.toContain("0");
  for (const host of dead) {
    const put = await lab.tryExec(host, "set -a; . /etc/etcd.env; etcdctl --command-timeout=1s put split yes");
    expect(put.status).not.toBe(0);
  }
  expect((await status(large)).healthy).toBe(false);
  await applied(large);
  await expectWhole(large, five);
  expect([await stored("node5", "since"), await stored("node5", "split")]).toEqual(["yes", ""]);
});

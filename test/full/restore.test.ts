import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { generateIdentity, identityToRecipient } from "age-encryption";
import { afterAll, beforeAll, beforeEach, expect, onTestFailed, test } from "vitest";
import { apply, backupCreate, reset, restore, status } from "../../src/index.ts";
import {
  applied,
  changed,
  converged,
  etcdctl,
  fileStamps,
  inventoryOf,
  type Options,
  onEach,
  processIds,
  refusal,
  runningWith,
} from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { olderEtcd, printJournals } from "../support/members.ts";
import { nodes } from "../support/membership.ts";
import { killAt, stagesOf } from "../support/revival.ts";

// One cluster, with a second one for events, goes through all of these, in order.

const [old, blank] = [nodes(1, 2, 3), nodes(4, 5, 6)];
const withEvents = { etcd_events_cluster_enabled: true };
let lab: TestLab;
let options: Options;
let place: string;
let identities: string[];
let archive: string;

beforeAll(async () => {
  lab = await startLab({ hosts: 6 });
  options = await inventoryOf(lab, { etcd: old }, withEvents);
  await applied(options);
  await etcdctl(lab, "node1", "put saved yes");
  const identity = await generateIdentity();
  identities = [join(lab.scratch, "identity")];
  await writeFile(identities[0], identity);
  place = join(lab.scratch, "backups");
  await mkdir(place);
  await backupCreate({ ...options, to: place, recipients: [await identityToRecipient(identity)] });
  archive = join(place, (await readdir(place))[0]);
});
beforeEach(() => onTestFailed(() => printJournals(lab)));
afterAll(() => lab?.down());

const stored = (host: string, key: string, unit?: string) => etcdctl(lab, host, `get --print-value-only ${key}`, unit);
const header = async (host: string) => {
  const [, clusterId, revision] = /"cluster_id":(\d+).*?"revision":(\d+)/.exec(
    await etcdctl(lab, host, "endpoint status -w json"),
  );
  return { clusterId, revision: Number(revision) };
};
const authorityOn = (host: string) => lab.exec(host, "cat /etc/ssl/etcd/ssl/ca.pem");

async function scratchFile(name: string, content: string | Uint8Array) {
  await writeFile(join(lab.scratch, name), content);
  return join(lab.scratch, name);
}

test("a truncated or altered backup, a wrong key and a full disk are refused with nothing stopped or written", async () => {
  const before = [await processIds(lab), await fileStamps(lab, old)];
  const bytes = await readFile(archive);
  const altered = Buffer.from(bytes);
  altered[bytes.length >> 1] ^= 1;
  const codeOf = async (more: object) =>
    (await refusal(restore({ ...options, from: place, identities, ...more })))[0].code;

  expect(await codeOf({ from: await scratchFile("short", bytes.subarray(0, -100)) })).toBe("backup-damaged");
  expect(await codeOf({ from: await scratchFile("altered", altered) })).toBe("backup-damaged");
  expect(await codeOf({ identities: [await scratchFile("other", await generateIdentity())] })).toBe("backup-key");
  await lab.exec("node2", "mkdir /srv/small; mount -t tmpfs -o size=64m tmpfs /srv/small");
  await onEach(lab, nodes(1, 3), "mkdir /srv/small");
  expect(await codeOf(changed({ ...options, from: place }, { etcd_data_dir: "/srv/small/etcd" }))).toBe("disk-full");
  expect([await processIds(lab), await fileStamps(lab, old)]).toEqual(before);
});

test("on the same hosts: later writes are undone and kept aside, and a watcher must start over", async () => {
  await etcdctl(lab, "node1", "put later yes");
  await etcdctl(lab, "node1", "put event yes", "etcd-events");
  const [before, authority] = [await header("node1"), await authorityOn("node1")];
  await stagesOf(restore, { ...options, from: place, identities });
  await converged(options);

  expect([await stored("node2", "saved"), await stored("node2", "later")]).toEqual(["yes", ""]);
  expect(await stored("node2", "event", "etcd-events")).toBe("");
  const after = await header("node1");
  expect(after.clusterId).not.toBe(before.clusterId);
  expect(after.revision).toBeGreaterThan(1e9);
  const watch = await lab.tryExec(
    "node1",
    `set -a; . /etc/etcd.env; timeout 20 etcdctl watch --rev ${before.revision} later`,
  );
  expect(watch.stderr).toContain("has been compacted");
  expect(await authorityOn("node1")).toBe(authority);
  // Only for that first start.
  expect(await runningWith(lab, "ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK", old)).toEqual(old.map(() => "false"));
  expect(await lab.exec("node1", "ls /run/kubekeel")).toBe("");
  for (const left of await onEach(lab, old, "ls -A /var/lib/etcd"))
    expect(left).toMatch(/^member\nmember\.removed-\S+$/);
});

test("a restore that is killed at each stage is finished by the next, which undoes no write made since", async () => {
  await etcdctl(lab, "node1", "put later yes");
  const command = ["restore", "--from", place, "--identity", identities[0]];
  const running = await processIds(lab);
  await killAt(options, command, "step-started", "stage-backup");
  expect(await processIds(lab)).toEqual(running);
  for (const [event, step] of [
    ["step-done", "stop-etcd:"],
    ["step-done", "set-aside-etcd:"],
    ["step-done", "place-backup"],
  ]) {
    await killAt(options, command, event, step);
    expect(await refusal(apply(options))).toMatchObject([{ code: "unfinished-command" }]);
  }
  expect((await status(options)).problems[0]).toMatchObject({ code: "unfinished-command" });
  // Nothing comes back by itself with half of the data.
  await lab.crash(old);
  await lab.boot(old);
  expect(await processIds(lab)).toEqual(["0 0", "0 0", "0 0"]);
  await killAt(options, command, "step-done", "start-etcd:");
  await killAt(options, command, "step-done", "await-etcd:");
  await etcdctl(lab, "node1", "put since yes");
  const [resumed] = await stagesOf(restore, { ...options, from: place, identities });
  expect(resumed.notes[0]).toContain("only finishes");
  await converged(options);
  expect(await Promise.all(["saved", "later", "since"].map((key) => stored("node3", key)))).toEqual(["yes", "", "yes"]);
});

test("onto blank hosts beside the live cluster: the same CA, a cluster of its own, and its ancestor's backups fit", async () => {
  const running = await processIds(lab);
  const elsewhere = {
    ...(await inventoryOf(lab, { etcd: blank }, withEvents)),
    from: archive,
    identities,
    prune: true,
  };
  await killAt(elsewhere, ["restore", "--from", archive, "--identity", identities[0]], "step-done", "restore-secrets");
  await stagesOf(restore, elsewhere);
  const { etcd } = await converged(elsewhere);
  expect(etcd.map(({ members }) => members.length)).toEqual([3, 3]);
  expect(await stored("node5", "saved")).toBe("yes");
  const endpoint = `ETCDCTL_ENDPOINTS=https://${lab.host("node6").address}:2379`;
  expect(await lab.exec("node1", `set -a; . /etc/etcd.env; ${endpoint} etcdctl get --print-value-only saved`)).toBe(
    "yes",
  );
  expect(await processIds(lab)).toEqual(running);

  const own = join(lab.scratch, "own");
  await mkdir(own);
  await backupCreate({ ...elsewhere, to: own });
  expect(await refusal(restore({ ...options, from: join(own, (await readdir(own))[0]) }))).toMatchObject([
    { code: "backup-foreign" },
  ]);
  await reset(elsewhere);
});

test("a backup of a cluster that had run out of space takes writes under a larger quota", async () => {
  const small = await inventoryOf(lab, { etcd: nodes(4) }, { etcd_quota_backend_bytes: 1_000_000 });
  await applied(small);
  await lab.exec("node4", "set -a; . /etc/etcd.env; while seq 50000 | etcdctl put large; do :; done");
  const { location: from } = await backupCreate({ ...small, to: join(lab.scratch, "full") });
  const large = changed(small, { etcd_quota_backend_bytes: 500_000_000 });
  await stagesOf(restore, { ...large, from });
  await converged(large);
  await etcdctl(lab, "node4", "put after yes");
  await reset(large);
});

test.each([
  ["the present etcd", {}, []],
  ["etcd 3.4", { etcd_version: olderEtcd }, [expect.stringContaining("cannot raise the revision")]],
])("a bare snapshot of %s goes onto blank hosts, with a new CA", async (_, variables, notes) => {
  const single = await inventoryOf(lab, { etcd: nodes(4) }, variables);
  await applied(single);
  await etcdctl(lab, "node4", "put bare yes");
  await etcdctl(lab, "node4", "snapshot save /root/bare.db");
  const from = await scratchFile("bare.db", Buffer.from(await lab.exec("node4", "base64 /root/bare.db"), "base64"));
  await reset(single);

  const three = await inventoryOf(lab, { etcd: blank }, variables);
  const [first] = await stagesOf(restore, { ...three, from });
  expect(first.notes).toEqual([
    expect.stringContaining("bare snapshot"),
    ...notes,
    expect.stringContaining("the etcd CA"),
  ]);
  await converged(three);
  expect(await stored("node6", "bare")).toBe("yes");
  if (notes.length === 0) {
    // A second restore must not take the revision back to where the first put it.
    await etcdctl(lab, "node6", "put later yes");
    const before = await header("node6");
    await stagesOf(restore, { ...three, from });
    expect((await header("node6")).revision).toBeGreaterThan(before.revision);
  }
  await reset(three);
});

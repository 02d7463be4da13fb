import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { generateIdentity, identityToRecipient } from "age-encryption";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startingWith } from "../../src/artifacts/chunks.ts";
import { openBackup } from "../../src/backup/open.ts";
import { backupCreate, backupVerify, status } from "../../src/index.ts";
import { archiveOf, explained, snapshotOf } from "../support/backups.ts";
import {
  applied,
  etcdctl,
  inventoryOf,
  kubekeel,
  members,
  type Options,
  onEach,
  processIds,
  refusal,
} from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";

let lab: TestLab;
let options: Options;
let to: string;

beforeAll(async () => {
  lab = await startLab({ hosts: 4 });
  to = join(lab.scratch, "backups");
});
afterAll(() => lab?.down());

const leftovers = (hosts) =>
  onEach(
    lab,
    hosts,
    "ls -A /var/backups/kubekeel 2>/dev/null || true; grep -ls 'initial-cluste[r].scratch' /proc/*/cmdline || true",
  );

describe("three members", () => {
  beforeAll(async () => {
    options = await inventoryOf(lab, { etcd: members });
    await applied(options);
    await lab.exec(
      "node1",
      "set -a; . /etc/etcd.env; for n in $(seq 12); do head -c 1000000 /dev/urandom | etcdctl put key$n; done",
    );
    await etcdctl(lab, "node1", "compact 5");
  });

  test("the command saves an encrypted backup from a follower, and verifies it without touching the cluster", async () => {
    const [key, keyFile] = [await generateIdentity(), join(lab.scratch, "key.txt")];
    await writeFile(keyFile, key);
    const before = await processIds(lab);
    const args = ["backup", "create", "--json", "--to", to, "--recipient", await identityToRecipient(key)];
    const creation = await kubekeel(args, options);
    expect(creation.status, creation.stderr).toBe(0);
    const { location, size, manifest } = JSON.parse(creation.stdout);
    expect(await stat(location)).toMatchObject({ size, mode: 0o100600 });
    expect(manifest.store).toEqual({ kind: "etcd", revision: 13, compactRevision: 5, hash: expect.any(Number) });
    const [main] = (await status(options)).etcd;
    expect(main.members.find(({ host }) => host === manifest.host).leader).toBe(false);

    const verification = await kubekeel(["backup", "verify", "--from", to, "--identity", keyFile], options);
    expect(verification.stdout, verification.stderr).toMatch(/at revision 13\n +hash +matches/);
    expect(await leftovers(members)).toEqual(["", "", ""]);
    expect(await processIds(lab)).toEqual(before);
    expect(await refusal(backupVerify({ ...options, from: to }))).toMatchObject([{ code: "backup-key" }]);
  });

  test("the hash holds while a client writes, and older backups are removed", async () => {
    const writes = "for n in $(seq 40); do etcdctl put busy $n; done";
    const writer = lab.exec("node1", `set -a; . /etc/etcd.env; ${writes}`);
    const { location, removed } = await explained(backupCreate({ ...options, to, keep: 1 }));
    await writer;
    expect(removed).toHaveLength(1);
    expect(await readdir(to)).toEqual([basename(location)]);
    expect(await explained(backupVerify({ ...options, from: location }))).toMatchObject({
      secrets: ["etcd/ca-key.pem", "etcd/ca.pem"],
      restored: { hash: "matches" },
    });
  });

  test("sound checksums are not enough: other data, or a database that etcd rejects, fails", async () => {
    const [name] = await readdir(to);
    const chunks = startingWith(await readFile(join(to, name)));
    const good = await openBackup({ name, chunks }, { scratchDir: lab.scratch });
    await good.close();
    await etcdctl(lab, "node1", "snapshot save /root/bare.db");
    const bare = Buffer.from(await lab.exec("node1", "base64 /root/bare.db"), "base64");
    const from = join(lab.scratch, "made.tar");

    await writeFile(from, bare);
    const restored = { revision: 53, hash: "unrecorded" };
    expect(await explained(backupVerify({ ...options, from }))).toMatchObject({ manifest: null, restored });

    const summary = { ...good.manifest.store, hash: 1 };
    await writeFile(from, await archiveOf({ record: good.record, store: bare, summary }));
    const [other] = await refusal(backupVerify({ ...options, from }));
    expect(other).toMatchObject({ code: "backup-damaged", cause: expect.stringContaining("hash") });

    await writeFile(from, await archiveOf({ record: good.record, store: snapshotOf(8) }));
    const [rejected] = await refusal(backupVerify({ ...options, from }));
    expect(rejected).toMatchObject({ code: "backup-damaged", cause: expect.stringContaining("does not start") });
    expect(await leftovers(members)).toEqual(["", "", ""]);
  });

  test("a host without room for the scratch etcd is refused", async () => {
    await lab.exec("node1", "mkdir -p /var/backups/kubekeel; mount -t tmpfs -o size=8m none /var/backups/kubekeel");
    const problems = await refusal(backupVerify({ ...options, from: to, limit: "node1" }));
    await lab.exec("node1", "umount /var/backups/kubekeel");
    expect(problems).toMatchObject([{ code: "disk-full", host: "node1" }]);
  });

  test("without a quorum the last member is saved, with a warning, and nothing is removed", async () => {
    await onEach(lab, ["node1", "node2"], "systemctl kill --signal=KILL etcd; systemctl stop etcd");
    const warnings = [];
    const onEvent = (event) => event.type === "warning" && warnings.push(event.problem.code);
    const created = await explained(backupCreate({ ...options, to, keep: 1, onEvent }));
    expect(created).toMatchObject({ manifest: { host: "node3" }, removed: [] });
    expect(warnings).toEqual([expect.stringMatching(/quorum-lost|etcd-degraded/)]);
    expect(await explained(backupVerify({ ...options, from: to }))).toMatchObject({ restored: { hash: "matches" } });

    await lab.exec("node3", "systemctl kill --signal=KILL etcd; systemctl stop etcd");
    expect(await refusal(backupCreate({ ...options, to }))).toMatchObject([{ code: "snapshot-failed" }]);
    expect(await readdir(to)).toHaveLength(2);
  });

  test("with only blank hosts, verify says what it could not check", async () => {
    const blank = await inventoryOf(lab, { etcd: ["node4"] });
    expect((await refusal(backupVerify({ ...blank, from: to })))[0].code).toBe("backup-unverified");
  });
});

test("etcd 3.4 is saved and verified, and refuses the other cluster's backups", async () => {
  const old = await inventoryOf(lab, { etcd: ["node4"] }, { etcd_version: "3.4.23" });
  await applied(old);
  await etcdctl(lab, "node4", "put key value");
  const [other] = await readdir(to);
  expect(await refusal(backupVerify({ ...old, from: join(to, other) }))).toMatchObject([{ code: "backup-foreign" }]);
  await explained(backupCreate({ ...old, to }));
  expect(await explained(backupVerify({ ...old, from: to }))).toMatchObject({
    manifest: { versions: { etcd: "3.4.23" } },
    restored: { revision: 2, hash: "matches" },
  });
});

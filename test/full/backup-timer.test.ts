import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { generateIdentity, identityToRecipient } from "age-encryption";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { backupsAmong, formatBackupName } from "../../src/backup/names.ts";
import { plan, reset, status } from "../../src/index.ts";
import { applied, changed, etcdctl, healthy, inventoryOf, type Options, onEach } from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { startS3, type TestS3 } from "../support/s3.ts";

// One cluster goes through all of these, in order.
const hosts = ["node1", "node2"];
const folder = "my cluster";
const byHand = "bash /etc/kubekeel/backup.sh";
const soon = { timeout: 60_000, interval: 500 };

let lab: TestLab;
let s3: TestS3;
let options: Options;
let identity: string;

beforeAll(async () => {
  lab = await startLab({ hosts: 2 });
  s3 = await startS3(lab);
  const secret = await generateIdentity();
  identity = join(lab.scratch, "identity");
  await writeFile(identity, secret);
  const variables = {
    ...s3.variables,
    kubekeel_backup_to: `${s3.url}/${folder}`,
    kubekeel_backup_interval: "40s",
    kubekeel_backup_keep: 2,
    kubekeel_backup_recipients: [await identityToRecipient(secret)],
  };
  options = await inventoryOf(lab, { etcd: hosts }, variables);
});
afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  console.log(...(await onEach(lab, hosts, "journalctl --no-pager -n 30 -u kubekeel-backup")));
});
afterAll(async () => {
  await s3?.stop();
  await lab?.down();
});

/** On the lab's network, where S3 is. */
async function kubekeel(...args: string[]): Promise<string> {
  const command = [process.execPath, fileURLToPath(new URL("../../dist/cli.js", import.meta.url))];
  const result = await lab.run([...command, ...args, "-i", options.inventory, "--mirror", lab.mirror]);
  expect(result.status, result.stdout + result.stderr).toBe(0);
  return result.stdout;
}
const listed = async () => JSON.parse(await kubekeel("backup", "list", "--json")).backups.map(({ name }) => name);
const lastBackup = async () => (await status(options)).lastBackup;

test("the timer ships an encrypted backup to S3, and a second apply is silent", async () => {
  await applied(options);
  await expect
    .poll(lastBackup, soon)
    .toMatchObject({ place: `${s3.url}/${folder}`, name: expect.stringMatching(/\.age$/) });
  expect((await plan(options)).steps).toEqual([]);
  await healthy(options);
});

test("a backup in several parts prunes its own kind and no other, verifies, and is restored", async () => {
  await onEach(lab, hosts, "systemctl stop kubekeel-backup.timer kubekeel-backup");
  const [{ cluster }] = backupsAmong([await lastBackup()]);
  const named = (id: string, year: number) =>
    formatBackupName({ cluster: { ...cluster, id }, created: new Date(`${year}`).toISOString(), encrypted: true });
  const [ancient, foreign] = [named(cluster.id, 2001), named("0".repeat(16), 2000)];
  const path = `/${encodeURIComponent(folder)}`;
  await s3.request("PUT", `${path}/{${ancient},${foreign},${ancient}.copy}`, "-d", "x");
  // They sort before the real ones, which are then on the second page.
  await s3.request("PUT", `${path}/${cluster.name}-${cluster.id}-0-[1-1000]`, "-d", "");
  await s3.request("POST", `${path}/${named(cluster.id, 2002)}?uploads=`);
  const fill = "for n in {1..18}; do head -c 750000 /dev/urandom | base64 | etcdctl put filler$n; done";
  await etcdctl(lab, "node1", `put kept yes; ${fill}`);

  await lab.exec("node2", byHand);
  expect(await listed()).toEqual([(await lastBackup()).name, expect.not.stringContaining(ancient), foreign]);
  expect(await s3.request("GET", `${path}/${ancient}.copy`)).toBe("x");
  expect(await s3.request("GET", "?uploads=")).not.toContain(named(cluster.id, 2002));
  await kubekeel("backup", "verify", "--identity", identity);

  await etcdctl(lab, "node1", "del kept");
  await kubekeel("restore", "--from", `${s3.url}/${folder}`, "--identity", identity, "--yes");
  expect(await etcdctl(lab, "node2", "get --print-value-only kept")).toBe("yes");
  expect(await onEach(lab, hosts, "systemctl is-active kubekeel-backup.timer")).toEqual(["active", "active"]);

  // Nothing has been written since the restore marked the revision compacted.
  await lab.exec("node1", byHand);
  await kubekeel("backup", "verify", "--identity", identity);
});

test("a wrong secret fails apply, and shows as overdue with its cause", async () => {
  const wrong = changed(options, { kubekeel_backup_s3_secret_key: "mistyped", kubekeel_backup_interval: "10s" });
  await expect(applied(wrong)).rejects.toThrow("SignatureDoesNotMatch");
  await expect
    .poll(async () => (await status(wrong)).problems, soon)
    .toMatchObject([{ code: "backup-overdue", details: expect.arrayContaining([expect.stringContaining("403")]) }]);
});

test("in a directory, the timer repeats and prunes", async () => {
  options = changed(options, {
    kubekeel_backup_to: "/srv/backups",
    kubekeel_backup_interval: "10s",
    kubekeel_backup_keep: 1,
  });
  await lab.exec("node1", "mkdir /srv/backups; touch /srv/backups/theirs");
  await applied(options);
  const files = () => lab.exec("node1", "ls -A /srv/backups | xargs");
  const one = /^\S+\.tar\.age theirs$/;
  let first: string;
  await expect.poll(async () => (first = await files()), soon).toMatch(one);
  await expect.poll(files, soon).toSatisfy((now) => one.test(now) && now !== first);
});

test("the timer goes with its setting, and with the cluster; the backups stay", async () => {
  const left = "find /etc -path '*kubekeel*backup*'; systemctl list-units --no-legend 'kubekeel-backup*'";
  const off = { ...options, extraVars: [...options.extraVars, { kubekeel_backup_interval: "" }], limit: "node1" };
  await applied(off);
  expect([await lab.exec("node1", left), (await plan(off)).steps]).toEqual(["", []]);
  await reset(options);
  expect(await lab.exec("node2", left)).toBe("");
  expect(await lab.exec("node1", "ls /srv/backups")).toContain(".tar.age");
});

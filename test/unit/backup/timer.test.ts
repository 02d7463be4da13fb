import { mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { formatBackupName } from "../../../src/backup/names.ts";
import { lastBackupPath, parseNote } from "../../../src/backup/note.ts";
import { openBackup } from "../../../src/backup/open.ts";
import { openPlace } from "../../../src/backup/place.ts";
import { timerPaths } from "../../../src/backup/timer/layout.ts";
import { backupStatus } from "../../../src/cluster/status/backup.ts";
import { cluster, localTimer } from "../../support/timer.ts";
import { scratchDir } from "../artifacts/servers.ts";
import { withVariables } from "../spec/support.ts";

const nameOf = (year: number) => formatBackupName({ cluster, created: new Date(`${year}`).toISOString() });

test("the script writes what kubekeel reads, only when it is due, and prunes only after a good one", async () => {
  const root = await scratchDir();
  const to = join(root, "place");
  const { run, put } = await localTimer(root, { to, keep: 1 });
  const before = [nameOf(2001), nameOf(2999), "theirs"];
  for (const name of before) await put(`place/${name}`, "");

  await rm(join(root, "k3s/server/token"));
  expect(await run("--if-due")).toMatchObject({ status: 1 });
  expect(await readFile(join(root, timerPaths.failure), "utf8")).toContain("k3s/token is missing");
  await put("k3s/server/token", "the token");
  for (const mark of ["halted", "rotating"]) {
    await put(`var/lib/kubekeel/marks/${mark}`, "");
    expect(await run("--if-due")).toEqual({ status: 0, said: "" });
    expect(await readdir(to)).toEqual(before);
    await rm(join(root, `var/lib/kubekeel/marks/${mark}`));
  }

  expect(await run("--if-due")).toMatchObject({ status: 0, said: expect.stringContaining("stored") });
  expect(await run("--if-due")).toEqual({ status: 0, said: "" });
  const { name } = parseNote(await readFile(join(root, lastBackupPath), "utf8"));
  expect(await readdir(to)).toEqual([name, nameOf(2999), "theirs"]);
  expect(await readdir(join(root, "var/lib/kubekeel/backup"))).toEqual(["last.json", "lock"]);

  const scratch = join(root, "scratch");
  await mkdir(scratch);
  const backup = await openBackup({ name, chunks: (await openPlace(to)).read(name) }, { scratchDir: scratch });
  expect(backup).toMatchObject({ manifest: { cluster, host: `it's "one"` }, store: { kind: "sqlite" } });
  expect([...backup.secrets]).toEqual([["k3s/token", "the token"]]);
  await backup.close();
});

test("a backup is overdue after twice the interval, counted from the installation while there is none", () => {
  const created = "2030-01-01T00:00:00.000Z";
  const start = Date.parse(created);
  const note = (id: string) => {
    const name = formatBackupName({ cluster: { ...cluster, id }, created });
    return JSON.stringify({ format: 1, name, place: "/srv", created });
  };
  const statusAt = (seconds: number, last?: string) => {
    const host = {
      name: "a",
      record: { cluster, layout: { members: [] } },
      files: new Map([[timerPaths.settings, "INTERVAL=60\n"], ...(last ? [[lastBackupPath, last]] : [])]),
      stats: new Map([[timerPaths.service, { modified: start / 1000 - 100 }]]),
      units: new Map(),
    };
    const { lastBackup, problems } = backupStatus([host], start + seconds * 1000);
    return [lastBackup?.ageSeconds, problems[0]?.code];
  };
  expect(statusAt(120, note(cluster.id))).toEqual([120, undefined]);
  expect(statusAt(121, note(cluster.id))).toEqual([121, "backup-overdue"]);
  expect(statusAt(20)).toEqual([undefined, undefined]);
  for (const useless of [undefined, "{", note("f".repeat(16))]) {
    expect(statusAt(21, useless)).toEqual([undefined, "backup-overdue"]);
  }
});

const recipient = "age1ym0qf9z8nqkfp4kpspjvdgdwlwstya0kyyefpqcjhchkchdce5fq72a4ea";
const timer = { kubekeel_backup_interval: "1d", kubekeel_backup_to: "s3://bucket/a b/" };
const keys = { kubekeel_backup_s3_access_key: "ID", kubekeel_backup_s3_secret_key: "swordfish" };

test("the settings are read with no host, and the secret is masked", async () => {
  const source = await withVariables({ ...timer, ...keys, kubekeel_backup_recipients: `${recipient}\r` });
  expect(source.backup()).toMatchObject({ to: "s3://bucket/a b", intervalSeconds: 86_400, recipients: [recipient] });
  expect(source.secrets()).toContain("swordfish");
});

test.each([
  [{ kubekeel_backup_interval: "1h" }, "nowhere to go"],
  [{ kubekeel_backup_interval: 3600 }, "not a duration"],
  [{ ...timer, ...keys }, "unencrypted"],
  [{ ...timer, kubekeel_backup_unencrypted: true }, "no credentials"],
  [{ kubekeel_backup_to: "backups" }, "not an absolute path"],
  [{ kubekeel_backup_keep: 0 }, "from 1"],
  [
    {
      kubekeel_backup_recipients: [
        recipient.replace(/(.)(.{30})$/, (_, one, rest) => (one === "q" ? "p" : "q") + rest),
      ],
    },
    "not a public key",
  ],
  [{ kubekeel_backup_recipients: ["AGE-SECRET-KEY-1ABC"] }, "[0] is not a public key"],
])("%j is refused", async (variables, cause) => {
  expect((await withVariables(variables)).check).toThrow(cause);
});

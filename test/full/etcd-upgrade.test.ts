import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { apply, status } from "../../src/index.ts";
import {
  applied,
  changed,
  converged,
  fileStamps,
  healthy,
  inventoryOf,
  members,
  type Options,
  onEach,
  patience,
  refusal,
  touched,
} from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { countChanged, fatalSetting, killApply, memberIds, olderEtcd, printJournals } from "../support/members.ts";
import { startWriter, type Writer } from "../support/writer.ts";

const architecture = process.arch === "x64" ? "amd64" : process.arch;
const releases = "github.com/etcd-io/etcd/releases/download";

let lab: TestLab;
let older: Options;
let newer: Options;
let newerEtcd: string;
let writer: Writer;

beforeAll(async () => {
  lab = await startLab({ hosts: 3 });
  newerEtcd = String(lab.settings.etcd_version);
  // The two clusters share each host's programs.
  older = await inventoryOf(lab, { etcd: members }, { etcd_version: olderEtcd, etcd_events_cluster_setup: true });
  newer = changed(older, { etcd_version: newerEtcd });
  await applied(older);
});
beforeEach(async ({ onTestFailed }) => {
  onTestFailed(() => printJournals(lab));
  writer = await startWriter(lab);
});
afterEach(() => writer?.stop());
afterAll(() => lab?.down());

async function running(): Promise<string[][]> {
  return (await healthy(older)).etcd.map((cluster) => cluster.members.map(({ version }) => version));
}

const all = (version: string) => members.map(() => version);
const installed = () => onEach(lab, members, "etcd --version | sed -n 's/^etcd Version: //p'");
const processes = () => Promise.all(["etcd", "etcd-events"].map((unit) => memberIds(lab, unit)));

/** The run fails, and has disturbed at most one member of each cluster, which is healthy again as it was. */
async function expectPutBack(options: Options): Promise<void> {
  const files = () => onEach(lab, members, "cat /etc/etcd*.env /etc/systemd/system/etcd*.service");
  const [filesBefore, before] = await Promise.all([files(), processes()]);
  const problems = await refusal(apply(options));
  expect(problems[0]).toMatchObject({ code: "service-failed", cause: expect.stringContaining("was put back") });
  expect((await status(older)).healthy).toBe(true);

  const disturbed = (await processes()).map((after, index) => countChanged(before[index], after));
  expect(Math.max(...disturbed)).toBe(1);
  expect(await files()).toEqual(filesBefore);
  expect(await running()).toEqual([all(olderEtcd), all(olderEtcd)]);
  expect((await applied(older)).steps.filter(({ impact }) => impact !== "none")).toEqual([]);
  await converged(older);
  await writer.finish(members);
}

test("a skipped minor release is refused with the steps to take, and no file is touched", async () => {
  const before = await fileStamps(lab, members);
  const [problem] = await refusal(apply(changed(older, { etcd_version: "3.6.14" })));
  expect(problem).toMatchObject({ code: "upgrade-refused", fix: expect.stringMatching(/3\.5\.\d+, then 3\.6\.14/) });
  expect(touched(before, await fileStamps(lab, members))).toEqual([]);
});

test("a setting that keeps etcd from starting costs one member for a moment", () =>
  expectPutBack(changed(older, fatalSetting)));

test("a release that does not start costs no more", async () => {
  const name = `etcd-v3.5.99-linux-${architecture}`;
  const mirror = join(lab.scratch, "broken");
  const release = join(mirror, releases, "v3.5.99");
  mkdirSync(join(release, name), { recursive: true });
  writeFileSync(join(release, name, "etcd"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  execFileSync("tar", ["-czf", `${name}.tar.gz`, name], { cwd: release });

  await expectPutBack({ ...changed(older, { etcd_version: "3.5.99" }), mirror });
  expect(await installed()).toEqual(all(olderEtcd));
});

test("in an upgrade that was killed, a crash changes no member's version, and the inventory may go back", async () => {
  await killApply(newer, "step-done", "restart-etcd:");
  expect((await running())[0]).toContain(newerEtcd);

  const usesStaged = "grep -c versions /etc/systemd/system/etcd.service || true";
  const waiting = (await onEach(lab, members, usesStaged)).indexOf("0");
  const crashes = "systemctl show --value -p NRestarts etcd";
  await lab.exec(members[waiting], "systemctl kill --signal=KILL etcd");
  await expect.poll(() => lab.exec(members[waiting], crashes), patience).toBe("1");
  expect((await running())[0][waiting]).toBe(olderEtcd);

  await applied(older);
  expect(await running()).toEqual([all(olderEtcd), all(olderEtcd)]);
  expect(await installed()).toEqual(all(olderEtcd));
  await converged(older);
  await writer.finish(members);
});

test("3.4 becomes 3.5, by a run that is killed and one that finishes it; then there is no way back", async () => {
  await killApply(newer, "step-waiting", "restart-etcd:", 2);
  await applied(newer);
  expect(await running()).toEqual([all(newerEtcd), all(newerEtcd)]);
  expect(await installed()).toEqual(all(newerEtcd));
  await converged(newer);
  await writer.finish(members);

  // needrestart and its kin restart a service whose program has been deleted.
  const program = "readlink /proc/$(systemctl show --value -p MainPID etcd)/exe";
  expect((await onEach(lab, members, program)).join()).not.toContain("deleted");
  expect((await refusal(apply(older)))[0].cause).toContain("is not downgraded");

  // With the old program on one host the upgrade looks unfinished, and only the members know better.
  const name = `etcd-v${olderEtcd}-linux-${architecture}`;
  const archive = readFileSync(join(lab.mirror, releases, `v${olderEtcd}`, `${name}.tar.gz`));
  await lab.exec("node1", `tar -xz --unlink-first --strip-components=1 -C /usr/local/bin ${name}/etcd`, archive);
  expect((await refusal(apply(older)))[0].cause).toContain("has risen to 3.5");
});

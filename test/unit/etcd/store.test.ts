import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { withoutStartCheck } from "../../../src/etcd/member-files.ts";
import { copyStore, retireStore } from "../../../src/etcd/store.ts";
import { workLockPath } from "../../../src/host/files.ts";
import { recordDir } from "../../../src/host/record.ts";

/** Runs the real scripts in a temporary folder. `standIns` are shell functions in the place of programs. */
function scratchHost(standIns = "") {
  const root = mkdtempSync(join(tmpdir(), "kubekeel-store-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const calls = join(root, "calls");
  writeFileSync(calls, "");
  const systemctl = `systemctl() { [[ $1 == show ]] || echo "$1" >>${calls}; }`;
  async function run(script) {
    const confined = script.replaceAll(recordDir, `${root}/record`).replaceAll(workLockPath, `${root}/lock`);
    return spawnSync("bash", ["-euo", "pipefail", "-c", [systemctl, standIns, confined].join("\n")], {
      encoding: "utf8",
    });
  }
  const connection = { host: "a", run };
  const move = { unit: "etcd", from: join(root, "old"), to: join(root, "new") };
  const host = {
    ...move,
    fill(folder, log) {
      mkdirSync(join(folder, "member/wal"), { recursive: true });
      writeFileSync(join(folder, "member/wal/log"), log);
    },
    copy: () => copyStore(connection, move),
    retire: () => retireStore(connection, move),
    stores: (folder) =>
      readdirSync(folder).map((name) => `${name.replace(/-.*/, "")}: ${readFileSync(join(folder, name, "wal/log"))}`),
    calls: () => readFileSync(calls, "utf8").split("\n").filter(Boolean),
  };
  host.fill(move.from, "current");
  return host;
}

test("a store at the destination is set aside, and the old copy is kept", async () => {
  const host = scratchHost();
  host.fill(host.to, "earlier");
  await host.copy();
  await host.retire();
  expect(host.stores(host.to)).toEqual(["member: current", "member.stale: earlier"]);
  expect(host.stores(host.from)).toEqual(["member.moved: current"]);
  expect(host.calls()).toEqual(["stop"]);
});

test("a link to the same directory is not taken for a stale store", async () => {
  const host = scratchHost();
  symlinkSync(host.from, host.to);
  await host.copy();
  await host.retire();
  expect(host.stores(host.to)).toEqual(["member: current"]);
});

test.each([
  ["too little space", "df() { echo 100; }", "disk-full"],
  ["a copy that fails half-way", 'cp() { mkdir "$4"; return 1; }', "command-failed"],
])("after %s nothing has moved, and the member is started where it was", async (_, standIns, code) => {
  const host = scratchHost(standIns);
  await expect(host.copy()).rejects.toMatchObject({ code });
  expect([host.stores(host.from), host.stores(host.to)]).toEqual([["member: current"], []]);
  expect(host.calls().at(-1)).toBe("start");
});

test("without a source, the store at the destination is left as it is", async () => {
  const host = scratchHost();
  rmSync(host.from, { recursive: true });
  host.fill(host.to, "earlier");
  await expect(host.copy()).rejects.toMatchObject({ code: "command-failed" });
  expect(host.stores(host.to)).toEqual(["member: earlier"]);
});

test("a restored member's first start skips the check that would wait for its peers, and keeps other gates", () => {
  expect(withoutStartCheck({})).toContain("ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK=false\n");
  const gated = withoutStartCheck({ ETCD_FEATURE_GATES: "Other=true,InitialCorruptCheck=true" });
  expect(gated).toMatch(/ETCD_FEATURE_GATES="?Other=true,InitialCorruptCheck=false/);
  expect(gated).not.toContain("EXPERIMENTAL");
});

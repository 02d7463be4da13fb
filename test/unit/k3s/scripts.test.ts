import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { changing } from "../../../src/host/files.ts";
import { describeK3sUnits } from "../../../src/host/processes.ts";
import { k3sResetHandlers } from "../../../src/k3s/actions/reset.ts";
import { copySqlite, keepToken } from "../../../src/k3s/actions/snapshot.ts";
import { killWithPods } from "../../../src/k3s/actions/teardown.ts";
import { startGuard } from "../../../src/k3s/files.ts";

let root: string;

beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), "kubekeel k3s $x-"));
});
afterEach(() => rmSync(root, { recursive: true }));

function write(files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
}

describe("a server's unit", () => {
  const log = { "server/db/etcd/member/wal/0.wal": "" };
  const peer = { "config.yaml": "server: https://192.0.2.1:6443\n" };

  test.each([
    ["starts on etcd's data", log, ""],
    ["starts on SQLite's", { "server/db/state.db": "" }, ""],
    ["starts empty when it is told to found the cluster", { bootstrap: "" }, ""],
    ["starts empty when it has a server to join", peer, ""],
    ["does not start empty and alone", { "config.yaml": "node-label:\n- server:x\n" }, "no data"],
    ["does not start once it was removed", { ...log, ...peer, "server/db/etcd/tombstone": "" }, "was removed"],
  ])("%s", (_, files, refusal) => {
    write(files);
    const layout = { dataDir: root, configFile: join(root, "config.yaml"), unit: "k3s" };
    const [command, ...words] = startGuard(layout, join(root, "bootstrap"));
    const { status, stderr } = spawnSync(command, words, { encoding: "utf8" });
    expect({ status, stderr }).toEqual({ status: refusal ? 1 : 0, stderr: expect.stringContaining(refusal) });
  });
});

describe("the copy of SQLite", () => {
  const database = (text) => ({ "db/state.db": `SQLite format 3\0${text}` });

  /** `meanwhile` runs after each file is copied, as k3s might. */
  function copy(meanwhile = ":") {
    const script = `source=$PWD/db/state.db staged=copy.tar; cp() { command cp "$@"; ${meanwhile}; }\n${copySqlite}\ntar -xf "$staged"`;
    return spawnSync("bash", ["-euo", "pipefail", "-c", script], { cwd: root, encoding: "utf8" });
  }
  const copied = (name) => readFileSync(join(root, name), "utf8");

  test("has the database and its log", () => {
    write({ ...database("pages"), "db/state.db-wal": "frames" });
    expect(copy()).toMatchObject({ status: 0 });
    expect([copied("state.db"), copied("state.db-wal")]).toEqual(["SQLite format 3\0pages", "frames"]);
  });

  test("is made again if the log began anew meanwhile", () => {
    write({ ...database("old"), "db/state.db-wal": "first salt" });
    const checkpoint = `[[ -e done ]] || { printf 'SQLite format 3\\0new' >db/state.db; printf 'second salt' >db/state.db-wal; : >done; }`;
    expect(copy(checkpoint)).toMatchObject({ status: 0 });
    expect([copied("state.db"), copied("state.db-wal")]).toEqual(["SQLite format 3\0new", "second salt"]);
  });

  test("fails if the log never holds still", () => {
    write({ ...database("old"), "db/state.db-wal": "salt" });
    expect(copy('echo "salt $tries" >db/state.db-wal')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("changed"),
    });
  });

  test("fails on what is no database", () => {
    write({ "db/state.db": "garbage" });
    expect(copy()).toMatchObject({ status: 1, stderr: expect.stringContaining("no SQLite database") });
  });
});

test("a staged store becomes a snapshot, which ends in its checksum's bytes", async () => {
  const stage = "server/db/.member.kubekeel";
  write({ [`${stage}/data/member/snap/db`]: "pages" });
  const run = async (script) =>
    spawnSync("bash", ["-euo", "pipefail", "-c", script.replace(changing, "")], { encoding: "utf8" });
  const k3s = { dataDir: root, configFile: "/config.yaml", unit: "k3s" };
  await k3sResetHandlers["seal-staged"]({ k3s }, { connection: { run } });
  const checksum = createHash("sha256").update("pages").digest();
  expect(readFileSync(join(root, stage, "snapshot"))).toEqual(Buffer.concat([Buffer.from("pages"), checksum]));
});

test("the token of older snapshots outlives a rotation", () => {
  for (const token of ["old", "old", "new", "new"]) {
    write({ token });
    const script = `prefix=k3s${keepToken(join(root, "token"))}`;
    expect(spawnSync("bash", ["-euo", "pipefail", "-c", script], { cwd: root })).toMatchObject({ status: 0 });
  }
  const kept = readdirSync(root).filter((name) => name.startsWith("k3s"));
  expect(Object.fromEntries(kept.map((name) => [name, readFileSync(join(root, name), "utf8")]))).toEqual({
    "k3s.token": "new",
    "k3s.token.~1~": "old",
  });
});

test.runIf(process.platform === "linux")("a pod is killed although its shim dies with the unit", () => {
  // The pod holds a pipe open, so reading that to its end waits for the pod's death.
  const script = `
unit=k3s data=$PWD
mkdir -p data/1/bin; cp "$BASH" data/1/bin/containerd-shim-runc-v2; mkfifo pipe
data/1/bin/containerd-shim-runc-v2 -c 'sh -c "sleep 3 & echo started; wait; echo survived" & wait' >pipe &
own=$!
exec <pipe; read -r
halt() { :; }
systemctl() { [[ $* != "kill --signal=KILL k3s" ]] || { kill -KILL "$own"; wait "$own"; }; }
${killWithPods}
cat`;
  const run = spawnSync("bash", ["-euo", "pipefail", "-c", script], { cwd: root, encoding: "utf8" });
  expect(run).toMatchObject({ status: 0, stdout: "" });
});

test.each([
  ["k3s", true],
  ["k3s-v1.33.4+k3s1", true],
  ["k3s-killall.sh", false],
  ["k3s-backup", false],
])("whether a unit's %s is run for its version: %s", (name, isRun) => {
  const fakes = `
entry() { :; }
timeout() { echo "ran $2"; }
systemctl() { [[ $1 == show ]] && echo "ExecStart={ path=/opt/bin/${name} ; }" || echo k3s-some.service; }`;
  const { stdout } = spawnSync("bash", ["-c", fakes + describeK3sUnits], { encoding: "utf8" });
  expect(stdout.includes(`ran /opt/bin/${name}`)).toBe(isRun);
});

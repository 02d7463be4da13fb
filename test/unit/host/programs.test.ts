import { execFileSync, spawn, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Duplex, Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { workLockPath } from "../../../src/host/files.ts";
import { activateProgram, installProgram, stageProgram } from "../../../src/host/programs.ts";
import { recordDir } from "../../../src/host/record.ts";

/** Runs the real scripts, with the record and the programs in a temporary folder. */
function scratchHost() {
  const root = mkdtempSync(join(tmpdir(), "kubekeel-programs-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const folder = join(root, "bin");
  const bash = (script) => {
    const confined = script.replaceAll(recordDir, `${root}/record`).replaceAll(workLockPath, `${root}/lock`);
    return ["-euo", "pipefail", "-c", confined];
  };
  const connection = {
    host: "a",
    run: async (script) => spawnSync("bash", bash(script), { encoding: "utf8" }),
    async open(script) {
      const child = spawn("bash", bash(script));
      const exit = new Promise((resolve) => child.on("close", resolve));
      const ended = Promise.all([exit, text(child.stderr)]).then(([status, stderr]) => ({ status, stderr }));
      return { stream: Duplex.from({ readable: child.stdout, writable: child.stdin }).on("error", () => {}), ended };
    },
  };
  const installation = (version) => ({ name: "etcd", version, folder, archiveFolder: "release" });
  const archive = (version, names = ["etcd", "etcdctl"], length = Infinity) => {
    const source = join(root, `source-${version}`);
    mkdirSync(join(source, "release"), { recursive: true });
    for (const name of names) writeFileSync(join(source, "release", name), version, { mode: 0o755 });
    const bytes = execFileSync("tar", ["-czC", source, "release"]).subarray(0, length);
    return { input: Readable.from([bytes]), size: bytes.length };
  };
  const read = (path) => readFileSync(join(root, path), "utf8");
  return {
    install: (version) => installProgram(connection, installation(version), archive(version), {}),
    stage: (version, ...more) => stageProgram(connection, installation(version), archive(version, ...more), {}),
    activate: (version, keep) => activateProgram(connection, installation(version), keep),
    versions: () => [read("bin/etcd"), read("bin/etcdctl"), read("record/marks/program.etcd").split("\n")[0]],
    entries: () => readdirSync(folder, { recursive: true }).sort(),
    ledger: () => read("record/files").replaceAll(`${folder}/`, "").split("\n"),
  };
}

test("a staged program takes its place only when it is activated, and twice is as once", async () => {
  const host = scratchHost();
  await host.install("1");
  await host.stage("2");
  expect(host.versions()).toEqual(["1", "1", "1"]);
  await host.activate("2");
  await host.activate("2");
  expect(host.versions()).toEqual(["2", "2", "2"]);
  expect(host.entries()).toEqual(["etcd", "etcdctl"]);
});

test("the former version can be kept, is in the ledger for a reset, and comes back", async () => {
  const host = scratchHost();
  await host.install("1");
  await host.stage("2", ["etcd", "etcdctl", "etcdutl"]);
  await host.activate("2", "1");
  const ledger = host.ledger().map((path) => path.replace(/\/$/, ""));
  expect(ledger).toEqual(expect.arrayContaining(host.entries()));
  await host.activate("1");
  expect(host.versions()).toEqual(["1", "1", "1"]);
});

test("a delivery that was cut short cannot be activated, and is made again", async () => {
  const host = scratchHost();
  await host.install("1");
  await expect(host.stage("2", undefined, 60)).rejects.toThrow("could not deliver etcd 2");
  await expect(host.activate("2")).rejects.toThrow("could not put etcd 2 in place");
  expect(host.versions()).toEqual(["1", "1", "1"]);
  await host.stage("2");
  await host.activate("2");
  expect(host.versions()).toEqual(["2", "2", "2"]);
});

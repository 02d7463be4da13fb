import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { yesOrNo } from "../../../src/cli/confirmations.ts";
import { historyDir, readHistory, withHistory } from "../../../src/cluster/history.ts";
import { whyNotReboot } from "../../../src/cluster/restart/own-machine.ts";
import { describeEtcd } from "../../../src/cluster/status/etcd.ts";
import { compareHashes } from "../../../src/cluster/status/hashes.ts";
import { KubekeelError } from "../../../src/errors.ts";
import { etcdctlScript } from "../../../src/etcd/ctl.ts";
import { quotaOf } from "../../../src/etcd/space.ts";
import { step } from "../cli/samples.ts";

describe("a reboot", () => {
  const target = { name: "a", address: "10.0.0.1", local: false };
  const own = { bootId: "boot", pidNamespace: "pid:[2]", machineId: "mine" };
  const other = { bootId: "other", pidNamespace: "pid:[4026531836]", machineId: "its" };

  test.each([
    ["a local connection", { ...target, local: true }, other],
    ["this machine over SSH", target, { ...own, machineId: "its" }],
    ["the machine that this container runs on", target, { ...other, bootId: "boot" }],
    ["a machine with this one's ID", target, { ...other, machineId: "mine" }],
  ])("is refused for %s", (_, host, its) => {
    expect(whyNotReboot(host, [host], its, own)).toMatch(/itself runs/);
  });

  test("is refused for the others' bastion", () => {
    const behind = { name: "b", bastion: { address: "10.0.0.1", port: 22 } };
    expect(whyNotReboot(target, [target, behind], other, own)).toMatch(/reached through/);
  });

  test.each([
    ["another machine", other, { ...own, pidNamespace: other.pidNamespace }],
    ["a container beside this one", { ...other, bootId: "boot", pidNamespace: "pid:[3]" }, own],
    [
      "a host without an ID, from a system that tells nothing",
      { ...other, machineId: "" },
      { bootId: "", pidNamespace: "", machineId: "" },
    ],
  ])("is allowed for %s", (_, its, here) => {
    expect(whyNotReboot(target, [target], its, here)).toBeUndefined();
  });
});

test.each([
  ["agree", ["1@5", "1@5", "1@5"]],
  ["differ", ["1@5", "2@5", "1@5"]],
  ["differ", ["1@5", "2@5", "3@9"]],
  ["unknown", ["1@5", "1@5", "2@9"]],
  ["unknown", ["1@5", "1@5"]],
])("the hashes of three voters are called %s for %j", (verdict, told) => {
  const hashes = told.map((one, host) => ({ host, hash: one.split("@")[0], compactRevision: one.split("@")[1] }));
  expect(compareHashes(hashes, 3).verdict).toBe(verdict);
});

test("status names lag, an odd hash, and a member that has never started", () => {
  const listed = ["a", "b", "c", ""].map((name, index) => ({
    id: String(index + 1),
    name,
    peerUrls: [`https://${name || "d"}:2380`],
    isLearner: name === "",
  }));
  const members = listed.slice(0, 3).map(({ id, name }) => {
    const indexes = { raftIndex: "90", raftAppliedIndex: name === "c" ? "50" : "90" };
    const status = { header: { clusterId: "7", memberId: id }, leader: "1", errors: [], ...indexes };
    return {
      host: { name },
      layout: { name, accessAddress: name, peerPort: 2380 },
      health: { status, members: listed },
    };
  });
  const hashes = ["a", "b", "c"].map((host) => ({ host, hash: host === "b" ? 2 : 1, compactRevision: "0" }));
  const { status, problems } = describeEtcd({ name: "main", members }, hashes);
  expect(status.members.map(({ lag }) => lag)).toEqual([0, 0, 40, null]);
  expect(status.members[3]).toMatchObject({ name: "https://d:2380", learner: true, started: false });
  expect(problems).toMatchObject([
    { code: "etcd-degraded", cause: expect.stringContaining("never started") },
    { code: "etcd-inconsistent", cause: expect.stringContaining("a, c against b") },
  ]);
});

test("a quota is 2 GiB unless it is set, and none if it is negative", () => {
  const files = ["", "ETCD_QUOTA_BACKEND_BYTES=0", 'ETCD_QUOTA_BACKEND_BYTES="5"', "ETCD_QUOTA_BACKEND_BYTES=-1"];
  expect(files.map(quotaOf)).toEqual([2 ** 31, 2 ** 31, 5, null]);
  expect(quotaOf('etcd-arg:\n  - "--quota-backend-bytes=7"\n')).toBe(7);
});

test("etcdctl gets its arguments as they are, and no variable that a flag of theirs would clash with", () => {
  const binDir = mkdtempSync(join(tmpdir(), "kubekeel ctl "));
  onTestFinished(() => rmSync(binDir, { recursive: true }));
  writeFileSync(join(binDir, "etcdctl"), `#!/bin/bash\nprintf '%s\\n' \${!ETCDCTL_@} "$@"`, { mode: 0o755 });
  const member = { accessAddress: "a", clientPort: 1, authorityFile: "ca", admin: { certificate: "c", key: "k" } };
  const args = ["--endpoints=x", "--cert", "$(false) 'y'", "--", "--key"];
  const script = etcdctlScript({ binDir, member, endpoints: [member], args });
  const printed = execFileSync("bash", ["--norc", "-c", script], { encoding: "utf8", env: { PATH: process.env.PATH } });
  expect(printed.trimEnd().split("\n")).toEqual(["ETCDCTL_CACERT", "ETCDCTL_KEY", ...args]);
});

describe("the history", () => {
  async function notesOf(steps, work) {
    const notes = [];
    const fleet = {
      source: { secrets: () => ["hunter22"] },
      each: (items, act) => Promise.all(items.map(act)),
      connectionTo: (host) => ({
        async run(script) {
          if (host === "gone") throw new Error("no connection");
          notes.push({ host, ...JSON.parse(/\{"format".*\}/.exec(script)[0]) });
        },
      }),
    };
    const outcome = await withHistory(fleet, "apply", steps, work).catch(({ code }) => code);
    return { notes, outcome };
  }

  test("is written before and after, on the hosts that change, and without secrets", async () => {
    const steps = [
      step("new", "kubelet", "join with hunter22"),
      step("gone", "kubelet", "restart", { impact: "restart" }),
      step("admin", "cluster", "wait", { clusterWide: true }),
    ];
    const failure = new KubekeelError({ code: "service-failed", cause: "", fix: "" });
    expect(await notesOf(steps, () => Promise.reject(failure))).toMatchObject({
      outcome: "service-failed",
      notes: [
        { host: "new", outcome: "unfinished", summaries: ["restart", "join with ********", "wait"] },
        { host: "new", outcome: "failed", code: "service-failed" },
      ],
    });
  });

  test("is merged from the hosts, past what is damaged or too new", () => {
    const run = (started, more) => JSON.stringify({ format: 1, started, ended: null, summaries: [], ...more });
    const host = (...texts) => ({ files: new Map(texts.map((text, n) => [`${historyDir}/${n}.json`, text])) });
    const hosts = [
      host(run("1"), run("2"), "{", "null"),
      host(run("1", { ended: "9" })),
      host(run("1"), run("2"), run("3", { format: 2 })),
    ];
    expect(readHistory(hosts)).toMatchObject([
      { started: "2", ended: null },
      { started: "1", ended: "9" },
    ]);
  });
});

test("a plan with a destructive step says so in its question, and takes no mere y", () => {
  const plan = { steps: [step("a", "etcd", "remove", { impact: "destructive" })] };
  expect(yesOrNo.question(plan)).toContain("1 destructive step");
  expect(["y", "yes"].map((answer) => yesOrNo.accepts(answer, plan))).toEqual([false, true]);
});

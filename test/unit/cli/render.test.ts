import { describe, expect, test } from "vitest";
import { renderFrame } from "../../../src/cli/progress/frame.ts";
import { RunState } from "../../../src/cli/progress/state.ts";
import { renderConfig } from "../../../src/cli/render/config.ts";
import { renderPlan } from "../../../src/cli/render/plan.ts";
import { toJson } from "../../../src/cli/render/printable.ts";
import { renderProblems } from "../../../src/cli/render/problems.ts";
import { renderStatus } from "../../../src/cli/render/status.ts";
import { duration, hostList } from "../../../src/cli/render/text.ts";
import { viewOf } from "../../../src/cli/render/view.ts";
import { samplePlan, step } from "./samples.ts";

const plain = viewOf({});
const text = (lines) => `\n${lines.join("\n")}\n`;

const statusWith = (name) => ({
  name,
  healthy: false,
  foreign: [],
  etcd: [
    {
      name: "main",
      clusterId: "c1",
      alarms: ["NOSPACE"],
      hashes: "unknown",
      members: [
        {
          name,
          host: "cp1",
          id: "a1",
          leader: true,
          learner: false,
          started: true,
          healthy: true,
          version: "3.5.21",
          database: { bytes: 9e6, usedBytes: 2e6, quotaBytes: 1e7 },
          lag: 0,
        },
        {
          name: "etcd2",
          host: null,
          id: null,
          leader: false,
          learner: true,
          started: false,
          healthy: false,
          version: null,
          database: null,
          lag: null,
        },
      ],
    },
  ],
  apiServers: [{ host: "cp1", ready: true }],
  nodes: [1, 2, 3, 4, 5].map((n) => ({ name: `w${n}`, ready: n < 5, version: "v1.34.3" })),
  certificates: ["2030-01-11", "2031-01-01"].map((day) => ({
    host: "cp1",
    path: "/a.pem",
    expires: `${day}T00:00:00Z`,
  })),
  lastSnapshot: null,
  lockHolders: [`${name} on desk (restart, process 7) since 2029-12-31T23:59:00Z`],
  history: [
    { command: "restart", started: "2029-12-31T23:59:01.000Z", ended: null, outcome: "unfinished", code: null },
    { command: "apply", started: "2029-12-30T10:00:00.000Z", ended: "2029-12-30T10:00:42.000Z", outcome: "done" },
    { command: "apply", started: "2029-12-30T09:00:00.000Z", outcome: "failed", code: "service-failed" },
  ].map((run) => ({ ...run, user: name, machine: "desk", steps: 4, hosts: 3, summaries: ["restart etcd"] })),
  problems: [{ code: "node-not-ready", host: "w5", cause: name, fix: "start it" }],
});

const configWith = (name) => ({
  name,
  distribution: "etcd",
  dialect: "kubespray",
  hosts: [name, "b"].map((host) => ({ name: host, roles: ["etcd"] })),
  settings: [
    { name: "flags", value: { [name]: [1] }, origin: { file: "/inv/group_vars/all.yml", line: 3 }, hosts: ["b"] },
    { name: "token", withheld: "secret", origin: { file: name } },
    { name: "ip", withheld: "needs-facts", origin: { file: "/inv/hosts", line: 1 } },
    { name: "port", value: 2379 },
  ],
  ignored: [name],
  warnings: [],
});

describe("a plan", () => {
  test("folds hosts that read the same, and keeps the order of restarts", () => {
    expect(text(renderPlan(samplePlan(200), plain))).toMatchInlineSnapshot(`
      "
      cp1, cp2, cp3
        etcd     write the configuration (a setting changed)
                   ~ /etc/etcd.env
                       @@ -1,2 +1,2 @@
                        A=1
                       -BEAT=250
                       +BEAT=200
                 restart the member [restart] (runs an older configuration)

      worker[1:200] (200 hosts)
        kubelet  join (it is new; 1 new file)

      Restarts:
        etcd on cp2, cp3, cp1

      Note: there is no node-local DNS

      prod: 206 steps on 203 hosts, 3 restarts.
      "
    `);
  });

  test("lists created files with -v", () => {
    expect(text(renderPlan(samplePlan(2), viewOf({ verbose: true })))).toContain("+ /etc/worker2.pem");
  });

  test("marks outages and what is destroyed, and moves a long reason to its own line", () => {
    const steps = [
      step("a", "etcd", "restart", { impact: "restart", outage: true, reason: "it is the only member that there is" }),
      step("a", "etcd", "remove", { impact: "destructive", changes: [{ kind: "delete", path: "/d", note: "data" }] }),
    ];
    const plan = { format: 1, cluster: "prod", steps, notes: [], unreachable: [], later: [] };
    expect(text(renderPlan(plan, viewOf({ width: 60 })))).toMatchInlineSnapshot(`
      "
      a
        etcd  restart [restart] [OUTAGE]
                it is the only member that there is
              remove [DESTRUCTIVE]
                - /d (data)

      Restarts:
        etcd on a
      Destructive:
        a: remove
      Outage, with no peer to stand in:
        etcd on a

      prod: 2 steps on 1 host, 1 restart, 1 destructive, 1 outage.
      "
    `);
  });

  test("with no steps is one line", () => {
    expect(renderPlan({ format: 1, cluster: "prod", steps: [], notes: [], unreachable: [], later: [] }, plain)).toEqual(
      ["prod: nothing to do."],
    );
  });
});

test("problems fold across hosts, and say whose evidence is whose", () => {
  const failed = (host, line) => ({ code: "service-failed", host, cause: "etcd died", fix: "look", details: [line] });
  const problems = [
    ...["n10", "n9"].map((host) => failed(host, "panic")),
    ...["a", "b", "c"].map((host) => failed(host, `no space on ${host}`)),
    { code: "inventory-syntax", at: { file: "hosts.ini", line: 4 }, cause: "a quote is open", fix: "close it" },
  ];
  expect(text(renderProblems(problems, "error", plain))).toMatchInlineSnapshot(`
    "
    error [service-failed] a, b, c, n9, n10: etcd died
      n9, n10:
      | panic
      a:
      | no space on a
      b:
      | no space on b
      -v shows 1 more report
      fix: look

    error [inventory-syntax] hosts.ini:4: a quote is open
      fix: close it
    "
  `);
});

test("status", () => {
  expect(text(renderStatus(statusWith("prod"), plain, new Date("2030-01-01")))).toMatchInlineSnapshot(`
    "
    etcd (cluster c1, hashes unknown, alarm NOSPACE)
      prod   cp1      healthy    3.5.21  a1  9.0 MB (2.0 MB in use), 90% of quota  lag 0  leader
      etcd2  no host  unhealthy                                                           learner, never started

    API servers
      cp1  ready

    Nodes
      w[1:4]  ready      v1.34.3
      w5      not ready  v1.34.3

    First of 2 certificates to expire
      2030-01-11 (in 10 days)  cp1  /a.pem

    Last runs
      2029-12-31T23:59:01Z  prod on desk  restart  unfinished               4 steps on 3 hosts: restart etcd
      2029-12-30T10:00:00Z  prod on desk  apply    done in 42 s             4 steps on 3 hosts: restart etcd
      2029-12-30T09:00:00Z  prod on desk  apply    failed [service-failed]  4 steps on 3 hosts: restart etcd

    Locked by
      prod on desk (restart, process 7) since 2029-12-31T23:59:00Z

    error [node-not-ready] w5: prod
      fix: start it

    prod is unhealthy.
    "
  `);
});

test("config", () => {
  expect(text(renderConfig(configWith("prod"), plain))).toMatchInlineSnapshot(`
    "
    prod: etcd on 2 hosts, read as kubespray

    Hosts
      etcd  b, prod

    Settings, from /inv
      flags  {"prod":[1]}             group_vars/all.yml:3 for b
      token  (secret)                 prod
      ip     (from the host's facts)  hosts:1

    Defaults
      port  2379

    Set, but ignored
      prod
    "
  `);
});

test("text from inventories and hosts can neither drive the terminal nor forge a line", () => {
  const evil = "x\x1b]0;title\x07\x9b2J\r\u202e\u2028\nforged";
  const changes = [{ kind: "update", path: evil, note: evil, diff: evil }];
  const plan = {
    format: 1,
    cluster: evil,
    steps: [step(evil, evil, evil, { reason: evil, changes })],
    notes: [evil],
    unreachable: [evil],
    later: [evil],
  };
  const problem = { code: "internal", host: evil, at: { file: evil }, cause: evil, fix: evil, details: [evil] };
  const lines = [
    ...renderPlan(plan, plain),
    ...renderProblems([problem], "error", plain),
    ...renderStatus(statusWith(evil), plain),
    ...renderConfig(configWith(evil), plain),
    toJson(plan),
  ];
  expect(lines.filter((line) => /[^ -~]|^forged/.test(line))).toEqual([]);
  expect(JSON.parse(toJson(plan, 2))).toEqual(plan);
});

test.each([
  ["a1 a2 a3", "a1, a2, a3"],
  ["a8 a9 a10 a11 a13", "a[8:11], a13"],
  ["n08.x n09.x n10.x n11.x", "n[08:11].x"],
  ["10.0.0.1 10.0.0.2 10.0.0.3 10.0.0.4 b", "10.0.0.[1:4], b"],
  ["a4 a3 a2 a1 a1", "a4, a3, a2, a1"],
])("the hosts %s read %s", (hosts, expected) => {
  expect(hostList(hosts.split(" "))).toBe(expected);
});

test("durations round without showing 60 s", () => {
  expect([40, 9_960, 59_600, 119_700].map(duration)).toEqual(["0.0 s", "10 s", "1 min 0 s", "2 min 0 s"]);
});

describe("the live display", () => {
  const state = new RunState();
  const plan = samplePlan(500);
  state.update({ type: "planned", plan }, 0);
  for (const [index, { id, host, summary }] of plan.steps.slice(6, 56).entries()) {
    state.update({ type: "step-started", id, host, summary }, index);
  }
  const about = (host) => ({ id: `${host}:join`, host, summary: "join" });
  state.update({ type: "step-done", ...about("worker1"), durationMs: 1 }, 100);
  state.update({ type: "step-failed", ...about("worker40"), durationMs: 1, problem: {} }, 100);
  state.update({ type: "step-waiting", ...about("worker2"), waitingFor: "the node to be Ready, at length" }, 100);
  state.update({ type: "download", name: "kubelet", bytes: 1e6, totalBytes: 6e7, done: false }, 100);

  test("shows the failed and the slowest of many hosts", () => {
    expect(text(renderFrame(state, { rows: 8, columns: 72 }, 3000, plain))).toMatchInlineSnapshot(`
      "
      ⠋ 2 of 506 steps  3.0 s
      ↓ kubelet  1.0 MB of 60.0 MB
        worker2  ────────────   0/1  join  3.0 s, waiting for the node to be…
        worker3  ────────────   0/1  join  3.0 s
        worker4  ────────────   0/1  join  3.0 s
        worker40 ────────────   0/1  failed: join
        and 499 more hosts: 45 at work, 1 done
      "
    `);
  });

  test.each([
    [2, 10],
    [3, 1],
    [24, 80],
    [600, 40],
  ])("fits %i rows of %i columns", (rows, columns) => {
    const lines = renderFrame(state, { rows, columns }, 3000, plain);
    expect(lines.length).toBeLessThan(rows);
    expect(lines.filter((line) => line.length >= columns)).toEqual([]);
  });
});

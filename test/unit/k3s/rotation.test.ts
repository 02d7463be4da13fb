import { describe, expect, test } from "vitest";
import { pathsOf } from "../../../src/k3s/layout.ts";
import { checkBackupPause, planBackupPause } from "../../../src/k3s/rotation/backups.ts";
import { checkBeginning, checkOutsiders } from "../../../src/k3s/rotation/checks.ts";
import { movesOf, planMove } from "../../../src/k3s/rotation/moves.ts";
import { notesOn } from "../../../src/k3s/rotation/notes.ts";
import { k3sRotationPath, rotationOn } from "../../../src/k3s/rotation/state.ts";
import { settleTokens, tokenFile } from "../../../src/k3s/tokens.ts";

const paths = pathsOf({ dataDir: "/data", configFile: "/etc/k3s/config.yaml", unit: "k3s" });
const long = (password, hash = "abc") => `K10${hash}::server:${password}\n`;
const rotating = (names, more = {}) => ({
  format: 1,
  names,
  done: 0,
  isClosing: false,
  dropsOld: false,
  secrets: {},
  former: {},
  ...more,
});

function node(host, password, role = "server") {
  const files = new Map([paths.token, paths.issuedToken].map((path) => [path, long(password)]));
  return { host, name: host, role, unit: "k3s", paths, observed: { files, stats: new Map() } };
}

function reviewOf({ passwords = ["old", "old"], rotation, replace, ...given } = {}) {
  const holders = passwords.map((password, index) => node(`s${index}`, password));
  const k3s = { version: "1.33.4+k3s1", nodes: holders, ...given };
  const tokens = settleTokens({ k3s, holders, rotation, replace });
  return { k3s, holders, servers: holders, agents: [node("a", "old", "agent")], tokens };
}

describe("the note", () => {
  const on = (...texts) => rotationOn(texts.map((text) => ({ name: "s", files: new Map([[k3sRotationPath, text]]) })));

  test("of the server that has come furthest counts", () => {
    const notes = [{ done: 1 }, { done: 1, isClosing: true }, {}].map((more) => JSON.stringify(rotating(["ca"], more)));
    expect(on(undefined, ...notes)).toMatchObject({ done: 1, isClosing: true });
  });

  test.each(['{"secrets":{"token":"hidden"', "null", '{"format":2}'])("is refused, and not quoted: %s", (text) => {
    expect(() => on(text)).toThrow(/: the note of a rotation is damaged, or from a newer kubekeel$/);
  });
});

test("a run that goes on says what it rotates, and what dropping the old CAs costs", () => {
  const rotation = rotating(["ca"], { done: 1 });
  const notes = notesOn({ ...reviewOf(), rotation }, { ...rotation, dropsOld: true }).join("\n");
  expect(notes).toMatch(/rotation of ca, which is under way.*restart every pod/s);
});

describe("the token", () => {
  const rotation = rotating(["token"], { secrets: { token: "new" } });

  test.each([undefined, "new"])("changes for `apply` only once k3s has it, with %s in the inventory", (token) => {
    expect(reviewOf({ rotation, token }).tokens.server.password).toBe("old");
    expect(reviewOf({ rotation, token, passwords: ["old", "new", "old"] }).tokens.server.password).toBe("new");
  });

  test("may not become a third one meanwhile", () => {
    expect(() => reviewOf({ rotation, token: "third", replace: new Set(["token"]) })).toThrow("is not the cluster's");
  });

  test("is handed to k3s once, and is on every node before the move counts", () => {
    const stepsOn = (passwords) => {
      const review = reviewOf({ rotation, passwords });
      return planMove(review, rotation, movesOf(review, rotation)[0]);
    };
    expect(stepsOn(["old", "old"])[2]).toMatchObject({
      actions: [{ type: "rotate-token", former: "old" }],
      after: ["hold-servers:s0", "hold-servers:s1"],
    });
    const steps = stepsOn(["new", "old"]);
    expect(steps[0].actions).toMatchObject([{ files: [{ content: long("new") }], owes: ["k3s"] }]);
    expect(steps.at(-1).after).toEqual(["owe-k3s:s0", "owe-k3s:s1", "owe-k3s:a"]);
  });

  test("is asked for again if k3s has only issued it", () => {
    const [{ k3s }, server] = [reviewOf(), node("s0", "old")];
    for (const path of [paths.issuedToken, paths.issuedAgentToken]) server.observed.files.set(path, long("new"));
    const tokens = settleTokens({ k3s, holders: [server], rotation });
    expect(tokens).toMatchObject({ server: { password: "old" }, agent: undefined });
    const [move] = movesOf({ holders: [server], servers: [server], agents: [], tokens }, rotation);
    expect(move.actions).toMatchObject([{ type: "rotate-token", former: "old", password: "new" }]);
  });

  test.each([
    [false, "old"],
    [true, long("old")],
  ])("pins no CA until that has been replaced: %s", (isClosing, content) => {
    const { tokens } = reviewOf({ rotation: rotating(["ca"], { isClosing }) });
    expect(tokenFile(node("a", "old"), paths.token, tokens.server, false).content).toBe(content);
  });
});

test.each([
  [["token"], { token: "old" }, "sets the token to the one that is to be replaced"],
  [["token"], { agentToken: "old" }, "sets the agent token to the one"],
  [["agent-token"], { token: "new" }, "token is not the cluster's"],
  [["ca"], { token: long("old") }, "has the hash of the CA"],
  [["encryption-key"], { version: "1.30.4+k3s1" }, "only from 1.30.5+k3s1"],
])("rotating %j is refused with %j", (names, given, cause) => {
  const review = reviewOf({ ...given, replace: new Set(["token", "agent-token"]) });
  expect(checkBeginning(review, rotating(names))).toMatchObject([{ cause: expect.stringContaining(cause) }]);
});

test("the servers are held from before k3s encrypts anew until that counts", () => {
  const [review, rotation] = [reviewOf(), rotating(["encryption-key"])];
  const steps = planMove(review, rotation, movesOf(review, rotation)[0]);
  const [held, counted] = [steps[0], steps.at(-1)].map(({ actions }) => actions[0].files[0].content);
  const on = (...texts) => rotationOn(texts.map((text) => ({ name: "s", files: new Map([[k3sRotationPath, text]]) })));
  expect(on(JSON.stringify(rotation), held).isMoving).toBe(true);
  expect(on(held, counted).isMoving).toBe(false);
});

test("backups pause on the servers and on the members of their etcd", () => {
  const host = (name, layout, marks = []) => ({
    name,
    layout: { members: [], ...layout },
    facts: { marks: new Map(marks) },
  });
  const hosts = [
    host("s", { k3s: { role: "server" } }),
    host("a", { k3s: { role: "agent" } }),
    host("e", { members: [{}] }),
  ];
  const steps = planBackupPause(hosts, { command: "tokens rotate" });
  expect(steps.map(({ host }) => host)).toEqual(["s", "e"]);
  expect(checkBackupPause(hosts)).toEqual([]);
  const paused = host("e", {}, [["rotating", steps[0].actions[0].files[0].content]]);
  expect(checkBackupPause([paused])[0].fix).toContain("`kubekeel tokens rotate`");
});

test("an agent outside the inventory holds back only the dropping of a CA", () => {
  const situation = { review: reviewOf(), health: { nodes: new Map([["stranger", { metadata: {} }]]) } };
  expect(checkOutsiders(situation, rotating(["ca"]))).toEqual([]);
  expect(checkOutsiders(situation, rotating(["ca"], { dropsOld: true }))).toMatchObject([{ code: "left-inventory" }]);
});

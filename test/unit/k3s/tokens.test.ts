import { describe, expect, test } from "vitest";
import { pathsOf } from "../../../src/k3s/layout.ts";
import { settleTokens, tokenFile } from "../../../src/k3s/tokens.ts";

const paths = pathsOf({ dataDir: "/data", configFile: "/etc/k3s/config.yaml", unit: "k3s" });
const long = (password, hash = "abc", user = "server") => `K10${hash}::${user}:${password}\n`;

/** `has` maps names among the paths to their content. */
function node(host, has = {}, modified = 0) {
  const files = new Map(Object.entries(has).map(([name, text]) => [paths[name], text]));
  const stats = new Map([...files.keys()].map((path) => [path, { modified }]));
  return { host, paths, observed: { files, stats, facts: { ownFiles: new Set(files.keys()) } } };
}

function settle({ holders = [], others = [node("z")], hasRun = holders.length > 0, kind = "embedded-etcd", ...given }) {
  const nodes = [...holders, ...others];
  return settleTokens({ k3s: { ...given, datastore: { kind } }, nodes, holders, first: nodes[0], hasRun });
}

describe("in a running cluster", () => {
  const holders = [node("a", { issuedToken: long("right"), issuedAgentToken: long("right") })];

  test.each([undefined, "right", long("right")])("the servers' token counts, and the inventory may say %j", (token) => {
    expect(settle({ holders, token })).toEqual({ server: { password: "right", hash: "abc", pinned: long("right") } });
  });

  test.each([
    [{ token: "wrong" }, "token is not the cluster's"],
    [{ token: long("right", "def") }, "names the CA of another cluster"],
    [{ agentToken: "wrong" }, "agent token is not the cluster's"],
  ])("%j is refused", (given, cause) => {
    expect(() => settle({ holders, ...given })).toThrow(cause);
    expect(() => settle({ holders, ...given })).not.toThrow(/right|wrong/);
  });

  test("the agents keep their own token when it leaves the inventory", () => {
    const separate = [node("a", { issuedToken: long("right"), issuedAgentToken: long("lesser", "abc", "node") })];
    expect(settle({ holders: separate }).agent.pinned).toBe(long("lesser", "abc", "node"));
  });

  test("after a rotation only the new token is taken, though most servers have the old", () => {
    const rotated = [
      node("a", { issuedToken: long("old") }),
      node("b", { issuedToken: long("new") }, 9),
      node("c", { issuedToken: long("old") }),
    ];
    expect(settle({ holders: rotated, token: "new" }).server.password).toBe("new");
    expect(() => settle({ holders: rotated, token: "old" })).toThrow("is not the cluster's");
    expect(() => settle({ holders: rotated })).toThrow("different tokens");
  });

  test.each([
    ["right", "right"],
    [long("right"), long("right")],
    ["wrong", long("right")],
    [long("right", "def"), long("right")],
  ])("a host's file that says %j is to say %j", (token, content) => {
    expect(tokenFile(node("b", { token }), paths.token, settle({ holders }).server, false)).toMatchObject({
      kind: "secret",
      content,
    });
  });
});

describe("before any server has written one", () => {
  test("the first server gets the password, and the others its long form, which pins the CA", () => {
    const { server } = settle({ token: "given" });
    expect(tokenFile(node("z"), paths.token, server, true).content).toBe("given");
    expect(tokenFile(node("y"), paths.token, server, false).content).toEqual({
      make: "copy",
      host: "z",
      path: paths.issuedToken,
    });
  });

  test("one is made, unless an interrupted run has handed one out", () => {
    expect(settle({}).server.password).toMatchObject({ make: "token" });
    expect(settle({ others: [node("a", { token: "earlier" })] }).server.password).toBe("earlier");
  });

  test("a server that has data keeps the token that it was started with", () => {
    expect(() => settle({ holders: [node("a", { token: "earlier" })], token: "later" })).toThrow(
      "is not the cluster's",
    );
  });

  test("a CA's hash can fit only an outside datastore", () => {
    expect(() => settle({ token: long("given") })).toThrow("names the CA of another cluster");
    expect(settle({ token: long("given"), kind: "outside" }).server.password).toBe("given");
  });

  test("an outside datastore whose servers are all wiped gets no new token", () => {
    const wiped = { hasRun: true, kind: "outside" };
    expect(settle({ ...wiped, others: [node("a"), node("agent", { token: long("kept") })] }).server.password).toBe(
      "kept",
    );
    const lesser = [node("a"), node("agent", { token: long("lesser", "abc", "node") })];
    expect(settle({ ...wiped, others: lesser, token: "given" })).toMatchObject({
      server: { password: "given" },
      agent: { password: "lesser", hash: "abc" },
    });
    expect(() => settle(wiped)).toThrow(expect.objectContaining({ code: "secret-lost" }));
  });
});

import { chmodSync, existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseYaml } from "../../../src/inventory/documents.ts";
import { loadInventory } from "../../../src/inventory/load.ts";
import { ansibleBin, hasAnsible, load, problemOf, writeTree } from "./support.ts";

describe("a file as people save it", () => {
  const clean = {
    hosts: "[web]\na city=Zürich\n[web:vars]\nport=22\n",
    "group_vars/web.yml": "text: |\n  one\n  two\n",
  };
  const expected = { a: { city: "Zürich", port: 22, text: "one\ntwo\n" } };

  test.each([
    ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
    ["CR", (text) => text.replaceAll("\n", "\r")],
    ["a BOM", (text) => `\uFEFF${text}`],
    ["UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
    ["big-endian UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
    ["Latin-1 in a comment", (text) => Buffer.concat([Buffer.from("# é\n", "latin1"), Buffer.from(text)])],
  ])("with %s gives the clean file's result", async (_, save) => {
    const inventory = await load(Object.fromEntries(Object.entries(clean).map(([name, text]) => [name, save(text)])));
    expect(inventory.list()._meta.hostvars).toEqual(expected);
  });

  test("in Latin-1 is refused by name and line", async () => {
    const problem = await problemOf(() => load({ hosts: Buffer.from(clean.hosts, "latin1") }));
    expect(problem).toMatchObject({
      code: "inventory-encoding",
      at: { line: 2 },
      cause: expect.stringContaining("Latin-1"),
    });
  });

  test("with the executable bit is read, not run", async () => {
    const cwd = writeTree({ hosts: "[web]\ntouch x=1" });
    chmodSync(join(cwd, "hosts"), 0o755);
    expect((await loadInventory({ cwd, inventory: "hosts" })).hosts).toEqual(["touch"]);
    expect(existsSync(join(cwd, "x=1"))).toBe(false);
  });
});

test.each([
  ["hosts", "[web]\na password=two words", 2, /word 3 .* is not key=value/],
  ["hosts", "[web]\na b='c", 2, /' is not closed/],
  ["hosts", "\n[web servers]", 2, /section header/],
  ["hosts", "[web:var]", 1, /:var$/],
  ["hosts", "a\n[web:vars]\nb=1", 2, /web is not defined/],
  ["hosts", "n[01:100]", 1, /differ in length/],
  ["hosts", "[a:children]\nb\n[b:children]\nc\n[c:children]\na", 4, /b > c > a > b/],
  ["hosts", "[a:vars]\nansible_group_priority=high\n[a]", 2, /whole number/],
  ["hosts", "all:\n  hosts:\n\ta:", 3, /tab/],
  ["hosts.yml", "all:\n  vars:\n    a: {{ b }}", 3, /used as a key/],
  ["hosts.yml", "all:\n  vars:\n    a: 'b\n", 3, /' is not closed/],
  ["hosts.yml", "all:\n  hosts:\n    a:\n   b:", 4, /in line with the one on line 2/],
  ["hosts.yml", "all:\n  hosts:\n    101:", 3, /host is a number/],
  ["hosts.yml", "all:\n  vars:\n    a:\xa01\n    b: 2", 4, /no-break space/],
  ["hosts.yml", "all:\n---\nweb:", 2, /second document/],
  ["hosts.json", '{"all": {\n"hosts": {"a": {}\n"b": {}}}}', 3, /expected `,`/],
  ["hosts.toml", "[web]\nhosts = ", 2, /value/],
])("%s with %j is refused with its line and cause", async (file, text, line, cause) => {
  expect(await problemOf(() => load({ [file]: text }))).toMatchObject({
    at: { file, line },
    cause: expect.stringMatching(cause),
  });
});

test.each([
  ["a missing source", { hosts: "a" }, { inventory: "nothing" }, "inventory-not-found"],
  ["a directory with no inventory", { "dir/README.md": "" }, { inventory: "dir" }, "inventory-not-found"],
  ["INI in group_vars", { hosts: "a", "group_vars/all": "a=1" }, {}, "inventory-invalid"],
  ["a script that fails", { hosts: "#!/bin/sh\nexit 1" }, {}, "inventory-script-failed"],
  ["a script that prints no JSON", { hosts: "#!/bin/sh\necho hello" }, {}, "inventory-script-failed"],
  ["a stray word in -e", { hosts: "a" }, { extraVars: ["a=two words"] }, "usage"],
  [
    "a comment that would turn host key checking off",
    { hosts: "a", "ansible.cfg": "[defaults]\nhost_key_checking = True # keep" },
    {},
    "setting-invalid",
  ],
])("refuses %s", async (_, files, options, code) => {
  expect(await problemOf(() => load(files, options))).toMatchObject({ code });
});

test("refuses a directory that links to itself", async () => {
  const cwd = writeTree({ "dir/hosts": "a" });
  symlinkSync(".", join(cwd, "dir/again"));
  expect(await problemOf(() => loadInventory({ cwd, inventory: "dir" }))).toMatchObject({ at: { file: "dir/again" } });
});

test("warns of what Ansible skips or overwrites", async () => {
  const { warnings } = await load({ "hosts.yml": "all:\n  host:\n    a:\n  vars:\n    b: 1\n    b: 2" });
  expect(warnings.map(({ at }) => at.line).sort()).toEqual([2, 6]);
});

test("warns of a comment that Ansible takes for part of a value", async () => {
  const inventory = await load({ hosts: "a\n[all:vars]\nport=22 # fine\nversion=v1.30.2 # kept" });
  expect(inventory.variables()("a").get("version")).toBe("v1.30.2 # kept");
  expect(inventory.warnings).toMatchObject([{ at: { line: 4 } }]);
});

test("reads an extension in capitals", async () => {
  expect((await load({ "HOSTS.YML": "all:\n  hosts:\n    a:" })).hosts).toEqual(["a"]);
});

test("with hash_behaviour = merge, each place is merged in its turn", async () => {
  const files = {
    hosts: "a v=text\n[all:vars]\nv={'lost': 1}",
    "host_vars/a": "v: {kept: 1}",
    "ansible.cfg": "[defaults]\nhash_behaviour=merge",
  };
  expect((await load(files, { extraVars: [{ v: { added: 1 } }] })).variables()("a").get("v")).toEqual({
    kept: 1,
    added: 1,
  });
});

test("names that JavaScript's objects have are names like any other", async () => {
  const inventory = await load({ hosts: "[constructor]\n__proto__ __proto__=1 toString='{{ __proto__ }}'" });
  expect(JSON.stringify(inventory.list()._meta.hostvars)).toBe(
    '{"__proto__":{"__proto__":1,"toString":"{{ __proto__ }}"}}',
  );
  expect(["toString", "valueOf"].map(inventory.variables()("__proto__").get)).toEqual([1, undefined]);
});

test("parseYaml reads as PyYAML does", () => {
  expect(parseYaml("a: [no, 0644, 1e3, 1:30]", "text")).toEqual({ a: [false, 420, "1e3", 90] });
});

describe("a plugin inventory", () => {
  const files = {
    "hosts.yml":
      "plugin: ansible.builtin.generator\nhosts:\n  name: 'n{{ i }}'\n  parents: [{ name: web }]\nlayers: { i: [1, 2] }",
    "group_vars/web": "a: 1",
  };

  test("is refused by name without Ansible", async () => {
    expect(await problemOf(() => load(files))).toMatchObject({
      code: "inventory-plugin",
      cause: expect.stringContaining("builtin.generator"),
    });
  });

  test.skipIf(!hasAnsible)("is read through ansible-inventory", async () => {
    const inventory = await load(files, { env: { PATH: ansibleBin, HOME: writeTree({}), LC_ALL: "C.UTF-8" } });
    expect(inventory.groups.get("web")).toEqual(["n1", "n2"]);
    expect(inventory.variables()("n1").origin("a")).toEqual({ file: "group_vars/web", line: 1 });
  });
});

describe("ansible.cfg", () => {
  const config =
    "[defaults]\ninventory = hosts\nremote_user: ops ; note\nforks=7\nprivate_key_file=~/key\n[ssh_connection]\nssh_args = -o A=1\n  -o B=2";

  test("gives the inventory and the settings, and the environment beats it", async () => {
    const cwd = writeTree({ "site/ansible.cfg": config, "site/hosts": "a" });
    const env = { ANSIBLE_CONFIG: "site", HOME: "/home/ops", ANSIBLE_FORKS: "9", ANSIBLE_HOST_KEY_CHECKING: "False" };
    const { hosts, settings } = await loadInventory({ cwd, env });
    expect(hosts).toEqual(["a"]);
    expect(settings).toEqual({
      remoteUser: "ops",
      forks: 9,
      privateKeyFile: "/home/ops/key",
      hostKeyChecking: false,
      sshArgs: "-o A=1\n-o B=2",
    });
  });

  test("is not read from a directory that anyone may write to", async () => {
    const cwd = writeTree({ "ansible.cfg": config, hosts: "a" });
    chmodSync(cwd, 0o777);
    const { settings, warnings } = await loadInventory({ cwd, inventory: "hosts" });
    expect(settings.remoteUser).toBeUndefined();
    expect(warnings).toMatchObject([{ code: "setting-ignored" }]);
  });
});

test("-e takes pairs, YAML, files and objects, and the last one wins", async () => {
  const extraVars = ["a=1 b='x y' c=1", "{c: 2, d: 2}", "@more.yml", { e: [4] }];
  const variables = (await load({ hosts: "h a=0", "more.yml": "\nd: 3" }, { extraVars })).variables()("h");
  expect(variables.names().map(variables.get)).toEqual(["1", "x y", 2, 3, [4]]);
  expect(["a", "d"].map(variables.origin)).toEqual([{ file: "-e" }, { file: "more.yml", line: 2 }]);
});

test("withGroups applies a run-time group's files, and leaves the inventory as it was", async () => {
  const before = await load({ hosts: "a\n[node]\nb", "group_vars/cluster": "x: 1\ny: 1", "group_vars/node": "y: 2" });
  const after = before.withGroups({ cluster: ["a", "b"] });
  expect(after.list()._meta.hostvars).toEqual({ a: { x: 1, y: 1 }, b: { x: 1, y: 2 } });
  expect([before.groups.get("ungrouped"), after.groups.get("ungrouped")]).toEqual([["a"], []]);
  expect(before.variables()("a").names()).toEqual([]);
});

test.each([
  ["web[0]", "w1"],
  ["web[-1],db", "w3 d1"],
  ["web[1:]", "w2 w3"],
  ["!w1:web:&w[!3]", "w2"],
  ["~.1", "w1 d1"],
  ["@retry", "w2 d1"],
  ["nothing", ""],
])("--limit %s", async (pattern, hosts) => {
  const inventory = await load({ hosts: "[web]\nw[1:3]\n[db]\nd1", retry: "d1\r\nw2\r\n" });
  expect(inventory.match(pattern).join(" ")).toBe(hosts);
});

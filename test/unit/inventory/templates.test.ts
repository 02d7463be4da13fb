import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { loadInventory } from "../../../src/inventory/load.ts";
import { filters } from "../../../src/inventory/template/calls.ts";
import { tests } from "../../../src/inventory/template/tests.ts";
import { inventory } from "../../../src/operations/inventory.ts";
import { load, problemOf, writeTree } from "./support.ts";

async function render(template, { files = {}, scope, env } = {}) {
  const all = `first: 1\nvalue: ${JSON.stringify(template)}`;
  return (await load({ hosts: "a\nb ip=10.0.0.2", "group_vars/all.yml": all, ...files }, { env }))
    .variables(scope)("a")
    .get("value");
}

// The answers of ansible.utils 6.0.1, which the differential test lacks.
test.each([
  ["'10.233.0.0/18' | ipaddr('net') | ipaddr(3) | ipaddr('address')", "10.233.0.3"],
  ["'fd85:ee78::1000/116' | ansible.netcommon.ipaddr(-1)", "fd85:ee78::1fff/116"],
  ["'10.0.0.5/24' | ipaddr('net')", null],
  ["'10.0.0.5/24' | ipaddr('range_usable')", "10.0.0.1-10.0.0.254"],
  ["'10.0.0.0/255.255.0.0' | ipaddr('prefix')", 16],
  ["'010.0.0.1' | ipaddr", false],
  ["['10.0.0.1', 'x', 'fd00::/64'] | ansible.utils.ipv6", ["fd00::/64"]],
  ["['10.0.0.1', 'x', 'fd00::/64'] | ipwrap", ["10.0.0.1", "x", "[fd00::]/64"]],
  ["'8.8.8.8' | ipaddr('private')", null],
  ["'10.233.0.0/18' | ipsubnet(26, -1)", "10.233.63.192/26"],
  ["'10.233.0.0/18' | nthhost(5)", "10.233.0.5"],
  ["'8.8.8.8' | ipmath(-9)", "8.8.7.255"],
  ["'10.0.0.5/24' | next_nth_usable(2)", "10.0.0.7"],
  ["'fe80::1' is ansible.utils.ipv6", true],
])("%s", async (expression, expected) => {
  expect(await render(`{{ ${expression} }}`)).toEqual(expected);
});

test.each([
  [
    "x {{ first | nonesuch }} y",
    "template-unsupported",
    "the filter `nonesuch` is not supported, in {{ first | nonesuch }}",
  ],
  [
    "{{ lookup('pipe', 'true') }}",
    "template-unsupported",
    "the lookup `pipe` is not supported, in {{ lookup('pipe', 'true') }}",
  ],
  ["{% include 'x' %}", "template-unsupported", "the statement `include` is not supported, in {% include 'x' %}"],
  ["{{ first + }}", "template-syntax", "expected a value, in {{ first + }}"],
  ["{% if first %}", "template-syntax", "`{% endif %}` is missing, in {% if first %}"],
  ["{{ groups['etcd'][0] }}", "template-undefined", "groups['etcd'] is not defined, in {{ groups['etcd'][0] }}"],
  ["{{ first + 'a' }}", "template-failed", "`+` cannot take int and str, in {{ first + 'a' }}"],
  ["{{ value }}", "template-cycle", "variables refer to each other: value > value, in {{ value }}"],
  [
    "{{ groups.all.append('c') }}",
    "template-unsupported",
    "changing another variable's value is not supported, in {{ groups.all.append('c') }}",
  ],
])("%s is refused with file, line and expression", async (template, code, cause) => {
  expect(await problemOf(() => render(template))).toMatchObject({
    code,
    cause,
    at: { file: "group_vars/all.yml", line: 2 },
  });
});

test("an error names the variable that is at fault, not the one that was asked for", async () => {
  const files = { "host_vars/a.yml": "outer:\n  fine: 1\n  inner: '{{ missing }}'" };
  expect(await problemOf(() => render("{{ outer.inner }}", { files }))).toMatchObject({
    at: { file: "host_vars/a.yml", line: 3 },
  });
});

test("a password that looks like a broken template is not shown", async () => {
  const variables = (await load({ hosts: "a ansible_password=hunter{{2" })).variables()("a");
  expect(JSON.stringify(await problemOf(() => variables.get("ansible_password")))).not.toMatch(/hunter|\{\{2/);
});

test.each([
  "first.constructor",
  "groups.__proto__",
  "''.toString",
  "range.call",
  "hostvars.get",
  "process",
  "globalThis",
  "[].length",
])("%s reaches nothing of JavaScript", async (expression) => {
  expect(await render(`{{ ${expression} is defined }}`)).toBe(false);
});

test("an integer too large for a number keeps its digits", async () => {
  expect(await render("{{ 12345678901234567890 }}")).toBe("12345678901234567890");
});

describe("facts and defaults", () => {
  const facts = (host) => ({ ansible_default_ipv4: { address: `${host} {{ first }}` } });

  test("a fact is never a template, and another host's is in hostvars", async () => {
    expect(await render("{{ hostvars.b.ansible_default_ipv4.address }}", { scope: { facts } })).toBe("b {{ first }}");
  });

  test("a fallback does not stand in for a fact that is not yet known", async () => {
    const template = "{{ ansible_eth1.ipv4.address | default('none') }}";
    expect(await problemOf(() => render(template))).toMatchObject({ code: "template-needs-facts" });
    expect(await render(template, { scope: { facts } })).toBe("none");
  });

  test("a fact that is not needed, or a connection variable, needs no host", async () => {
    expect(await render("{{ hostvars.b.ip | default(ansible_default_ipv4.address) }}")).toBe("10.0.0.2");
    expect(await render("{{ hostvars.b.ansible_host | default(ansible_user | default('unset')) }}")).toBe("unset");
  });

  test("defaults lose to the inventory, may be templates, and are not in hostvars", async () => {
    const scope = { defaults: { first: 9, second: "{{ first + 1 }}" } };
    expect(await render("{{ [second, hostvars.a.second is defined] }}", { scope })).toEqual([2, false]);
  });
});

describe("lookups", () => {
  test("env sees only the environment that it is given", async () => {
    expect(await render("{{ lookup('env', 'GIVEN', 'PATH', 'constructor') }}", { env: { GIVEN: "yes" } })).toBe(
      "yes,,",
    );
  });

  const password =
    "{{ lookup('password', inventory_dir + '/credentials/key length=64 chars=hexdigits') | lower | default('x') }}";

  test("password reads its file, and is secret", async () => {
    const loaded = await load({ hosts: "a", "credentials/key": "ABC salt=s\n" }, { extraVars: [{ password }] });
    expect(loaded.variables()("a").get("password")).toBe("abc");
    expect(loaded.secrets()).toEqual(["ABC", "abc"]);
  });

  test("password names a missing file, and writes none", async () => {
    const cwd = writeTree({ hosts: "a" });
    const loaded = await loadInventory({ cwd, inventory: "hosts", extraVars: [{ password }] });
    const problem = await problemOf(() => loaded.variables()("a").get("password"));
    expect(problem).toMatchObject({
      code: "template-needs-password",
      cause: expect.stringContaining("file credentials/key does"),
    });
    expect(readdirSync(cwd)).toEqual(["hosts"]);
  });
});

describe("a resolved listing", () => {
  async function resolve(files) {
    const warnings = [];
    const onEvent = ({ problem }) => warnings.push(problem);
    const { _meta } = await inventory({ cwd: writeTree(files), inventory: "hosts", resolved: true, onEvent });
    return { hostvars: _meta.hostvars, warnings };
  }

  test("leaves out what fails, with one warning for all hosts", async () => {
    const all =
      "me: '{{ inventory_hostname }}'\nbad: '{{ hostvars[me].x }}'\nfact: '{{ ansible_kernel }}'\nsoft: '{{ ansible_kernel | d(1) }}'";
    const { hostvars, warnings } = await resolve({ hosts: "n[1:2]", "group_vars/all": all });
    expect(hostvars).toEqual({ n1: { me: "n1", soft: 1 }, n2: { me: "n2", soft: 1 } });
    expect(warnings.map(({ code, at }) => [code, at.line])).toEqual([
      ["template-undefined", 2],
      ["template-needs-facts", 3],
    ]);
  });

  test("leaves out one variable that passes a limit, and stops at a second", async () => {
    const huge = "'{{ range(10 ** 9) }}'";
    const { hostvars, warnings } = await resolve({ hosts: "n[1:2]", "group_vars/all": `a: ${huge}\nb: 1` });
    expect([hostvars, warnings]).toMatchObject([{ n1: { b: 1 }, n2: { b: 1 } }, [{ code: "inventory-too-large" }]]);
    const problem = await problemOf(() => resolve({ hosts: "n1", "group_vars/all": `a: ${huge}\nb: ${huge}` }));
    expect(problem).toMatchObject({ code: "inventory-too-large", at: { line: 2 } });
  });

  test("has Kubespray's run-time group and role defaults", async () => {
    const { hostvars } = await resolve({
      hosts: "[kube_control_plane]\na\n[etcd]\na\n[kube_node]\na",
      "group_vars/all": "place: all",
      "group_vars/k8s_cluster": "place: '{{ kube_config_dir }}/x'",
    });
    expect(hostvars).toEqual({ a: { place: "/etc/kubernetes/x" } });
  });
});

test.each([
  ["Filters", filters],
  ["Tests", tests],
])("docs/inventory.md lists just the %s that there are", (kind, table) => {
  const page = readFileSync(new URL("../../../docs/inventory.md", import.meta.url), "utf8");
  const row = page.split("\n").find((line) => line.startsWith(`| ${kind} |`));
  expect(row.match(/(?<=`)\w+(?=`)/g)).toEqual(
    Object.keys(table)
      .filter((name) => /^\w/.test(name))
      .sort(),
  );
});

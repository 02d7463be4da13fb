import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { mergeKubeconfig } from "../../../src/cli/merge-kubeconfig.ts";

let directory = "";
let path = "";
beforeEach(() => {
  directory = fs.mkdtempSync(join(tmpdir(), "kubekeel-merge-"));
  path = join(directory, "config");
});
afterEach(() => fs.rmSync(directory, { recursive: true }));

const config = (name, authority = "ca", key = "key") => ({
  apiVersion: "v1",
  kind: "Config",
  clusters: [{ name, cluster: { server: "https://a:6443", "certificate-authority-data": authority } }],
  users: [{ name, user: { "client-key-data": key } }],
  contexts: [{ name, context: { cluster: name, user: name } }],
  "current-context": name,
});
const ours = stringify(config("prod"));
const read = (file = path) => fs.readFileSync(file, "utf8");

test("makes a private file and its directory", () => {
  const nested = join(directory, ".kube", "config");
  expect(mergeKubeconfig(ours, [nested])).toEqual({ path: nested, context: "prod", current: true });
  expect(parse(read(nested))).toEqual(config("prod"));
  expect(fs.statSync(nested).mode & 0o777).toBe(0o600);
});

test.each([
  ["empty", ""],
  ["fresh from kubectl", 'apiVersion: v1\nkind: Config\nclusters: null\ncontexts: []\ncurrent-context: ""\n'],
  ["saved on Windows", "\ufeffapiVersion: v1\r\nkind: Config\r\n"],
])("fills a file that is %s", (_, text) => {
  fs.writeFileSync(path, text);
  mergeKubeconfig(ours, [path]);
  expect(parse(read())).toEqual(config("prod"));
});

test("keeps other clusters, comments, the current context and a symbolic link, and changes nothing twice", () => {
  const real = join(directory, "real");
  fs.writeFileSync(real, `# mine\n${stringify(config("dev", "other"))}`, { mode: 0o644 });
  fs.symlinkSync(real, path);
  expect(mergeKubeconfig(ours, [path]).current).toBe(false);
  const once = read(real);
  expect(once).toMatch(/^# mine\n/);
  expect(parse(once)).toMatchObject({ "current-context": "dev", users: [{ name: "dev" }, { name: "prod" }] });
  mergeKubeconfig(ours, [path]);
  expect(read(real)).toBe(once);
  expect([fs.lstatSync(path).isSymbolicLink(), fs.statSync(real).mode & 0o777]).toEqual([true, 0o600]);
});

test("renews the same cluster's credentials in the file that has them, and keeps its namespace and its JSON", () => {
  const earlier = config("prod", "ca", "old");
  earlier.contexts[0].context.namespace = "web";
  const first = join(directory, "first");
  fs.writeFileSync(first, stringify(config("dev")));
  fs.writeFileSync(path, JSON.stringify(earlier));
  expect(mergeKubeconfig(ours, [first, path]).path).toBe(path);
  expect(JSON.parse(read())).toEqual({ ...earlier, users: config("prod").users });
});

test.each([
  ["cluster", config("prod", "other")],
  ["user", { ...config("dev"), users: config("prod").users }],
  ["context", { ...config("prod"), contexts: [{ name: "prod", context: { cluster: "dev", user: "dev" } }] }],
])("replaces another cluster's %s of the same name only when told to", (_, theirs) => {
  fs.writeFileSync(path, stringify(theirs));
  expect(() => mergeKubeconfig(ours, [path])).toThrow(expect.objectContaining({ code: "kubeconfig-conflict" }));
  expect([read(), fs.readdirSync(directory)]).toEqual([stringify(theirs), ["config"]]);
  mergeKubeconfig(ours, [path], { replace: true });
  for (const list of ["clusters", "users", "contexts"])
    expect(parse(read())[list].at(-1)).toEqual(config("prod")[list][0]);
});

test.each(["token: [hunter2", "- hunter2", "clusters: hunter2", "a: *hunter2"])("leaves %j alone, unquoted", (text) => {
  fs.writeFileSync(path, text);
  const refusal = { code: "file-unusable", message: expect.not.stringContaining("hunter2") };
  expect(() => mergeKubeconfig(ours, [path])).toThrow(expect.objectContaining(refusal));
  expect(read()).toBe(text);
});

test("honours kubectl's lock", () => {
  fs.writeFileSync(`${path}.lock`, "");
  expect(() => mergeKubeconfig(ours, [path])).toThrow("another program is changing the file");
  expect(fs.readdirSync(directory)).toEqual(["config.lock"]);
});

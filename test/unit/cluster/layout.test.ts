import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "../../../src");
const sources = readdirSync(root, { recursive: true })
  .filter((path) => path.includes("/") && path.endsWith(".ts"))
  .map((path) => ({ path, folder: path.split("/")[0], text: readFileSync(join(root, path), "utf8") }));

const foundations = ["ssh", "host", "pki", "artifacts", "engine"];

/** The folders whose code each may run. Types may come from any. */
const mayUse = {
  inventory: [],
  ssh: [],
  pki: [],
  artifacts: [],
  spec: ["inventory", "artifacts"],
  host: ["ssh"],
  engine: foundations,
  etcd: [...foundations, "spec"],
  kubernetes: [...foundations, "spec", "etcd"],
  k3s: [...foundations, "spec", "etcd", "kubernetes"],
  backup: [...foundations, "spec", "etcd", "k3s"],
  cluster: [...foundations, "spec", "etcd", "kubernetes", "k3s", "backup"],
  lab: ["artifacts", "inventory"],
  operations: [...foundations, "inventory", "spec", "etcd", "kubernetes", "k3s", "backup", "cluster", "lab"],
  cli: ["operations"],
};

function foldersUsedBy({ path, text }) {
  const imports = text.matchAll(/^(?:import|export) (?!type )[^;]*?"(\.[^"]+)";|\bimport\("(\.[^"]+)"\)/gm);
  const targets = [...imports].map(([, eager, lazy]) => posix.join(posix.dirname(path), eager ?? lazy));
  return targets.filter((target) => /^\w+\//.test(target)).map((target) => target.split("/")[0]);
}

const offenders = (pattern, isExempt) =>
  sources.filter((source) => !isExempt(source) && pattern.test(source.text)).map(({ path }) => path);

test("each folder uses only those beneath it", () => {
  const uses = sources.flatMap((source) => foldersUsedBy(source).map((used) => ({ ...source, used })));
  const strays = uses.filter(({ folder, used }) => used !== folder && !mayUse[folder]?.includes(used));
  expect(uses.length).toBeGreaterThan(sources.length);
  expect(strays.map(({ path, used }) => `${path} uses ${used}`)).toEqual([]);
});

test("only the command prints or exits", () => {
  const pattern = /(?<![.\w])(console\.\w+\(|process\.(stdout|stderr|exit)\b)/;
  expect(offenders(pattern, ({ folder }) => folder === "cli")).toEqual([]);
});

test("only the command reads the environment", () => {
  // A caller that passes none still needs `ssh` to find its agent, as any child process would.
  const isExempt = ({ folder, path }) => folder === "cli" || path === "ssh/workspace.ts";
  expect(offenders(/\bprocess\.env\b/, isExempt)).toEqual([]);
});

test("planners ask no clock, no dice and no file system", () => {
  const isExempt = ({ path }) => !/^(cluster|backup|etcd|kubernetes|k3s)\/(.*\/)?plan[/.-]/.test(path);
  expect(offenders(/Date\.now|new Date\(\)|random[A-Z(]|"node:(fs|child_process|net)|\basync /, isExempt)).toEqual([]);
});

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { chooseDatastore } from "../../support/k3s/stand-in/datastore.ts";
import { agentFlags, serverFlags } from "../../support/k3s/stand-in/flags.ts";
import { write } from "../../support/k3s/stand-in/machine.ts";
import { readSettings } from "../../support/k3s/stand-in/settings.ts";

function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), "kubekeel-stand-in-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries({ "config.yaml": "", ...files })) write(join(folder, name), content);
  return folder;
}

const settingsIn = (folder, args = [], env = {}, flags = serverFlags) =>
  readSettings(flags, ["--config", join(folder, "config.yaml"), ...args], env);

test("flags beat drop-ins, which beat config.yaml, which beats the environment", () => {
  const folder = folderWith({
    "config.yaml": "token: file\nnode-name: file\nserver: file\ntls-san: [a]\ndisable: [a]",
    "config.yaml.d/2.yml": "node-name: later\nserver: later\ntls-san+: c",
    "config.yaml.d/1.yaml": "node-name: earlier\ntls-san+: [b]\ndisable: [b]",
    "config.yaml.d/3.yaml.bak": "node-name: never",
  });
  const settings = settingsIn(folder, ["-s", "flag"], { K3S_TOKEN: "variable", K3S_AGENT_TOKEN: "variable" });
  expect(["agent-token", "token", "node-name", "server"].map(settings.text)).toEqual([
    "variable",
    "file",
    "later",
    "flag",
  ]);
  expect(["tls-san", "disable"].map(settings.list)).toEqual([["a", "b", "c"], ["b"]]);
});

test("a server's setting is skipped in an agent's file, and fatal on its command line", () => {
  const folder = folderWith({ "config.yaml": "cluster-init: true" });
  expect(settingsIn(folder, [], {}, agentFlags).skipped).toEqual(["cluster-init"]);
  expect(() => settingsIn(folder, ["--cluster-init"], {}, agentFlags)).toThrow("flag provided but not defined");
});

const data = { "server/db/etcd/member/wal/0.wal": "" };
const removed = { ...data, "server/db/etcd/tombstone": "" };

test.each([
  ["resume", "--cluster-init --server=https://a --datastore-endpoint=https://b", data],
  ["outside", "--cluster-init --server=https://a --datastore-endpoint=https://b", {}],
  ["join", "--cluster-init --server=https://a", {}],
  ["found", "--cluster-init", {}],
  ["sqlite", "--cluster-init=false", {}],
  ["join", "--server=https://a", removed],
  ["found", "--cluster-init=false", removed],
])("the datastore is %s with %s and %j", (choice, args, files) => {
  const dataDir = folderWith(files);
  expect(chooseDatastore({ dataDir, token: "a", settings: settingsIn(dataDir, args.split(" ")) })).toBe(choice);
});

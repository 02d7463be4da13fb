import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { backupCreate, backupVerify, plan } from "../../src/index.ts";
import { explained } from "../support/backups.ts";
import { applied, changed } from "../support/cluster.ts";
import { k3sInventory } from "../support/k3s/inventories.ts";
import { type K3sLab, serverConfig, startK3sLab } from "../support/k3s/lab.ts";

let lab: K3sLab;

beforeAll(async () => {
  lab = await startK3sLab({ hosts: 2 });
});
afterAll(() => lab?.down());

test.concurrent("a server on SQLite is saved with its token, and keeps no copy", async () => {
  const options = await k3sInventory(lab, "k3s-ansible", { servers: ["node1"], agents: [] });
  await applied(options);
  const { location, manifest } = await explained(backupCreate({ ...options, to: join(lab.scratch, "sqlite") }));
  expect(manifest).toMatchObject({ store: { kind: "sqlite" }, versions: { k3s: lab.releases[0].replace(/^v/, "") } });
  const inner = execFileSync("tar", ["-xOf", location, "sqlite.tar"], { maxBuffer: 1 << 28 });
  expect(execFileSync("tar", ["-t"], { input: inner }).toString()).toContain("./state.db\n");
  const verified = await explained(backupVerify({ ...options, from: location }));
  expect(verified).toMatchObject({ restored: null, secrets: expect.arrayContaining(["k3s/token"]) });
  expect(await lab.exec("node1", "ls -A /var/backups/kubekeel")).toBe("");
});

test.concurrent("embedded etcd is verified with upstream's programs, which apply leaves alone", async () => {
  const inventory = await k3sInventory(lab, "k3s-ansible", { servers: ["node2"], agents: [] });
  const options = changed(inventory, { server_config_yaml: stringify({ ...serverConfig, "cluster-init": true }) });
  await applied(options);
  const { location } = await explained(backupCreate({ ...options, to: join(lab.scratch, "etcd") }));
  for (const expected of [1, 0]) {
    let installs = 0;
    const onEvent = (event) => {
      if (event.type === "step-done") installs += 1;
    };
    const verified = await explained(backupVerify({ ...options, from: location, onEvent }));
    expect({ hash: verified.restored.hash, installs }).toEqual({ hash: "matches", installs: expected });
  }
  expect((await plan(options)).steps).toEqual([]);
});

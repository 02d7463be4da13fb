import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { generateIdentity, identityToRecipient } from "age-encryption";
import { afterAll, beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { backupVerify, plan, status } from "../../src/index.ts";
import { explained } from "../support/backups.ts";
import { applied, changed, type Options, patience } from "../support/cluster.ts";
import { k3sInventory } from "../support/k3s/inventories.ts";
import { type K3sLab, serverConfig, startK3sLab } from "../support/k3s/lab.ts";

let lab: K3sLab;
let identity: string;
let settings: Record<string, unknown>;

beforeAll(async () => {
  lab = await startK3sLab({ hosts: 3 });
  const secret = await generateIdentity();
  identity = join(lab.scratch, "identity");
  await writeFile(identity, secret);
  settings = {
    kubekeel_backup_to: "/srv/backups",
    kubekeel_backup_interval: "1h",
    kubekeel_backup_recipients: [await identityToRecipient(secret)],
    etcd_version: lab.settings.etcd_version,
  };
});
afterAll(() => lab?.down());

async function backUpOn(host: string, options: Options) {
  await applied(options);
  expect((await plan(options)).steps).toEqual([]);
  await lab.exec(host, "bash /etc/kubekeel/backup.sh");
  const { name } = (await status(options)).lastBackup;
  const from = join(lab.scratch, name);
  await writeFile(from, await lab.exec(host, `base64 /srv/backups/${name}`), "base64");
  const verified = await explained(backupVerify({ ...options, from, identities: [identity] }));
  expect(verified).toMatchObject({ restored: { hash: "matches" }, secrets: expect.arrayContaining(["k3s/token"]) });
}

test.concurrent("a server backs its embedded etcd up with upstream's programs", async () => {
  const inventory = await k3sInventory(lab, "k3s-ansible", { servers: ["node1"], agents: [] });
  const server_config_yaml = stringify({ ...serverConfig, "cluster-init": true });
  await backUpOn("node1", changed(inventory, { ...settings, server_config_yaml }));
});

test.concurrent("a member that is no server adds a sealed copy of the token, and status tells when that is stale", async ({
  expect,
}) => {
  const shape = { etcd: ["node2"], servers: ["node3"], agents: [] };
  const options = changed(await k3sInventory(lab, "k3s-ansible", shape, { use_external_database: true }), settings);
  await backUpOn("node2", options);
  expect(await lab.exec("node2", "grep -rl K10 /var/lib/kubekeel/backup/copies --exclude '*.age' || true")).toBe("");

  const codes = async () => (await status(options)).problems.map(({ code }) => code);
  await expect.poll(codes, patience).toEqual([]);
  await lab.exec("node3", "echo >>/var/lib/rancher/k3s/server/token");
  expect(await codes()).toEqual(["apply-pending"]);
});

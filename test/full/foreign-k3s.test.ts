import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { backupCreate, certsList, restore } from "../../src/index.ts";
import { explained } from "../support/backups.ts";
import { changed, converged, healthy, type Options } from "../support/cluster.ts";
import { clusterPassword, k3sInventory } from "../support/k3s/inventories.ts";
import { type K3sLab, nodeConfig, serverConfig, startK3sLab } from "../support/k3s/lab.ts";
import { kubectl } from "../support/k3s/probes.ts";
import { reportOf, watchHosts } from "../support/layouts/watching.ts";

const hosts = ["node1", "node2"];
let lab: K3sLab;
let options: Options;

const firstNamespace = () => kubectl(lab, "node1", "get namespace kube-system -o jsonpath={.metadata.uid}");

/** As `install.sh` writes a unit: one quoted argument a line, and the token in a file beside it. */
async function install(host, unit, args, config) {
  const name = process.arch === "arm64" ? "k3s-arm64" : "k3s";
  const binary = await readFile(join(lab.mirror, "github.com/k3s-io/k3s/releases/download", lab.releases[0], name));
  await lab.exec(host, "install /dev/stdin /usr/local/bin/k3s", binary);
  await lab.exec(host, "install -D -m 600 /dev/stdin /etc/rancher/k3s/config.yaml", stringify(config));
  const path = `/etc/systemd/system/${unit}.service`;
  await lab.exec(host, `cat >${path}.env`, `K3S_TOKEN='${clusterPassword}'\n`);
  const start = ["/usr/local/bin/k3s", ...args.map((word) => `'${word}'`)].join(" \\\n\t");
  const text = `[Service]\nType=notify\nEnvironmentFile=-${path}.env\nKillMode=process\nDelegate=yes\nExecStart=${start}\n`;
  await lab.exec(host, `cat >${path}; systemctl start ${unit}`, text);
}

beforeAll(async () => {
  lab = await startK3sLab({ hosts: 2 });
  options = await k3sInventory(
    lab,
    "k3s-ansible",
    { servers: ["node1"], agents: ["node2"] },
    { extra_server_args: "--cluster-init" },
  );
  await install("node1", "k3s", ["server", "--cluster-init", "--data-dir", "/data/k3s"], serverConfig);
  await install("node2", "k3s-agent", ["agent", "--server", `https://${lab.host("node1").address}:6443`], nodeConfig);
});
afterAll(() => lab?.down());

test("k3s from its installer is read and saved unchanged, and the backup restored onto blank hosts", async () => {
  const report = await healthy(options);
  expect(report.foreign.map(({ service }) => service)).toEqual([
    `k3s ${lab.releases[0].slice(1)}, the server node1, as k3s.service, with its data in /data/k3s`,
    `k3s ${lab.releases[0].slice(1)}, the agent node2, as k3s-agent.service, with its data in /var/lib/rancher/k3s`,
  ]);
  expect(report.etcd[0].members).toHaveLength(1);
  const identity = await firstNamespace();

  const expectUntouched = await watchHosts(lab, hosts);
  expect((await certsList(options)).certificates.map(({ name }) => name)).toContain("k3s/client-admin");
  const { warnings } = await reportOf(changed(options, { k3s_version: lab.releases[1] }));
  expect(warnings).toMatchObject(hosts.map((host) => ({ code: "inventory-differs", host })));
  const { location } = await explained(backupCreate({ ...options, to: join(lab.scratch, "backups") }));
  await expectUntouched();

  await Promise.all(hosts.map(lab.wipe));
  await explained(restore({ ...options, from: location }));
  await converged(options);
  expect(await firstNamespace()).toEqual(identity);
});

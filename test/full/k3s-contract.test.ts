// What kubekeel relies on in k3s, with units written by hand. The stand-in and the real binary must both pass.
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { stringify } from "yaml";
import { patience } from "../support/cluster.ts";
import { dataDir, type K3sLab, nodeConfig, serverConfig, startK3sLab } from "../support/k3s/lab.ts";
import {
  clusterIdentity,
  etcdMembers,
  journal,
  kubectl,
  mishaps,
  nodes,
  printJournals,
  readyNodes,
} from "../support/k3s/probes.ts";

let lab: K3sLab;
let token: string;
const password = "first-password";
const server = "https://10.77.0.11:6443";

beforeAll(async () => {
  lab = await startK3sLab({ hosts: 4 });
  const folder = join(lab.mirror, "github.com/k3s-io/k3s/releases/download", lab.releases[0]);
  const binary = await readFile(join(folder, process.arch === "arm64" ? "k3s-arm64" : "k3s"));
  await Promise.all(
    lab.hosts.map((host) => lab.exec(host, "cat >/usr/local/bin/k3s; chmod +x /usr/local/bin/k3s", binary)),
  );
});
beforeEach(({ onTestFailed }) => onTestFailed(() => printJournals(lab)));
afterAll(() => lab?.down());

function configure(host, config) {
  return lab.exec(host, "mkdir -p /etc/rancher/k3s; cat >/etc/rancher/k3s/config.yaml", stringify(config));
}

/** Does not wait for it. */
async function start(host, role, config) {
  await configure(host, { ...(role === "server" ? serverConfig : nodeConfig), ...config });
  const unit = `[Service]\nType=notify\nKillMode=process\nDelegate=yes\nTimeoutStartSec=0\nRestart=always\nRestartSec=2
ExecStart=/usr/local/bin/k3s ${role}\n`;
  await lab.exec(
    host,
    "cat >/etc/systemd/system/k3s.service; systemctl daemon-reload; systemctl restart --no-block k3s",
    unit,
  );
}

const state = (host) => lab.exec(host, "systemctl is-active k3s || true");

async function started(host, role, config) {
  await lab.tryExec(host, "systemctl stop k3s");
  await start(host, role, config);
  await expect.poll(() => state(host), patience).toBe("active");
}

/** What a server says as it gives up. */
async function lastWords(host, config) {
  await configure(host, { ...serverConfig, ...config });
  const { status, stderr } = await lab.tryExec(host, "timeout 120 k3s server");
  expect(status, stderr).toBe(1);
  return stderr;
}

const forget = (host) => lab.exec(host, `systemctl stop k3s || true; rm -rf ${dataDir}/server`);

test("a lone server uses SQLite, is ready for systemd when its API is, and writes its token", async () => {
  await started("node1", "server", { token: password });
  expect(await kubectl(lab, "node1", "get --raw /readyz")).toBe("ok");
  expect(await lab.exec("node1", `ls ${dataDir}/server/db/state.db`)).toMatch(/state.db$/);

  const ca = (await lab.run(["curl", "-fsSk", `${server}/cacerts`])).stdout;
  token = `K10${createHash("sha256").update(ca).digest("hex")}::server:${password}`;
  expect(await lab.exec("node1", `cat ${dataDir}/server/token ${dataDir}/server/node-token`)).toBe(
    `${token}\n${token}`,
  );
  expect(await lab.exec("node1", `stat -c %a ${dataDir}/server/token /etc/rancher/k3s/k3s.yaml`)).toBe("600\n600");
  await expect.poll(() => readyNodes(lab, "node1"), patience).toEqual(["node1"]);
});

test("the HTTPS port asks for the user that each path wants", async () => {
  const ask = async (path, ...flags) =>
    (await lab.run(["curl", "-sk", "-o", "/dev/null", "-w", "%{http_code}", ...flags, server + path])).stdout;
  expect(await ask("/ping")).toBe("200");
  expect(await ask("/readyz")).toBe("401");
  expect(await ask("/v1-k3s/readyz", "-u", `node:${password}`)).toBe("200");
  expect(await ask("/v1-k3s/readyz", "-u", "node:wrong")).toBe("401");
  expect(await ask("/v1-k3s/readyz", "-u", `server:${password}`)).toBe("403");
  expect(await ask("/v1-k3s/server-bootstrap", "-u", `server:${password}`)).toBe("400");
});

test("cluster-init moves SQLite's content to embedded etcd", async () => {
  const before = await clusterIdentity(lab, "node1");
  await started("node1", "server", { token: password, "cluster-init": true });
  expect(await clusterIdentity(lab, "node1")).toEqual(before);
  expect(await lab.exec("node1", `ls ${dataDir}/server/db/state.db.migrated`)).toMatch(/migrated$/);
  expect(await etcdMembers(lab, "node1")).toEqual(["node1"]);
});

test("a server with a wrong token or other settings does not join", async () => {
  expect(await lastWords("node2", { server, token: "wrong" })).toMatch(/401|not authorized/);
  expect(await lastWords("node2", { server, token: `K10${"0".repeat(64)}::server:${password}` })).toContain(
    "token CA hash does not match the Cluster CA certificate hash",
  );
  const words = await lastWords("node2", { server, token, "cluster-domain": "other.local" });
  expect(words).toContain("critical configuration mismatched: cluster-domain");
  expect(words).toContain("critical configuration value mismatch");
  expect(await etcdMembers(lab, "node1")).toEqual(["node1"]);
  await forget("node2");
});

test("of two servers that join together, etcd refuses one", async () => {
  const joiners = ["node2", "node3"];
  await Promise.all(joiners.map((host) => start(host, "server", { server, token })));
  await expect.poll(() => Promise.all(joiners.map(state)), patience).toEqual(["active", "active"]);
  expect((await mishaps(lab, joiners)).join("\n")).toMatch(/too many learner members|unhealthy cluster/);
  expect(await etcdMembers(lab, "node1")).toEqual(["node1", ...joiners]);

  await expect.poll(async () => (await nodes(lab, "node1")).node3?.conditions.EtcdIsVoter, patience).toBe("True");
  expect((await nodes(lab, "node1")).node3).toMatchObject({
    labels: { "node-role.kubernetes.io/etcd": "true" },
    annotations: {
      "etcd.k3s.cattle.io/node-name": await lab.exec("node3", `cat ${dataDir}/server/db/etcd/name`),
      "etcd.k3s.cattle.io/node-address": "10.77.0.13",
    },
  });
});

test("an agent needs the token, and the password that its name was first seen with", async () => {
  await start("node4", "agent", { server, token: "wrong" });
  await expect.poll(() => journal(lab, "node4"), patience).toMatch(/401|not authorized/);
  await started("node4", "agent", { server, token });
  await expect.poll(() => readyNodes(lab, "node1"), patience).toContain("node4");

  await lab.exec("node4", "systemctl stop k3s; rm /etc/rancher/node/password");
  await start("node4", "agent", { server, token });
  await expect.poll(() => journal(lab, "node4"), patience).toContain("Node password rejected, duplicate hostname");
  await lab.exec("node4", "systemctl stop k3s");
  await kubectl(lab, "node1", "delete node node4");
  await started("node4", "agent", { server, token });
});

test("deleting a server's Node removes its member, which leaves a tombstone", async () => {
  await kubectl(lab, "node1", "delete node node3");
  await expect.poll(() => etcdMembers(lab, "node1"), patience).toEqual(["node1", "node2"]);
  await expect.poll(() => lab.exec("node3", `ls ${dataDir}/server/db/etcd*`), patience).toContain("tombstone");
  await forget("node3");
});

test("a wiped server cannot rejoin past its old member, and with cluster-init it founds a second cluster", async () => {
  const original = await clusterIdentity(lab, "node1");
  expect(await lastWords("node3", { server, token, "node-name": "node2" })).toContain("duplicate node name found");

  await forget("node1");
  await started("node1", "server", { token: password, "cluster-init": true, "flannel-backend": "none" });
  expect(await etcdMembers(lab, "node1")).toEqual(["node1"]);
  const rival = await clusterIdentity(lab, "node1");
  expect(rival.ca).not.toBe(original.ca);
  expect(rival.uid).not.toBe(original.uid);
});

test("without flannel a node is there, and not Ready", async () => {
  await expect.poll(async () => (await nodes(lab, "node1")).node1?.conditions.Ready, patience).toBe("False");
});

test("a server does not start with another token than its data has", async () => {
  await lab.exec("node1", "systemctl stop k3s");
  expect(await lastWords("node1", { token: "second-password" })).toContain(
    "bootstrap data already found and encrypted with different token",
  );
});

// One cluster, which grows on the way. Like the other k3s tests, these know nothing of the stand-in.
import { execFileSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import {
  apply,
  backupCreate,
  certsRenew,
  certsRotateCa,
  plan,
  recover,
  restore,
  tokensRotate,
} from "../../src/index.ts";
import { issueCertificate } from "../../src/pki/issue.ts";
import { changed, converged, type Options, onEach, refusal, watchCommand } from "../support/cluster.ts";
import { clusterPassword, k3sInventory } from "../support/k3s/inventories.ts";
import { dataDir, type K3sLab, startK3sLab } from "../support/k3s/lab.ts";
import { clusterIdentity, etcdMembers, kubectl, readyNodes, trailOnFailure } from "../support/k3s/probes.ts";

const [servers, agents] = [["node1", "node2", "node3"], ["node4"]];
const tls = `${dataDir}/server/tls`;
const settings = { extra_server_args: "--cluster-init --secrets-encryption" };
const newPassword = "another-password-for-the-tests";
let lab: K3sLab;
let options: Options;

beforeAll(async () => {
  lab = await startK3sLab({ hosts: 4 });
  options = await k3sInventory(lab, "k3s-ansible", { servers: ["node1"], agents }, settings);
  await run(apply);
  await kubectl(lab, "node1", "create secret generic kept --from-literal=value=safe");
});
const onEvent = trailOnFailure(() => lab);
afterAll(() => lab?.down());

function run(command, more = {}) {
  return command({ ...options, onEvent, ...more }).catch((error) => {
    throw new Error(JSON.stringify(error.problems, null, 2), { cause: error });
  });
}

const read = async (path, host = "node1") => `${await lab.exec(host, `cat ${path}`)}\n`;
const secretOn = (host) => kubectl(lab, host, "get secret kept -o jsonpath={.data.value}").then(atob);

function statusOn(hosts, path, flags) {
  return onEach(lab, hosts, `curl -sk -o /dev/null -w '%{http_code}' ${flags} https://127.0.0.1:6443${path} || true`);
}

async function expectWhole() {
  await converged(options);
  expect(await etcdMembers(lab, "node1")).toEqual(servers);
  expect(await readyNodes(lab, "node1")).toEqual([...servers, ...agents]);
  expect(await Promise.all(servers.map(secretOn))).toEqual(servers.map(() => "safe"));
}

test("certificates are renewed on demand, and expired ones by apply", async () => {
  const leaves = () =>
    Promise.all([read(`${tls}/client-admin.crt`), read(`${dataDir}/agent/client-kubelet.crt`, "node4")]);
  const before = await leaves();
  await run(certsRenew);
  for (const leaf of await leaves()) expect(before).not.toContain(leaf);

  for (const [leaf, authority] of [
    ["client-admin", "client-ca"],
    ["etcd/client", "etcd/server-ca"],
  ]) {
    const signer = { certificate: await read(`${tls}/${authority}.crt`), key: await read(`${tls}/${authority}.key`) };
    const profile = { commonName: "expired", usages: ["client"] as const, days: -0.01 };
    await lab.exec(
      "node1",
      `cat >${tls}/${leaf}.crt`,
      await issueCertificate(await read(`${tls}/${leaf}.key`), profile, signer),
    );
  }
  expect((await plan(options)).steps).toContainEqual(expect.objectContaining({ id: "start-k3s:node1", outage: true }));
  await run(apply);
  await converged(options);
});

test("the keys are replaced, and what the old ones made stays good", async () => {
  await kubectl(lab, "node1", "create serviceaccount robot");
  const tokenOfRobot = () => kubectl(lab, "node1", "create token robot");
  const encryption = async () => JSON.parse(await read(`${dataDir}/server/cred/encryption-config.json`)).resources;
  const [token, keys] = [await tokenOfRobot(), await encryption()];
  await run(tokensRotate, { names: ["service-account-key", "encryption-key"] });

  const fresh = await tokenOfRobot();
  expect(fresh.split(".")[0]).not.toBe(token.split(".")[0]);
  for (const one of [token, fresh])
    expect(await statusOn(["node1"], "/api", `--oauth2-bearer ${one}`)).toEqual(["200"]);
  expect(JSON.stringify(await encryption())).not.toContain(keys[0].providers[0].aescbc.keys[0].secret);
  expect(await secretOn("node1")).toBe("safe");
});

test("new CAs leave the old kubeconfig working, and servers can join under them", async () => {
  await lab.exec("node1", `cp /etc/rancher/k3s/k3s.yaml ${tls}/client-admin.{crt,key} /root/`);
  const old = new X509Certificate(await read(`${tls}/server-ca.crt`));
  const pinning = changed(options, { token: (await read(`${dataDir}/server/token`)).trim() });
  expect(await refusal(certsRotateCa(pinning))).toMatchObject([{ code: "secret-conflict" }]);

  await run(certsRotateCa);
  expect(new X509Certificate(await read(`${tls}/server-ca.crt`)).publicKey.equals(old.publicKey)).toBe(false);
  expect(await kubectl(lab, "node1", "--kubeconfig /root/k3s.yaml get --raw /readyz")).toBe("ok");
  expect(await read("/etc/rancher/k3s/cluster-token", "node4")).toBe(await read(`${dataDir}/server/token`));

  options = await k3sInventory(lab, "k3s-ansible", { servers, agents }, settings);
  await run(apply);
});

test("a second rotation, killed while the servers differ, is finished and drops the old CAs", async () => {
  const asOldAdmin = () => statusOn(["node1"], "/api", "--cert /root/client-admin.crt --key /root/client-admin.key");
  expect(await asOldAdmin()).toEqual(["200"]);
  const { status, stderr } = await watchCommand(
    options,
    (event, child) => event.type === "step-done" && event.id.startsWith("restart-k3s") && child.kill("SIGKILL"),
    ["certs", "rotate-ca", "--drop-old"],
  );
  expect(status, stderr).toBe(null);
  expect(await refusal(tokensRotate(options))).toMatchObject([{ code: "apply-pending" }]);
  expect(await refusal(backupCreate({ ...options, to: lab.scratch }))).toMatchObject([{ code: "unfinished-command" }]);

  await run(certsRotateCa);
  await expectWhole();
  expect(await asOldAdmin()).toEqual(["401"]);
  const published =
    "-n kube-system get configmap extension-apiserver-authentication -o jsonpath={.data.client-ca-file}";
  expect((await kubectl(lab, "node1", published)).match(/BEGIN/g)).toHaveLength(1);
  expect(await onEach(lab, servers, `cat ${tls}/{,etcd/}*-ca.crt | grep -c BEGIN`)).toEqual(["5", "5", "5"]);
});

test("the token becomes the inventory's, and the agents get one of their own", async () => {
  expect(await refusal(tokensRotate({ ...options, names: ["token"] }))).toMatchObject([{ code: "secret-conflict" }]);
  const { location } = await run(backupCreate, { to: join(lab.scratch, "earlier") });
  execFileSync("tar", ["-xf", location, "-C", lab.scratch, "etcd.db"]);
  options = changed(options, { token: newPassword });
  expect((await refusal(plan(options)))[0].fix).toContain("kubekeel tokens rotate token");

  await run(tokensRotate, { names: ["token", "agent-token"] });
  await expectWhole();
  const ofAgents = (await read("/etc/rancher/k3s/cluster-token", "node4")).trim().split("::")[1];
  expect(ofAgents).not.toContain(newPassword);
  for (const [path, login, answer] of [
    ["readyz", ofAgents, "200"],
    ["readyz", `node:${clusterPassword}`, "401"],
    ["server-bootstrap", `server:${newPassword}`, "200"],
    ["server-bootstrap", `server:${clusterPassword}`, "401"],
  ]) {
    expect(await statusOn(servers, `/v1-k3s/${path}`, `-u ${login}`)).toEqual(servers.map(() => answer));
  }
});

test("a bare snapshot from before that is refused while the cluster serves", async () => {
  const withTools = changed(options, { token: newPassword, etcd_version: lab.settings.etcd_version });
  const problems = await refusal(restore({ ...withTools, from: join(lab.scratch, "etcd.db") }));
  expect(problems).toMatchObject([{ code: "secret-conflict", fix: expect.stringContaining("token.~N~") }]);
  await expectWhole();
});

test("with all servers wiped, a backup brings the cluster back", async () => {
  const identity = await clusterIdentity(lab, "node1");
  const { location } = await run(backupCreate, { to: join(lab.scratch, "backups") });
  await Promise.all(servers.map(lab.wipe));
  await run(restore, { from: location });
  await expectWhole();
  expect(await clusterIdentity(lab, "node1")).toEqual(identity);
});

test("with two of three servers wiped, the third is recovered", async () => {
  const identity = await clusterIdentity(lab, "node1");
  await Promise.all(["node1", "node2"].map(lab.wipe));
  expect((await refusal(plan(options)))[0].fix).toContain("kubekeel recover");
  await run(recover);
  await expectWhole();
  expect(await clusterIdentity(lab, "node1")).toEqual(identity);
});

test("with the tokens of its day, the bare snapshot is restored", async () => {
  const extra_server_args = `${settings.extra_server_args} --agent-token ${clusterPassword}`;
  options = changed(options, { token: clusterPassword, extra_server_args, etcd_version: lab.settings.etcd_version });
  await run(restore, { from: join(lab.scratch, "etcd.db") });
  await expectWhole();
});

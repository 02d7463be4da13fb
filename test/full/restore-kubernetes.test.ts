import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { generateIdentity, identityToRecipient } from "age-encryption";
import { afterAll, beforeAll, expect, test } from "vitest";
import { kubeconfig, recover } from "../../src/index.ts";
import { applied, builtCommand, converged, etcdctl, inventoryOf, type Options, onEach } from "../support/cluster.ts";
import { kubectlOn, startWorkload } from "../support/kubernetes.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { nodes } from "../support/membership.ts";
import { stagesOf } from "../support/revival.ts";
import { startS3, type TestS3 } from "../support/s3.ts";

// One cluster goes through all of these, in order.

let lab: TestLab;
let s3: TestS3;
let options: Options;
let identity: string;

function inventoryOn(etcd: readonly string[]) {
  const variables = {
    etcd_heartbeat_interval: 250,
    etcd_election_timeout: 5000,
    kube_encrypt_secret_data: true,
    kube_token_auth: true,
    kubekeel_backup_to: `${s3.url}/production`,
    ansible_timeout: 3,
    ...s3.variables,
  };
  return inventoryOf(lab, { etcd, kube_control_plane: etcd.slice(0, 2), kube_node: etcd.slice(2) }, variables);
}

/** On the lab's network, where S3 is. */
async function run(...args: string[]) {
  const cache = `XDG_CACHE_HOME=${options.cacheDir}`;
  const { status, stdout, stderr } = await lab.run([
    "env",
    cache,
    process.execPath,
    builtCommand,
    ...args,
    "-i",
    options.inventory,
  ]);
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

const restoreNewest = () => run("restore", "--identity", identity, "--mirror", lab.mirror, "--prune", "--yes");

beforeAll(async () => {
  lab = await startLab({ hosts: 6, kubernetes: true });
  s3 = await startS3(lab);
  options = await inventoryOn(nodes(1, 2, 3));
  await applied(options);
  identity = join(lab.scratch, "identity");
});
afterAll(async () => {
  await s3?.stop();
  await lab?.down();
});

async function backUp() {
  const key = await generateIdentity();
  await writeFile(identity, key);
  await run("backup", "create", "--recipient", await identityToRecipient(key));
}

test("all hosts are wiped, and the cluster comes back from S3 on new ones, whole and with its old credentials", async () => {
  const before = kubectlOn(lab, "node1");
  await before("create namespace shop");
  await before("-n shop create secret generic till --from-literal=word=swordfish");
  await before("-n shop create serviceaccount clerk");
  // All but what belongs to the old hosts, or expires by itself.
  const passing =
    /^\/registry\/(events|leases|masterleases|minions|csinodes|pods|certificatesigningrequests|secrets\/kube-system\/bootstrap-token-)/;
  const keysOn = async (host: string) =>
    (await etcdctl(lab, host, "get --prefix --keys-only /registry/"))
      .split("\n")
      .filter((key) => key && !passing.test(key));
  const uids =
    "get namespaces,secrets,serviceaccounts,services,deployments,daemonsets,clusterroles -A -o jsonpath={..uid}";
  const saved = { keys: await keysOn("node1"), uids: (await before(uids)).split(" ") };
  const admin = await kubeconfig(options);
  const tokens = {
    "system:serviceaccount:shop:clerk": await before("-n shop create token clerk"),
    "system:kubelet-node3": await lab.exec("node1", "cat /etc/kubernetes/tokens/system:kubelet-node3.token"),
  };
  await backUp();
  await Promise.all(nodes(1, 2, 3).map((host) => lab.wipe(host)));

  options = await inventoryOn(nodes(4, 5, 6));
  await restoreNewest();
  expect((await converged(options)).nodes.map(({ name }) => name)).toEqual(nodes(4, 5, 6));

  await lab.exec("node4", "cat >/root/old.conf", admin);
  const asBefore = (args: string) =>
    lab.exec("node4", `kubectl --kubeconfig /root/old.conf --server https://${lab.host("node5").address}:6443 ${args}`);
  expect(await keysOn("node4")).toEqual(expect.arrayContaining(saved.keys));
  expect((await asBefore(uids)).split(" ")).toEqual(expect.arrayContaining(saved.uids));
  expect(await asBefore("-n shop get secret till -o jsonpath={.data.word}")).toBe(btoa("swordfish"));
  for (const [user, token] of Object.entries(tokens)) {
    const login =
      "--kubeconfig /dev/null --server https://127.0.0.1:6443 --certificate-authority /etc/kubernetes/pki/ca.crt";
    expect(await lab.exec("node4", `kubectl ${login} --token ${token} auth whoami`)).toContain(user);
  }
});

test("on the same hosts a deletion is undone, and pods run on", async () => {
  const kubectl = kubectlOn(lab, "node4");
  const expectAnswer = await startWorkload(lab, "node4", "node5", "node6");
  await expectAnswer();
  const server = () => lab.exec("node5", "pgrep -xo httpd");
  const running = await server();
  await backUp();
  await kubectl("-n shop delete secret till");
  await restoreNewest();
  await converged(options);
  expect(await kubectl("-n shop get secret till -o jsonpath={.data.word}")).toBe(btoa("swordfish"));
  expect(await server()).toBe(running);
  await expectAnswer();
});

test("with two members lost, one of them with its whole host, recover brings the API back", async () => {
  await lab.crash(["node4"]);
  await onEach(lab, ["node6"], "systemctl disable etcd; systemctl stop etcd; rm -r /var/lib/etcd/member");
  await stagesOf(recover, options);
  const kubectl = kubectlOn(lab, "node5");
  await kubectl("-n shop create configmap since");
  expect(await etcdctl(lab, "node5", "member list")).toMatch(/^[^\n]*node[56][^\n]*false\n[^\n]*node[56][^\n]*false$/);

  await lab.boot(["node4"]);
  await applied(options);
  await converged(options);
  expect(await kubectlOn(lab, "node4")("-n shop get configmap since -o name")).toBe("configmap/since");
});

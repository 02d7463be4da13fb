import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { backupCreate, certsRenew, certsRotateCa, restore } from "../../src/index.ts";
import { explained } from "../support/backups.ts";
import { applied, converged, healthy, type Options, onEach } from "../support/cluster.ts";
import { kubectlOn } from "../support/kubernetes.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { adoptQuietly, inventoryForNodes, variableOn } from "../support/layouts/adopting.ts";
import { podNetwork, release } from "../support/layouts/kubeadm.ts";
import { kubeadmStacked } from "../support/layouts/stacked.ts";
import { showClusterOnFailure } from "../support/nodes.ts";
import { startWriter, type Writer } from "../support/writer.ts";

// The tests follow each other on one cluster.

const pki = "/etc/kubernetes/pki/etcd";
const shell = `set -a; PATH=/usr/local/lib/kubekeel:$PATH ETCDCTL_ENDPOINTS=https://127.0.0.1:2379 ETCDCTL_CACERT=${pki}/ca.crt
ETCDCTL_CERT=${pki}/healthcheck-client.crt ETCDCTL_KEY=${pki}/healthcheck-client.key`;

let lab: TestLab;
let options: Options;
let writer: Writer | undefined;

const inventory = (hosts, variables = {}) =>
  inventoryForNodes(lab, { etcd: hosts, kube_control_plane: hosts, kube_node: hosts }, variables);

const secretOn = async (host: string) => atob(await kubectlOn(lab, host)("get secret kept -o jsonpath={.data.word}"));

beforeAll(async () => {
  lab = await startLab({ hosts: 2, kubernetes: [release] });
  await kubeadmStacked(lab, "node1", "node2");
  await kubectlOn(lab, "node1")("create secret generic kept --from-literal=word=precious");
  options = await inventory(["node1", "node2"]);
  await healthy(options);
});
beforeEach(() => showClusterOnFailure(lab, "node1"));
afterAll(async () => {
  await writer?.stop();
  await lab?.down();
});

test("kubeadm's stacked members are adopted, renewed and upgraded, and stay static pods", async () => {
  const hosts = ["node1", "node2"];
  await adoptQuietly(lab, hosts, options);
  writer = await startWriter(lab, [...hosts], { pauseMs: 200, shell });
  await explained(certsRenew({ ...options, names: ["etcd-member", "etcd-admin", "etcd-node"] }));
  options = await inventory(hosts, { etcd_version: "3.5.16" });
  await applied(options);
  expect((await converged(options)).etcd[0].members).toMatchObject(hosts.map(() => ({ version: "3.5.16" })));
  expect(await variableOn(lab, hosts, "ETCD_MAX_TXN_OPS")).toEqual(["321", "321"]);
  await onEach(lab, hosts, "grep -q kubepods /proc/$(pgrep -x etcd)/cgroup");
});

test("a control-plane host is replaced, with its member", async () => {
  await podNetwork(lab, (await lab.addHost()).name);
  options = await inventory(["node1", "node3"]);
  await applied({ ...options, prune: true });
  const { etcd, nodes } = await converged(options);
  for (const found of [etcd[0].members, nodes]) expect(found.map(({ name }) => name)).toEqual(["node1", "node3"]);
  expect(await variableOn(lab, ["node3"], "ETCD_MAX_TXN_OPS")).toEqual(["321"]);
  expect(await secretOn("node3")).toBe("precious");
  expect(await lab.exec("node2", `pgrep -x etcd || true; ls ${pki}/ca.key 2>/dev/null || ls /var/lib/etcd`)).toMatch(
    /^member\.removed-\S+$/,
  );
  await writer.finish(["node1", "node3"]);
});

test("a backup is restored in place, and etcd's CA is rotated", async () => {
  const { location } = await explained(backupCreate({ ...options, to: join(lab.scratch, "backups") }));
  await kubectlOn(lab, "node1")("delete secret kept");
  await explained(restore({ ...options, from: location }));
  const before = await lab.exec("node1", `cat ${pki}/ca.crt`);
  await explained(certsRotateCa({ ...options, names: ["etcd-ca"] }));
  await converged(options);
  expect(await lab.exec("node1", `cat ${pki}/ca.crt`)).not.toContain(before);
  expect(await secretOn("node3")).toBe("precious");
});

import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { apply, backupCreate, certsList, restore } from "../../src/index.ts";
import { explained } from "../support/backups.ts";
import { changed, converged, healthy, inventoryOf, type Options, refusal } from "../support/cluster.ts";
import { kubectlOn } from "../support/kubernetes.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { kubeadmCluster, release, subnets } from "../support/layouts/kubeadm.ts";
import { reportOf, watchHosts } from "../support/layouts/watching.ts";

const hosts = ["node1", "node2"];
let lab: TestLab;
let options: Options;
let backup: string;

beforeAll(async () => {
  lab = await startLab({ hosts: 2, kubernetes: [release] });
  options = await inventoryOf(lab, { etcd: ["node1"], kube_control_plane: ["node1"], kube_node: ["node2"] });
  await kubeadmCluster(lab, "node1", "node2");
  await kubectlOn(lab, "node1")("create secret generic kept --from-literal=word=precious");
});
afterAll(() => lab?.down());

test("kubeadm's own cluster, with stacked etcd, is read and saved, and nothing changes it", async () => {
  const report = await healthy(options);
  const expectUntouched = await watchHosts(lab, hosts);
  expect(report.nodes).toEqual(hosts.map((name) => ({ name, ready: true, version: `v${release}` })));
  expect(report.etcd).toMatchObject([{ members: [{ name: "node1", leader: true }] }]);

  const { certificates } = await certsList(options);
  const namesOn = (host) =>
    certificates
      .flatMap((one) => (one.host === host ? one.name : []))
      .sort()
      .join(" ");
  expect(hosts.map(namesOn)).toEqual([
    "admin apiserver apiserver-kubelet-client ca controller-manager etcd-admin etcd-ca etcd-member etcd-node etcd-peer front-proxy-ca front-proxy-client kubelet scheduler super-admin",
    "kubelet",
  ]);

  const { found, warnings } = await reportOf(changed(options, { kube_service_addresses: "10.233.0.0/18" }));
  expect(found).toContainEqual(expect.stringMatching(/^node1: etcd, the member node1, in a pod, /));
  expect(warnings.filter(({ code }) => code === "inventory-differs")).toMatchObject([
    { host: "node1", cause: expect.stringContaining(subnets.serviceSubnet) },
  ]);
  expect(await refusal(apply(options))).toMatchObject([{ code: "foreign-cluster" }]);

  const { location, manifest } = await explained(backupCreate({ ...options, to: join(lab.scratch, "backups") }));
  expect(manifest.versions).toEqual({ etcd: "3.5.16", kubernetes: release });
  backup = location;
  await expectUntouched();
});

test("its backup is restored onto blank hosts, with its Secrets and its admin's credentials", async () => {
  const admin = await lab.exec("node1", "cat /etc/kubernetes/admin.conf");
  await Promise.all(hosts.map(lab.wipe));
  const refusals = await refusal(restore({ ...options, from: backup }));
  expect(refusals.map(({ fix }) => fix)).toContain(`have the inventory say ${subnets.podSubnet}`);

  options = changed(options, {
    kube_service_addresses: subnets.serviceSubnet,
    kube_pods_subnet: subnets.podSubnet,
    kube_encrypt_secret_data: true,
  });
  await explained(restore({ ...options, from: backup }));
  await converged(options);
  const read = "cat >old.conf; kubectl --kubeconfig old.conf get secret kept -o jsonpath={.data.word}";
  expect(atob(await lab.exec("node1", read, admin))).toBe("precious");
});

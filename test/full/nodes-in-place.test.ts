import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { reset } from "../../src/index.ts";
import { applied, converged, inventoryOf, patience } from "../support/cluster.ts";
import { kubectlOn, localApiStatus } from "../support/kubernetes.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { deployTenant, routedTo, servingPods, showClusterOnFailure } from "../support/nodes.ts";

// One node is wiped, promoted, readdressed and demoted. From its promotion on, its pod must never notice.

let lab: TestLab;
let kubectl: ReturnType<typeof kubectlOn>;
let address: string;
let tenant: unknown;

async function inventoryWith(controlPlane) {
  const groups = { etcd: ["node1"], kube_control_plane: controlPlane, kube_node: ["node2"] };
  const options = await inventoryOf(lab, groups, { ip: "{{ second_address | default(ansible_host) }}" });
  await writeFile(join(options.inventory, "moved.ini"), `[kube_node]\nnode2 second_address=${address}\n`);
  return options;
}

const tenants = () => servingPods(lab, "node1", "app=tenant");

beforeAll(async () => {
  lab = await startLab({ hosts: 2, kubernetes: true });
  kubectl = kubectlOn(lab, "node1");
  address = lab.host("node2").address;
  await applied(await inventoryWith(["node1"]));
});

beforeEach(() => showClusterOnFailure(lab, "node1"));

afterAll(() => lab?.down());

test("a wiped worker rejoins with its subnet, and with what others put on its Node", async () => {
  await kubectl("label node node2 example.test/owner=someone");
  const node = () => kubectl("get node node2 -o 'jsonpath={.spec.podCIDR} {.metadata.labels}'");
  const [before, proxies] = [await node(), await servingPods(lab, "node1", "k8s-app=kube-proxy")];
  await lab.wipe("node2");
  const options = await inventoryWith(["node1"]);
  const { steps } = await applied(options);

  expect(await lab.exec("node2", "pgrep -c kube-proxy")).toBe("1");
  expect(new Set(steps.map(({ host }) => host))).toEqual(new Set(["node2"]));
  expect(await node()).toBe(before);
  expect(await servingPods(lab, "node1", "k8s-app=kube-proxy")).not.toContainEqual(
    proxies.find((pod) => pod.node === "node2"),
  );
  await converged(options);
});

test("a worker joins the control plane", async () => {
  await deployTenant(lab, "node1", ["node2"], "node2");
  await expect.poll(tenants, patience).toHaveLength(1);
  tenant = await tenants();
  const options = await inventoryWith(["node1", "node2"]);
  await applied(options);
  expect(await kubectlOn(lab, "node2")("get nodes -l node-role.kubernetes.io/control-plane -o name")).toBe(
    "node/node1\nnode/node2",
  );
  expect(await tenants()).toEqual(tenant);
  await converged(options);
});

test("a control-plane host moves to another of its addresses", async () => {
  address = address.replace(/\d+$/, "222");
  await lab.exec("node2", `ip address add ${address}/24 dev eth0`);
  const options = await inventoryWith(["node1", "node2"]);
  await applied(options);

  expect(await kubectl("get node node2 -o jsonpath={.status.addresses[0].address}")).toBe(address);
  expect(await routedTo(lab, "node1")).toEqual([address]);
  await expect.poll(() => kubectl("get endpointslice kubernetes -o yaml"), patience).toContain(address);
  const proxies = () => servingPods(lab, "node1", "k8s-app=kube-proxy");
  await expect.poll(proxies, patience).toContainEqual(expect.objectContaining({ node: "node2", address }));
  expect(await tenants()).toEqual(tenant);
  await converged(options);
});

test("it leaves the control plane, and keeps no key", async () => {
  const options = await inventoryWith(["node1"]);
  await applied({ ...options, prune: true });
  const keys =
    "grep -rlE 'PRIVATE KEY|client-key-data' /etc/kubernetes /etc/ssl/etcd /var/lib/kubekeel; pgrep -l kube-apiserver";
  expect((await lab.tryExec("node2", `set +e; ${keys}`)).stdout).toBe("");
  expect(await localApiStatus(lab, "node2")).toBe("200");
  expect(await kubectl("get nodes -l node-role.kubernetes.io/control-plane -o name")).toBe("node/node1");
  expect(await tenants()).toEqual(tenant);
  await converged(options);
});

test("after a reset, apply builds a new cluster on the same hosts", async () => {
  const options = await inventoryWith(["node1"]);
  const authority = () => lab.exec("node1", "cat /etc/kubernetes/pki/ca.crt");
  const former = await authority();
  await reset(options);
  await applied(options);
  expect((await converged(options)).nodes.map(({ name }) => name)).toEqual(["node1", "node2"]);
  expect(await authority()).not.toBe(former);
});

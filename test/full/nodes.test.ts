import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { apply, plan } from "../../src/index.ts";
import { applied, converged, inventoryOf, kubekeel, onEach, patience, refusal } from "../support/cluster.ts";
import { kubectlOn, localApiStatus } from "../support/kubernetes.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { deployTenant, routedTo, servingPods, showClusterOnFailure } from "../support/nodes.ts";
import { startWriter, type Writer } from "../support/writer.ts";

// One stacked cluster loses a worker, then another, then its first host. A client writes to etcd throughout.

let lab: TestLab;
let writer: Writer;
let kubectl: ReturnType<typeof kubectlOn>;
let authority: string;
let controlPlane = ["node1", "node2", "node3"];
let variables = { etcd_heartbeat_interval: 250, etcd_election_timeout: 3000, ansible_timeout: 4 };

const inventoryWith = (workers) =>
  inventoryOf(lab, { etcd: controlPlane, kube_control_plane: controlPlane, kube_node: workers }, variables);
const addressesOf = (hosts) => hosts.map((host) => lab.host(host).address).sort();
const nodesOf = async (label) => (await servingPods(lab, "node2", label)).map(({ node }) => node).sort();

beforeAll(async () => {
  lab = await startLab({ hosts: 7, kubernetes: true });
  kubectl = kubectlOn(lab, "node2");
  await applied(await inventoryWith(["node4", "node5"]));
  authority = await lab.exec("node1", "cat /etc/kubernetes/pki/ca.crt");
  writer = await startWriter(lab, [...controlPlane, "node7"]);
});

beforeEach(() => showClusterOnFailure(lab, "node2"));

afterAll(async () => {
  await writer?.stop();
  await lab?.down();
});

test("a dead worker changes nothing by itself, and keeps no other change from being made", async () => {
  await deployTenant(lab, "node2", ["node4", "node5"], "node4");
  await lab.crash(["node5"]);
  const planned = await kubekeel(["plan", "--json"], await inventoryWith(["node4", "node5"]));
  expect([planned.status, JSON.parse(planned.stdout)]).toMatchObject([1, { steps: [], unreachable: ["node5"] }]);

  // The dead node's pod uses up all that kube-proxy's DaemonSet may have unavailable.
  const before = await servingPods(lab, "node2", "k8s-app=kube-proxy");
  variables = { ...variables, kube_proxy_sync_period: "29s" };
  const problems = await refusal(apply(await inventoryWith(["node4", "node5", "node6"])));
  expect(problems).toMatchObject([{ code: "host-unreachable", host: "node5" }]);

  const after = await servingPods(lab, "node2", "k8s-app=kube-proxy");
  expect(after.map(({ node }) => node).sort()).toEqual([...controlPlane, "node4", "node6"]);
  expect(after.filter(({ uid }) => before.some((old) => old.uid === uid))).toEqual([]);
  expect(await routedTo(lab, "node6")).toEqual(addressesOf([...controlPlane, "node4", "node5"]));
});

test("--prune drains and cleans a live worker, and deletes a dead one's Node", async () => {
  await deployTenant(lab, "node2", ["node6"], "node4");
  await expect.poll(() => nodesOf("app=tenant"), patience).toEqual(["node4"]);
  const options = await inventoryWith(["node6"]);
  await applied({ ...options, prune: true });

  const leftovers = `ls /srv/stopped; ps -eo comm= | grep -E 'kube|containerd|haproxy|coredns' || true
    find /etc/kubernetes /var/lib/kubekeel /var/lib/kubelet/* 2>/dev/null || true`;
  expect(await lab.exec("node4", leftovers)).toBe("done");
  await expect.poll(() => nodesOf("app=tenant"), patience).toEqual(["node6"]);
  expect(await routedTo(lab, "node6")).toEqual(addressesOf(controlPlane));
  expect((await converged(options)).nodes.map(({ name }) => name)).toEqual([...controlPlane, "node6"]);
});

test("the first host, dead, is refused as it is and replaced by a new one in one apply", async () => {
  await lab.crash(["node1"]);
  const [problem] = await refusal(plan(await inventoryWith(["node6"])));
  expect(problem).toMatchObject({ code: "host-unreachable", host: "node1", fix: expect.stringContaining("--prune") });

  controlPlane = ["node7", "node2", "node3"];
  const options = await inventoryWith(["node6"]);
  await applied({ ...options, prune: true });

  expect((await converged(options)).nodes.map(({ name }) => name)).toEqual(["node2", "node3", "node6", "node7"]);
  expect(await onEach(lab, controlPlane, "cat /etc/kubernetes/pki/ca.crt")).toEqual(controlPlane.map(() => authority));
  const dead = new RegExp(`${lab.host("node1").address}\\b`);
  expect(await kubectl("get configmaps -A -o yaml")).not.toMatch(dead);
  const settings = "find /etc/kubernetes -type f -exec cat {} +; ip route";
  for (const text of await onEach(lab, [...controlPlane, "node6"], settings)) expect(dead.test(text)).toBe(false);
  expect(await lab.exec("node6", "cat /etc/kubernetes/balancer/*")).toContain(`${lab.host("node7").address}:6443`);
  expect(await localApiStatus(lab, "node6")).toBe("200");
  await writer.finish(controlPlane);
});

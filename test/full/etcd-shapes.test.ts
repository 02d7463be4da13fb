import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { reset } from "../../src/index.ts";
import { applied, changed, converged, etcdctl, inventoryOf, runningWith } from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";

const hosts = ["node1", "node2", "node3", "node4", "node5"];
let lab: TestLab;

beforeAll(async () => {
  lab = await startLab({ hosts: hosts.length });
});
afterEach(async () => {
  await reset(await inventoryOf(lab, { etcd: hosts }));
});
afterAll(() => lab?.down());

test.each([
  { shape: "one member", size: 1, outage: true },
  { shape: "five members", size: 5, outage: false },
  { shape: "three members of etcd 3.4", size: 3, outage: false, version: "3.4.23" },
])("a cluster of $shape is built and changed; a restart is an outage: $outage", async ({ size, outage, version }) => {
  const etcd = hosts.slice(0, size);
  const etcd_version = version ?? lab.settings.etcd_version;
  const options = await inventoryOf(lab, { etcd }, { etcd_version });
  await applied(options);
  const [built] = (await converged(options)).etcd;
  expect(built.members).toMatchObject(etcd.map((name) => ({ name, version: etcd_version })));
  await etcdctl(lab, "node1", "put key value");

  const change = changed(options, { etcd_snapshot_count: 5000 });
  const restarts = (await applied(change)).steps.filter(({ impact }) => impact === "restart");
  expect(restarts).toMatchObject(etcd.map(() => ({ outage })));
  expect(await runningWith(lab, "ETCD_SNAPSHOT_COUNT", etcd)).toEqual(etcd.map(() => "5000"));
  expect(await converged(change)).toMatchObject({ etcd: [{ clusterId: built.clusterId }], lastSnapshot: {} });
  expect(await etcdctl(lab, "node1", "get key --print-value-only")).toBe("value");
});

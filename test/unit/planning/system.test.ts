import { expect, test } from "vitest";
import { ModelCluster } from "../../support/model/cluster.ts";

const groups = { etcd: ["a"], kube_control_plane: ["a"], kube_node: ["b"] };

test("swap that is off only for now stays off after a reboot, unless the kubelet may use it", async () => {
  const masksSwap = async (variables) =>
    (await ModelCluster.built({ groups, variables })).world.host("b").files.has("/etc/systemd/system/swap.target");
  expect([await masksSwap({}), await masksSwap({ kubelet_fail_swap_on: false })]).toEqual([true, false]);
});

test("where NetworkManager runs, it is kept off Calico's interfaces", async () => {
  const cluster = await ModelCluster.built({ groups, variables: {} });
  cluster.world.host("b").update("NetworkManager", { phase: "up" });
  expect((await cluster.plan()).steps.map(({ id }) => id)).toEqual(["system:b"]);
  await cluster.apply({});
  expect(cluster.world.host("b").read("/etc/NetworkManager/conf.d/kubekeel.conf")).toContain("interface-name:cali*;");
  expect((await cluster.plan()).steps).toEqual([]);
});

test("no Helm value is stored in the cluster", async () => {
  const variables = { kube_network_plugin: "cilium", cilium_extra_values: { azure: { clientID: "swordfish" } } };
  const stored = JSON.stringify([...(await ModelCluster.built({ groups, variables })).world.objects]);
  expect(stored).toContain("cilium");
  expect(stored).not.toContain("swordfish");
});

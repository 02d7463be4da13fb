import "../../support/model/shortcuts.ts";
import { expect, test } from "vitest";
import { ModelCluster } from "../../support/model/cluster.ts";

const inventory = {
  groups: { etcd: ["a"], kube_control_plane: ["a", "b"], kube_node: ["b", "d"] },
  variables: { kube_network_plugin: "bridge", kube_version: "1.33.4", containerd_version: "1.7.34" },
};
const upgrade = {
  kube_version: "1.34.3",
  containerd_version: "2.0.5",
  coredns_version: "1.12.1",
  kubelet_max_pods: 50,
};

test("an upgrade that is killed at any one point is finished by the same command", async () => {
  for (let point = 1; ; point++) {
    const cluster = await ModelCluster.built(inventory);
    cluster.set(upgrade);
    const passed = [];
    const killed = await cluster.apply({ killsAfter: (action, step) => passed.push(`${step.id} ${action}`) === point });
    if (passed.length < point) return expect(point).toBeGreaterThan(100);

    const { run, failures } = await cluster.apply();
    const cordoned = [...cluster.world.objects.values()].filter(({ spec }) => spec?.unschedulable);
    const faults = [...killed.run.rules.breaches, ...run.rules.breaches, ...failures, ...cordoned];
    expect([...faults, ...(await cluster.leftToDo())], `killed after ${passed[point - 1]}`).toEqual([]);
  }
});

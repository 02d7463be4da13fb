import "../../support/model/simulation/paper-pki.ts";
import { expect, test } from "vitest";
import { mirrorPath } from "../../../src/artifacts/catalogue.ts";
import { bundleContents } from "../../../src/cluster/bundle/contents.ts";
import { surveyForBundle } from "../../../src/cluster/bundle/survey.ts";
import { ModelCluster } from "../../support/model/cluster.ts";

const etcd = ["a", "b", "c"];
const kubernetes = { etcd, kube_control_plane: ["a", "d"], kube_node: ["e", "f"] };
const k3s = { server: etcd, agent: ["e"] };
const bridge = { kube_network_plugin: "bridge" };
const scheduled = { kubekeel_backup_to: "/srv/backups", kubekeel_backup_interval: "6h" };

function mixedCluster(groups, variables) {
  const cluster = new ModelCluster({ groups, variables });
  cluster.world.host("b").quirks = { machine: "aarch64" };
  cluster.world.host("e").quirks = { machine: "aarch64" };
  cluster.world.host("f").quirks = { glibc: "2.28" };
  return cluster;
}

async function bundled(cluster, stated = []) {
  const { spec, platformsOf } = await surveyForBundle(await cluster.fleet(), stated);
  return [...new Set(bundleContents(spec, platformsOf, []).needed.map(mirrorPath))].sort();
}

test.each([
  ["etcd", { etcd, etcd_clients: ["e"] }, {}],
  ["etcd in containerd", { etcd }, { etcd_deployment_type: "containerd" }],
  ["etcd in podman", { etcd }, { etcd_deployment_type: "podman" }],
  ["Kubernetes", kubernetes, bridge],
  [
    "Kubernetes without kube-proxy",
    kubernetes,
    { ...bridge, kube_proxy_remove: true, loadbalancer_apiserver_port: 8443 },
  ],
  ["k3s", k3s, { k3s_airgap: true, ...scheduled }],
  ["k3s on its own etcd", { ...k3s, etcd: ["b", "f", "g"] }, {}],
])("a bundle for %s has just what blank hosts are given", async (_, groups, variables) => {
  const cluster = mixedCluster(groups, variables);
  const actions = (await cluster.plan()).steps.flatMap((step) => step.actions);
  const given = actions.flatMap(({ download, delivery }) => download ?? delivery ?? []).map(mirrorPath);
  expect(await bundled(cluster)).toEqual([...new Set(given)].sort());
});

const architecturesIn = (paths) => paths.map((path) => /a(md|rm)64/.exec(path)[0]);

test("a host that does not answer is taken to be as the inventory says, or like the others", async () => {
  const cluster = new ModelCluster({ groups: { etcd }, variables: {} });
  cluster.world.host("a").quirks = { machine: "aarch64" };
  for (const host of ["b", "c"]) cluster.world.host(host).refusesSsh = true;
  expect(architecturesIn(await bundled(cluster))).toEqual(["arm64"]);
  expect(cluster.warnings).toMatchObject([{ cause: expect.stringContaining("b, c could not be asked") }]);

  for (const host of ["b", "c"]) cluster.setOn(host, { host_architecture: "amd64" });
  expect(architecturesIn(await bundled(cluster))).toEqual(["amd64", "arm64"]);
  expect(cluster.warnings).toEqual([]);
  expect(architecturesIn(await bundled(cluster, ["amd64"]))).toEqual(["amd64"]);
});

test("a version that the cluster has kept is the one that is bundled", async () => {
  const cluster = await ModelCluster.built({ groups: { etcd }, variables: { etcd_version: "3.5.21" } });
  cluster.unset("etcd_version");
  expect(await bundled(cluster)).toEqual([expect.stringContaining("v3.5.21")]);
});

import "../../support/model/seams.ts";
import { parse as parseToml } from "smol-toml";
import { expect, test } from "vitest";
import { containerdFiles } from "../../../src/kubernetes/containerd.ts";
import { clusterConfiguration, initConfiguration } from "../../../src/kubernetes/kubeadm-config.ts";
import { ModelCluster } from "../../support/model/cluster.ts";

async function reviewOf(variables) {
  const groups = { etcd: ["a", "b", "c"], kube_control_plane: ["a", "b"], kube_node: ["d"] };
  const { review } = (await new ModelCluster({ groups, variables }).observe()).kubernetes;
  return { review, node: review.nodes[1] };
}

async function containerdFile(version, name, variables = {}) {
  const { node } = await reviewOf({ containerd_extra_runtime_args: { restrict_oom_score_adj: true }, ...variables });
  return parseToml(containerdFiles(node, version, "pause:1").find(({ path }) => path.endsWith(name)).content);
}

const runtime = {
  restrict_oom_score_adj: true,
  containerd: { runtimes: { runc: { runtime_type: "io.containerd.runc.v2", options: { SystemdCgroup: true } } } },
};
const registry = { config_path: "/etc/containerd/certs.d" };

test("containerd 1.7 has one CRI section", async () => {
  expect(await containerdFile("1.7.24", "config.toml")).toMatchObject({
    version: 2,
    plugins: {
      "io.containerd.grpc.v1.cri": { ...runtime, registry, sandbox_image: "pause:1", cni: { bin_dir: "/opt/cni/bin" } },
    },
  });
});

test.each([
  ["2.0.5", { bin_dir: "/opt/cni/bin" }],
  ["2.1.0", { bin_dirs: ["/opt/cni/bin"] }],
])("containerd %s has one for images and one for the runtime", async (version, cni) => {
  const config = await containerdFile(version, "config.toml");
  expect(config).toMatchObject({
    version: 3,
    plugins: {
      "io.containerd.cri.v1.images": { registry, pinned_images: { sandbox: "pause:1" } },
      "io.containerd.cri.v1.runtime": runtime,
    },
  });
  expect(config.plugins["io.containerd.cri.v1.runtime"].cni).toEqual(cni);
  expect(config.plugins).not.toHaveProperty(["io.containerd.grpc.v1.cri"]);
});

test("a registry's mirrors keep their order, and are verified unless the inventory says otherwise", async () => {
  const mirrors = [{ host: "https://z.example.org" }, { host: "https://a.example.org", skip_verify: true }];
  const variables = { containerd_registries_mirrors: [{ prefix: "docker.io", mirrors }] };
  const { host } = await containerdFile("2.1.0", "docker.io/hosts.toml", variables);
  expect(Object.entries(host).map(([url, { skip_verify }]) => [url, skip_verify])).toEqual([
    ["https://z.example.org", false],
    ["https://a.example.org", true],
  ]);
});

const settings = {
  kube_kubeadm_apiserver_extra_args: { "max-requests-inflight": 500 },
  etcd_events_cluster_enabled: true,
  kube_proxy_remove: true,
};
const events = "/events#https://192.0.2.1:2383;https://192.0.2.2:2383;https://192.0.2.3:2383";

test("kubeadm's v1beta3 takes flags as a map of text, and knows no `proxy`", async () => {
  const { review, node } = await reviewOf({ ...settings, kube_version: "1.30.14" });
  const config = clusterConfiguration(review, node);
  expect(config).toMatchObject({
    apiVersion: "kubeadm.k8s.io/v1beta3",
    apiServer: { extraArgs: { "max-requests-inflight": "500", "etcd-servers-overrides": events } },
  });
  expect(config).not.toHaveProperty("proxy");
});

test("kubeadm's v1beta4 takes flags as a list", async () => {
  const { review, node } = await reviewOf({ ...settings, kube_version: "1.31.14" });
  const config = clusterConfiguration(review, node);
  expect(config).toMatchObject({ apiVersion: "kubeadm.k8s.io/v1beta4", proxy: { disabled: true } });
  expect(config.apiServer.extraArgs).toContainEqual({ name: "max-requests-inflight", value: "500" });
});

test("all hosts share the cluster's configuration, and each advertises its own address", async () => {
  const { review, node } = await reviewOf({});
  expect(clusterConfiguration(review, node)).toEqual(clusterConfiguration(review, review.nodes[0]));
  expect(clusterConfiguration(review, node).etcd.external.endpoints).toHaveLength(3);
  expect(initConfiguration(review, node).localAPIEndpoint).toEqual({ advertiseAddress: "192.0.2.2", bindPort: 6443 });
});

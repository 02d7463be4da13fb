import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { kubeconfig, plan } from "../../src/index.ts";
import { applied, inventoryOf, type Options, watchCommand } from "../support/cluster.ts";
import { kubectlOn } from "../support/kubernetes.ts";
import { oldestKubernetes, startLab, type TestLab } from "../support/lab.ts";
import { serveUpstream } from "../support/upstream-server.ts";

// The other way of doing most things: the oldest kubeadm, no mirror, an outside balancer, and the operator's own network.

let servers = [];
let lab: TestLab;
let variables: object;
let options: Options;

const withoutMirror = async (groups): Promise<Options> => ({
  ...(await inventoryOf(lab, groups, variables)),
  mirror: undefined,
});

beforeAll(async () => {
  lab = await startLab({ hosts: 3, kubernetes: [oldestKubernetes] });
  servers = await Promise.all([serveUpstream(lab, "gateway"), serveUpstream(lab, "loopback")]);
  const [registry, files] = servers;

  variables = {
    etcd_election_timeout: 5000,
    github_url: `${files.url}/github.com`,
    dl_k8s_io_url: `${files.url}/dl.k8s.io`,
    containerd_registries_mirrors: [
      {
        prefix: "registry.k8s.io",
        mirrors: [{ host: registry.url, capabilities: ["pull", "resolve"] }],
      },
    ],
    kube_network_plugin: "cni",
    loadbalancer_apiserver: { address: lab.host("node1").address, port: 6443 },
    apiserver_loadbalancer_domain_name: "api.example.test",
  };
  options = await withoutMirror({ etcd: ["node3"], kube_control_plane: ["node1"], kube_node: ["node2"] });
});

afterAll(async () => {
  for (const server of servers) server.stop();
  await lab?.down();
});

test("killed again and again, apply still ends in one cluster whose nodes have registered", async () => {
  const killAt = [
    "install-kubelet:node1",
    "images:node1",
    "start-kubelet:node1",
    "start-control-plane:node1",
    "addon-join-rules",
    "start-kubelet:node2",
  ];
  const authorities = new Set<string>();
  for (const id of killAt) {
    const { status, stderr } = await watchCommand(options, (event, child) => {
      if (event.type === "step-started" && event.id === id) setTimeout(() => child.kill("SIGKILL"), 400);
    });
    expect({ id, status, stderr }).toMatchObject({ id, status: null });
    authorities.add(await lab.exec("node1", "cat /etc/kubernetes/pki/ca.crt 2>/dev/null || true"));
  }
  await applied(options);

  authorities.delete("");
  expect([...authorities]).toEqual([await lab.exec("node2", "cat /etc/kubernetes/pki/ca.crt")]);
  const versions = await kubectlOn(lab, "node1")("get nodes -o jsonpath={.items[*].status.nodeInfo.kubeletVersion}");
  expect(versions).toBe(`v${oldestKubernetes} v${oldestKubernetes}`);
  expect((await plan(options)).steps).toEqual([]);
});

test("the programs came through the cache, and the hosts pulled the images", async () => {
  expect(await readdir(join(options.cacheDir, "kubekeel", "downloads"))).not.toEqual([]);
  expect(await lab.exec("node2", "ctr -n k8s.io content ls")).toContain(
    "containerd.io/distribution.source.registry.k8s.io=kube-proxy",
  );
});

test("workers, kube-proxy and the kubeconfig use the outside balancer", async () => {
  const server = "https://api.example.test:6443";
  expect(await lab.exec("node2", "cat /etc/kubernetes/kubelet.conf")).toContain(server);
  expect(await lab.exec("node2", "ls /etc/kubernetes/manifests 2>/dev/null || true")).toBe("");
  expect(await kubectlOn(lab, "node1")("-n kube-system get configmap kube-proxy -o yaml")).toContain(server);
  expect(await kubeconfig(options)).toContain(server);
});

test("the etcd host joins the control plane, with no step that restarts anything", async () => {
  options = await withoutMirror({ etcd: ["node3"], kube_control_plane: ["node1", "node3"], kube_node: ["node2"] });
  const { steps } = await applied(options);
  expect(steps.filter(({ impact }) => impact !== "none")).toEqual([]);
  expect(await kubectlOn(lab, "node3")("get nodes -o name -l node-role.kubernetes.io/control-plane")).toBe(
    "node/node1\nnode/node3",
  );
  expect((await plan(options)).steps).toEqual([]);
});

test("a plain `kubeadm upgrade` can work from what kubekeel left", async () => {
  const waived = "--ignore-preflight-errors=all";
  expect(await lab.exec("node3", `kubeadm upgrade node --dry-run ${waived} 2>&1`)).toContain("successfully updated");
  expect(await lab.exec("node2", `kubeadm upgrade node --dry-run ${waived} 2>&1`)).toContain("successfully updated");
});

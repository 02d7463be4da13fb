import { describe, expect, test } from "vitest";
import { chooseVersions } from "../../../src/artifacts/versions.ts";
import { resolve, sourceOf, specOf, withVariables } from "./support.ts";

test("an inventory with no settings gets Kubespray's defaults", async () => {
  expect(await specOf({})).toMatchObject({
    name: "cluster.local",
    versions: chooseVersions({}),
    etcd: {
      clients: ["cp1", "cp2", "cp3"],
      certificateDays: 36500,
      clusters: [{ name: "main", clientPort: 2379, peerPort: 2380, members: [{ name: "cp1" }, {}, {}] }],
    },
    kubernetes: {
      dnsDomain: "cluster.local",
      serviceSubnet: "10.233.0.0/18",
      podSubnet: "10.233.64.0/18",
      network: { plugin: "calico", encapsulation: "vxlan", datastore: "kubernetes" },
      certDir: "/etc/kubernetes/pki",
      certificateDays: 365,
      localBalancer: { type: "nginx", port: 6443 },
      tokenDir: undefined,
      encryption: undefined,
      kubeProxy: { mode: "ipvs" },
    },
    warnings: [],
  });
});

test("values are taken as people write them", async () => {
  const { versions, kubernetes, hosts } = await specOf(
    {},
    {
      hosts: `[etcd]\na\n[kube_control_plane]\na\n[all:vars]
kube_version=v1.33.4
kube_token_auth=YES
kubernetes_audit=false
kube_apiserver_port="8443"
bin_dir=/opt//bin/
kube_network_plugin=Bridge
upstream_dns_servers=[9.9.9.9, '1.1.1.1']
node_labels={"gpu": true}`,
    },
  );
  expect(versions.kubernetes).toBe("1.33.4");
  expect(hosts[0]?.binDir).toBe("/opt/bin");
  expect(kubernetes).toMatchObject({
    tokenDir: "/etc/kubernetes/tokens",
    apiServer: { files: [] },
    apiPort: 8443,
    network: { plugin: "bridge" },
    upstreamDnsServers: ["9.9.9.9", "1.1.1.1"],
    nodes: [{ labels: { gpu: "true" } }],
  });
});

test("the inventory's order changes nothing", async () => {
  const inOrder = (names) =>
    ["etcd", "kube_control_plane"].map((group) => `[${group}]\n${names.join("\n")}\n`).join("");
  const variables = { https_proxy: "http://proxy.test:3128" };
  expect(await specOf(variables, { hosts: inOrder(["c", "a", "b"]) })).toEqual(
    await specOf(variables, { hosts: inOrder(["a", "b", "c"]) }),
  );
});

describe("etcd", () => {
  test.each([
    ["etcd_events_cluster_enabled", true],
    ["etcd_events_cluster_setup", false],
  ])("%s builds the events cluster", async (name, separateEvents) => {
    const { etcd, kubernetes } = await specOf({ [name]: true, etcd_metrics_port: 2381 });
    const [main, events] = etcd.clusters;
    expect(kubernetes?.separateEvents).toBe(separateEvents);
    expect(events).toMatchObject({ clientPort: 2383, peerPort: 2382 });
    expect(events?.members[0]).toMatchObject({ name: "cp1-events", dataDir: "/var/lib/etcd-events" });
    expect(main?.members[0]?.environment.ETCD_LISTEN_METRICS_URLS).toBe("http://127.0.0.1:2381,http://192.0.2.1:2381");
    expect(events?.members[0]?.environment).not.toHaveProperty("ETCD_LISTEN_METRICS_URLS");
  });

  test("tuning follows the release's names", async () => {
    const environmentOf = async (etcd_version) => {
      const spec = await specOf({
        etcd_version,
        etcd_snapshot_count: "10",
        etcd_extra_vars: { ETCD_MAX_TXN_OPS: 512 },
      });
      return spec.etcd.clusters[0]?.members[0]?.environment ?? {};
    };
    expect(await environmentOf("3.5.21")).toMatchObject({
      ETCD_SNAPSHOT_COUNT: "10",
      ETCD_MAX_TXN_OPS: "512",
      ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK: "true",
    });
    const newer = await environmentOf("3.6.4");
    expect(newer.ETCD_FEATURE_GATES).toBe("InitialCorruptCheck=true");
    expect(Object.keys(newer).join()).not.toContain("EXPERIMENTAL");
  });

  test("a member listens on ip and advertises access_ip", async () => {
    const { etcd } = await specOf({}, { hosts: "[etcd]\na ansible_host=10.0.0.1 ip=10.0.0.2 access_ip=10.0.0.3" });
    expect(etcd.clusters[0]?.members).toMatchObject([{ address: "10.0.0.2", accessAddress: "10.0.0.3" }]);
  });
});

describe("what is remembered", () => {
  test("is a fixed point, and does not depend on the number of hosts", async () => {
    const variables = { kube_version: "1.33.4", kubernetes_audit: true, kube_network_plugin: "flannel" };
    const source = await withVariables(variables);
    const first = resolve(source);
    expect(resolve(source, first.remembered)).toEqual(first);
    expect(first.remembered.owned).toEqual(["kube_network_plugin", "kube_version", "kubernetes_audit"]);
    const single = await specOf(variables, { hosts: "[etcd]\na\n[kube_control_plane]\na" });
    expect(single.remembered).toEqual(first.remembered);
  });

  test("beats a newer default, and yields to the inventory", async () => {
    const remembered = { defaults: { kube_proxy_mode: "iptables", bin_dir: "/opt/bin", gone: 1 }, owned: [] };
    const spec = resolve(await withVariables({ bin_dir: "/srv/bin" }), remembered);
    expect(spec.kubernetes?.kubeProxy?.mode).toBe("iptables");
    expect(spec.hosts[0]?.binDir).toBe("/srv/bin");
    expect(spec.remembered.defaults).toMatchObject(remembered.defaults);
  });

  test("keeps a version that leaves the inventory, and reverts any other setting", async () => {
    const created = await specOf({ kube_version: "1.33.4", calico_version: "3.29.1", etcd_snapshot_count: 7 });
    const later = resolve(await sourceOf({}), created.remembered);
    expect(later.versions).toEqual(created.versions);
    expect(later.kubernetes?.network).toMatchObject({ version: "3.29.1" });
    expect(later.etcd.clusters[0]?.members[0]?.environment.ETCD_SNAPSHOT_COUNT).toBe("100000");
  });

  test("upgrades nothing along with Kubernetes", async () => {
    const created = await specOf({ kube_version: "1.34.3" });
    const upgraded = resolve(await withVariables({ kube_version: "1.35.1" }), created.remembered);
    expect(upgraded.versions).toEqual({ ...created.versions, kubernetes: "1.35.1" });
  });

  test("holds no version of what was never installed", async () => {
    const { remembered } = await specOf({}, { hosts: "[etcd]\na" });
    expect(Object.keys(remembered.defaults).filter((name) => /version|^kube/.test(name))).toEqual(["etcd_version"]);
  });
});

test("NO_PROXY covers the cluster, and can leave the workers out", async () => {
  const proxyOf = async (more) => (await specOf({ http_proxy: "proxy.test:3128", ...more })).hosts[0]?.proxyEnvironment;
  const cluster = "localhost,127.0.0.1,10.233.0.0/18,10.233.64.0/18,.svc,.cluster.local,192.0.2.1,192.0.2.2,192.0.2.3";
  expect(await proxyOf({ additional_no_proxy: ".corp.test" })).toEqual({
    HTTP_PROXY: "http://proxy.test:3128",
    NO_PROXY: `${cluster},192.0.2.4,192.0.2.5,.corp.test`,
  });
  expect(await proxyOf({ no_proxy_exclude_workers: true })).toMatchObject({ NO_PROXY: cluster });
  expect(await proxyOf({ no_proxy: "a.test, b.test" })).toMatchObject({ NO_PROXY: "a.test,b.test" });
  expect(await proxyOf({ http_proxy: "" })).toEqual({});
});

test("download URLs become prefixes that hold for every architecture", async () => {
  const { downloadRewrites } = await specOf({
    files_repo: "https://files.test",
    github_url: "{{ files_repo }}/gh/",
    dl_k8s_io_url: "https://dl.k8s.io",
    kubelet_download_url: "{{ files_repo }}/k8s/v{{ kube_version }}/bin/linux/{{ image_arch }}/kubelet",
    runc_download_url: "{{ files_repo }}/runc/v{{ runc_version }}/runc.{{ image_arch }}",
  });
  expect(downloadRewrites).toEqual({
    "https://github.com/": "https://files.test/gh/",
    "https://dl.k8s.io/release/": "https://files.test/k8s/",
    "https://github.com/opencontainers/runc/releases/download/": "https://files.test/runc/",
  });
});

test("config gives each value with its place, and the hosts where they differ", async () => {
  const source = await withVariables("\nkube_version: v1.34.3", { "host_vars/w2.yml": "bin_dir: /opt/bin" });
  const rowsOf = (name) => source.describe().settings.filter((row) => row.name === name);
  expect(rowsOf("kube_version")).toEqual([
    { name: "kube_version", value: "1.34.3", origin: { file: expect.stringMatching(/all\.yml$/), line: 2 } },
  ]);
  expect(rowsOf("runc_version")).toEqual([
    { name: "runc_version", value: chooseVersions({ kubernetes: "1.34.3" }).runc },
  ]);
  expect(rowsOf("bin_dir")).toMatchObject([
    { value: "/usr/local/bin", hosts: ["cp1", "cp2", "cp3", "w1"] },
    { value: "/opt/bin", hosts: ["w2"], origin: { line: 1 } },
  ]);
});

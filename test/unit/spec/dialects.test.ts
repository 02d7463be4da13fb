import { describe, expect, test } from "vitest";
import { dialectScope } from "../../../src/spec/dialect.ts";
import { readCluster } from "../../../src/spec/read.ts";
import {
  fiveHosts,
  inventoryOf,
  problemsFrom,
  refusalsOf,
  resolve,
  sourceOf,
  specOf,
  withVariables,
} from "./support.ts";

const rolesOf = (source) => Object.fromEntries(source.hosts.map(({ name, roles }) => [name, roles.join("+")]));

describe("roles", () => {
  test.each([
    [
      "kubespray",
      "[kube-master]\nb\n[kube-node]\na\nb\n[etcd]\nc\n[web]\nx",
      { a: "worker", b: "control-plane+worker", c: "etcd" },
    ],
    ["kubespray", "bastion\n[etcd]\na\n[etcd_clients]\nb\n[db_servers]\nx", { a: "etcd", b: "" }],
    [
      "openshift-ansible",
      "[OSEv3:children]\netcd\nmasters\n[masters]\nm\n[etcd]\na\n[new_etcd]\nb",
      { a: "etcd", b: "etcd" },
    ],
    ["k3s-ansible", "[server]\na\n[agent]\nb", { a: "control-plane", b: "worker" }],
    [
      "k3s-ansible",
      "[s]\na\nb\n[all:vars]\nserver_group=s\nk3s_version=v1",
      { a: "etcd+control-plane", b: "etcd+control-plane" },
    ],
    [
      "k3s-ansible",
      "[server]\na\nb\n[agent]\n[all:vars]\nuse_external_database=yes",
      { a: "control-plane", b: "control-plane" },
    ],
    [
      "k3s-ansible (2020)",
      "[master]\na\n[node]\nb\n[k3s_cluster:children]\nmaster\nnode",
      { a: "control-plane", b: "worker" },
    ],
    [
      "ansible-role-k3s",
      "x\n[pis]\na k3s_control_node=false\nb k3s_control_node=true",
      { a: "worker", b: "control-plane" },
    ],
  ])("%s: %j", async (dialect, hosts, roles) => {
    const source = await sourceOf({ hosts });
    expect(source.describe().dialect).toBe(dialect);
    expect(rolesOf(source)).toEqual(roles);
  });

  test.each([
    "[web]\na",
    "[master]\na\n[node]\nb",
    "[etcd]\na\n[masters]\na\n[workers]\nb",
    "[etcd]\na\n[kube_master]\na\n[kube_node]\nb",
    "[kube_control_plane]\na\n[server]\nb\n[agent]\nc",
    "[one]\na k3s_control_node=true\nb\n[two]\na\nc",
    "[web]\na\n[all:vars]\nkubekeel_groups={'etcd': 'wbe'}",
  ])("are never guessed: %j", async (hosts) => {
    const inventory = await inventoryOf({ hosts });
    expect(problemsFrom(() => readCluster(inventory, {}))).toMatchObject([
      { code: "dialect-unknown", fix: expect.stringContaining("kubekeel_groups") },
    ]);
    expect(dialectScope(inventory).inventory).toBe(inventory);
  });

  test("ansible-role-k3s's first host is shown as the server, but order is not built on", async () => {
    const source = await sourceOf({ hosts: "[k3s_cluster]\nb k3s_release_version=stable\na" });
    expect(rolesOf(source)).toEqual({ a: "worker", b: "control-plane" });
    expect(problemsFrom(() => source.check())).toContainEqual(
      expect.objectContaining({
        code: "topology-invalid",
        host: "b",
        fix: expect.stringContaining("k3s_control_node"),
      }),
    );
  });

  test.each([
    ["[k3s_cluster]\na\nb\n[all:vars]\nk3s_release_version=stable\nk3s_build_cluster=false", "a cluster of its own"],
    ["[etcd]\n[kube_node]", "holds no hosts"],
  ])("%j is no one cluster", async (hosts, cause) => {
    await expect(sourceOf({ hosts })).rejects.toThrow(cause);
  });

  test("kubekeel_groups does not turn a k3s inventory into kubeadm's", async () => {
    const variables = { kubekeel_groups: { etcd: "pis", control_plane: "pis" }, k3s_version: "v1.31.12+k3s1" };
    const distributionOf = async (more) =>
      (await withVariables({ ...variables, ...more }, { hosts: "[pis]\na" })).distribution;
    expect(await distributionOf({})).toBe("k3s");
    expect(await distributionOf({ kubekeel_ignore: ["k3s_version"] })).toBe("kubernetes");
    expect(await distributionOf({ k3s_version: false })).toBe("kubernetes");
  });

  test("Kubespray's groups are refused with a release of k3s", async () => {
    expect(await refusalsOf({ k3s_version: "v1.31.12+k3s1" })).toMatchObject([
      { code: "setting-unsupported", cause: expect.stringContaining("not k3s") },
    ]);
  });

  test("come from kubekeel_groups in any inventory", async () => {
    const kubekeel_groups = { etcd: "masters", "control-plane": "masters", worker: ["small", "large"] };
    const source = await withVariables(
      { kubekeel_groups },
      { hosts: "[masters]\na\n[small]\nb\n[large]\nc\n[web]\nx" },
    );
    expect(rolesOf(source)).toEqual({ a: "etcd+control-plane", b: "worker", c: "worker" });
    expect(resolve(source)).toMatchObject({ distribution: "kubernetes", lacks: [], warnings: [] });
  });

  test("route reflectors are clients of etcd only where Calico stores there", async () => {
    const hosts = "[etcd]\ne\n[kube_control_plane]\ncp\n[kube_node]\nw\n[calico-rr]\nrr";
    expect((await specOf({}, { hosts })).etcd.clients).toEqual(["cp"]);
    const spec = await specOf({}, { hosts, "group_vars/k8s_cluster.yml": { calico_datastore: "etcd" } });
    expect(spec.etcd.clients).toEqual(["cp", "rr", "w"]);
    expect(spec.hosts.find(({ name }) => name === "rr")?.roles).toEqual([]);
  });
});

describe("topology", () => {
  test.each([
    ["[kube_control_plane]\na", "topology-invalid"],
    ["[etcd]\na\n[kube_control_plane]\n[kube_node]\nb", "topology-invalid"],
    ["[etcd]\n../a", "inventory-invalid"],
  ])("%j is described, but refused", async (hosts, code) => {
    expect(await refusalsOf({}, { hosts })).toMatchObject([{ code }]);
    const source = await sourceOf({ hosts });
    expect(source.describe().warnings).toMatchObject([{ code }]);
    expect(problemsFrom(() => source.resolve({ facts: new Map() }))[0]).toMatchObject({ code });
  });

  test("an even number of members and a misspelt group get warnings", async () => {
    const { warnings } = await specOf({}, { hosts: "[etcd]\na\nb\n[kube_control_plane]\na\n[kube_nodes]\nc" });
    expect(warnings).toMatchObject([{ fix: "did you mean kube_node?" }, { code: "topology-fragile" }]);
  });

  test("a host that is only in k8s_cluster gets a warning", async () => {
    const { warnings } = await specOf({}, { hosts: `${fiveHosts}[calico_rr]\nrr\n[k8s_cluster]\ngpu1` });
    expect(warnings).toMatchObject([{ cause: "k8s_cluster alone makes no node of gpu1" }]);
  });

  test("variables under a group's old name get a warning, unless the inventory has that group", async () => {
    const files = { "group_vars/k8s-cluster/main.yml": { kube_encrypt_secret_data: true } };
    expect((await specOf({}, files)).warnings).toMatchObject([
      { at: { file: expect.stringMatching(/group_vars\/k8s-cluster$/) }, fix: expect.stringContaining("k8s_cluster") },
    ]);
    const hosts = `${fiveHosts}[k8s-cluster:children]\nkube_control_plane\nkube_node`;
    expect((await specOf({}, { ...files, hosts })).warnings).toEqual([]);
  });
});

test("run-time groups bring their variables and can be limited to", async () => {
  const source = await sourceOf({
    hosts: "[etcd]\ne\n[kube-master]\ncp\n[kube-node]\nw",
    "group_vars/k8s_cluster.yml": { cluster_name: "blue" },
    "group_vars/kube_node.yml": { node_labels: { pool: "a" } },
  });
  expect(source.name).toBe("blue");
  expect(resolve(source).kubernetes?.nodes.map(({ labels }) => labels)).toEqual([{}, { pool: "a" }]);
  expect(source.match("k8s_cluster:!kube_node")).toEqual(["cp"]);
});

test("templates see the role defaults", async () => {
  const { inventory, scope } = dialectScope(await inventoryOf({}));
  const variables = inventory.variables(scope)("w1");
  expect(variables.get("kube_apiserver_ip")).toBe("10.233.0.1");
  expect(variables.get("etcd_cert_dir")).toBe("/etc/ssl/etcd/ssl");

  const facts = () => ({ ansible_default_ipv4: { address: "192.0.2.1" }, ansible_architecture: "x86_64" });
  const withFacts = inventory.variables({ ...scope, facts })("w1");
  const names = Object.keys(scope.defaults ?? {}).filter((name) => name !== "saved_encrypt_token");
  for (const name of names) expect(withFacts.get(name), name).toBeDefined();
});

test("openshift-ansible's etcd has its own names and defaults", async () => {
  const hosts =
    "[OSEv3:children]\netcd\n[etcd]\na etcd_ip=10.1.0.1 etcd_hostname=one\n[OSEv3:vars]\netcd_client_port=4001\netcd_cipher_suites=A,B";
  const { etcd, kubernetes } = await specOf({}, { hosts });
  expect(kubernetes).toBeUndefined();
  expect(etcd).toMatchObject({
    certificateDays: 1825,
    clusters: [
      {
        clientPort: 4001,
        members: [
          {
            name: "one",
            accessAddress: "10.1.0.1",
            environment: { ETCD_HEARTBEAT_INTERVAL: "500", ETCD_CIPHER_SUITES: "A,B" },
          },
        ],
      },
    ],
  });
});

test("k3s's credentials are withheld", async () => {
  const variables = {
    token: "hunter2hunter2",
    k3s_version: "v1.31.12+k3s1",
    extra_server_args: "--agent-token=s3cr3t",
    extra_agent_args: "-t s3cr3t",
  };
  const description = (await withVariables(variables, { hosts: "[server]\na\n[agent]\nb" })).describe();
  expect(description.settings).toContainEqual(expect.objectContaining({ name: "k3s_version", value: "v1.31.12+k3s1" }));
  expect(JSON.stringify(description)).not.toMatch(/hunter2|s3cr3t/);
});

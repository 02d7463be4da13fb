import { Vault } from "ansible-vault";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Mismatch } from "../../../src/spec/kinds.ts";
import { settings } from "../../../src/spec/settings/index.ts";
import { problemsFrom, refusalsOf, resolve, separateEtcd, sourceOf, specOf, withVariables } from "./support.ts";

describe("before any host is asked", () => {
  test.each([
    ["kube_version: 1.30", "setting-invalid", "kube_version is 1.3, not a version"],
    ["kube_version: '1.34'", "setting-invalid", "three numbers"],
    ["kube_version: v1.20.0", "version-unsupported", "1.20.0"],
    ["etcd_version: 2.3.8", "version-unsupported", "2.3.8"],
    ["{kube_version: 1.36.1, containerd_version: 1.7.24}", "version-unsupported", "needs containerd"],
    ["{loadbalancer_apiserver_type: haproxy, haproxy_image_tag: 3.0}", "setting-invalid", "image tag"],
    ["kube_token_auth: maybe", "setting-invalid", "true or false"],
    ["kube_apiserver_port: 64.5", "setting-invalid", "a port"],
    ["kube_apiserver_port: 2379", "setting-conflict", "port 2379"],
    ["cluster_name: my_cluster", "setting-invalid", "no DNS name"],
    ["etcd_data_dir: /", "setting-invalid", "directory of its own"],
    ["etcd_data_dir: /var//lib/.", "setting-invalid", "directory of its own"],
    ["etcd_data_dir: /home/op", "setting-invalid", "directory of its own"],
    ["etcd_data_dir: /proc/etcd", "setting-invalid", "directory of its own"],
    ["etcd_data_dir: /var/lib/kubelet", "setting-invalid", "directory of its own"],
    ["etcd_data_dir: /var/lib/etcd/../..", "setting-invalid", "absolute path"],
    ["etcd_data_dir: data", "setting-invalid", "absolute path"],
    ["etcd_data_dir: ''", "setting-invalid", "absolute path"],
    ['bin_dir: "/opt/bin\\n"', "setting-invalid", "absolute path"],
    ["bin_dir: /opt/$(id)", "setting-invalid", "absolute path"],
    ["etcd_cert_dir: /var/lib/etcd/ssl", "setting-conflict", "overlap"],
    ["{etcd_events_cluster_setup: yes, etcd_events_data_dir: /var/lib/etcd/}", "setting-conflict", "overlap"],
    ["etcd_heartbeat_interval: 2000", "setting-conflict", "five heartbeats"],
    ["etcd_extra_vars: {ETCD_FORCE_NEW_CLUSTER: true}", "setting-unsupported", "ETCD_FORCE_NEW_CLUSTER"],
    ['etcd_extra_vars: {ETCD_LOGGER: "zap\\nETCD_NAME=x"}', "setting-invalid", "etcd_extra_vars.ETCD_LOGGER"],
    ["etcd_deployment_type: docker", "setting-unsupported", "on a Kubernetes node"],
    ["etcd_deployment_type: rkt", "setting-unsupported", "docker or kubeadm"],
    ["{etcd_deployment_type: podman, etcd_version: 3.5.33, etcd_image_tag: v3.6.1}", "setting-conflict", "3.6.1"],
    ["{etcd_deployment_type: podman, etcd_image: 'etcd:1 --privileged'}", "setting-invalid", "a tag or digest"],
    ["container_manager: crio", "setting-unsupported", "only containerd"],
    ["kube_network_plugin: weave", "setting-unsupported", "weave"],
    ["kube_network_plugin: calcio", "setting-invalid", "calico"],
    ["kube_config_dir: /opt/kubernetes", "setting-unsupported", "/etc/kubernetes"],
    ["kube_pods_subnet: fd00::/56", "setting-unsupported", "IPv4"],
    ["kube_pods_subnet: 10.244.0.1/16", "setting-invalid", "first address"],
    ["kube_pods_subnet: 10.233.0.0/16", "subnets-overlap", "kube_service_addresses"],
    ["kube_pods_subnet: 10.244.0.0/22", "setting-conflict", "room for 4 nodes"],
    ["kube_service_addresses: 11.0.0.0/8", "setting-invalid", "/12"],
    [
      "{loadbalancer_apiserver: {address: 10.9.0.9}, kube_pods_subnet: 10.9.0.0/16}",
      "subnets-overlap",
      "loadbalancer_apiserver",
    ],
    ["loadbalancer_apiserver: {adress: 10.0.0.9}", "setting-invalid", "{address, port?}"],
    ["supplementary_addresses_in_ssl_keys: [api.test, 10.0.0.300]", "setting-invalid", "keys[1]"],
    ["{calico_ipip_mode: Always, calico_vxlan_mode: Always}", "setting-conflict", "both"],
    ["{kube_proxy_mode: nftables, kube_version: 1.30.1}", "setting-unsupported", "needs Kubernetes 1.31"],
    ["{kube_api_anonymous_auth: false, kube_version: 1.31.1}", "setting-unsupported", "needs Kubernetes 1.32"],
    ["{kube_oidc_auth: true, kube_oidc_url: 'https://id.test'}", "setting-conflict", "kube_oidc_client_id"],
    ["authorization_modes: [AlwaysAllow]", "setting-unsupported", "RBAC"],
    ["{kube_encrypt_secret_data: true, kube_encrypt_token: short}", "setting-invalid", "5 bytes"],
    ["{kubernetes_audit: true, audit_policy_custom_rules: '- {level'}", "setting-invalid", "audit rules"],
    ["kube_apiserver_enable_admission_plugins: [EventRateLimit]", "setting-conflict", "no limits"],
    ["kube_kubeadm_apiserver_extra_args: {etcd-servers: x}", "setting-conflict", "etcd-servers"],
    ["kube_apiserver_node_port_range: 32767-30000", "setting-invalid", "range of ports"],
    ["kubelet_shutdown_grace_period: 0", "setting-conflict", "critical pods"],
    ["kube_feature_gates: [Foo]", "setting-invalid", "Name=true"],
    ["node_labels: {a b: c}", "setting-invalid", "label's key"],
    ["node_taints: [a=b]", "setting-invalid", "taint"],
    ["containerd_registries_mirrors: [{prefix: ../x}]", "setting-invalid", "[0].prefix"],
    ["etcd_download_url: https://files.test/etcd.tgz", "setting-unsupported", "ends in"],
  ])("%s", async (variables, code, cause) => {
    expect(await refusalsOf(variables)).toMatchObject([
      { code, at: { file: expect.stringMatching(/all\.yml$/), line: 1 }, cause: expect.stringContaining(cause) },
    ]);
  });

  test.each([
    [{ ip: "10.0.0.1" }, { ip: "10.0.0.1" }, "address 10.0.0.1"],
    [{ ip: "10.0.0.1" }, { ip: "10.0.0.2", access_ip: "10.0.0.1" }, "address 10.0.0.1"],
    [{}, { kube_override_hostname: "CP1" }, "node name cp1"],
    [{}, { etcd_member_name: "cp1" }, "member name cp1"],
  ])("hosts with %j and %j", async (first, second, what) => {
    expect(await refusalsOf({}, { "host_vars/cp1.yml": first, "host_vars/cp2.yml": second })).toMatchObject([
      { code: "host-duplicate", host: "cp2", cause: `the ${what} is also that of cp1` },
    ]);
  });

  test("a host's name that no Node may have needs another", async () => {
    const hosts = "[etcd]\nMy_Host\n[kube_control_plane]\nMy_Host";
    expect(await refusalsOf({}, { hosts })).toMatchObject([{ code: "setting-invalid", host: "My_Host" }]);
    expect(await refusalsOf({ kube_override_hostname: "my-host" }, { hosts })).toEqual([]);
  });

  test("all problems come at once, and none follows from another", async () => {
    const refusals = await refusalsOf(
      "kube_version: 1.30\nkube_pods_subnet: 10\nkube_service_addresses: 10.233.64.0/18",
    );
    expect(refusals.map(({ at }) => at?.line)).toEqual([1, 2]);
  });
});

describe("a setting of the whole cluster", () => {
  test("must agree between the hosts that use it", async () => {
    const [problem] = await refusalsOf({ kube_version: "1.34.3" }, { "host_vars/w2.yml": { kube_version: "1.33.4" } });
    expect(problem).toMatchObject({ code: "setting-conflict", at: { file: expect.stringMatching(/w2\.yml$/) } });
    expect(problem?.cause).toMatch(/"1.34.3" on cp1, cp2, cp3 and 1 more .* and "1.33.4" on w2/);
    expect(await refusalsOf({}, { "host_vars/cp2.yml": { kubernetes_audit: true } })).toMatchObject([
      { code: "setting-conflict", cause: expect.stringContaining("unset on cp1, cp3") },
    ]);
  });

  test("may be written differently, or as its default", async () => {
    const files = { "host_vars/cp1.yml": { kube_version: "v1.34.3", kube_apiserver_port: "6443" } };
    expect(await refusalsOf({ kube_version: "1.34.3" }, files)).toEqual([]);
  });

  test("need not reach the hosts that do not use it", async () => {
    const source = await sourceOf({
      hosts: separateEtcd,
      "group_vars/k8s_cluster.yml": { cluster_name: "blue", etcd_events_cluster_enabled: true, kube_version: "1.33.4" },
      "group_vars/etcd.yml": { etcd_version: "3.5.21" },
    });
    expect(resolve(source)).toMatchObject({
      name: "blue",
      versions: { kubernetes: "1.33.4", etcd: "3.5.21" },
      etcd: { clusters: [{ name: "main" }, { name: "events" }] },
      warnings: [],
    });
  });
});

describe("once the facts are known", () => {
  test.each([
    [{ etcd_deployment_type: "kubeadm" }, "setting-unsupported"],
    [{ etcd_version: "3.3.15" }, "version-unsupported"],
  ])("%j is only for an adopted cluster", async (variables, code) => {
    await expect(specOf(variables)).rejects.toMatchObject({ code });
  });

  test("a template that waited for them is read", async () => {
    const source = await withVariables({ ip: "{{ ansible_eth1.ipv4.address }}" });
    expect(source.describe()).toMatchObject({ warnings: [] });
    expect(source.describe().settings).toContainEqual(expect.objectContaining({ name: "ip", withheld: "needs-facts" }));
    expect(resolve(source).hosts[1]).toMatchObject({ address: "198.51.100.2", accessAddress: "198.51.100.2" });
  });

  test("a subnet that holds a host is refused", async () => {
    const source = await withVariables({ kube_pods_subnet: "192.0.0.0/16" });
    source.check();
    await expect(specOf({ kube_pods_subnet: "192.0.0.0/16" })).rejects.toThrow("holds 192.0.2.1, the address of cp1");
  });

  test("hosts with no address are refused together", async () => {
    const source = await sourceOf({});
    expect(
      problemsFrom(() => source.resolve({ facts: new Map(source.hosts.map(({ name }) => [name, {}])) })),
    ).toMatchObject([{ fix: "set `ip` for it", details: ["on cp1, cp2, cp3 and 2 more"] }]);
  });
});

test("a vaulted value is used, and quoted by no description or refusal", async () => {
  const variables = "kube_network_plugin: hidden-plugin\nkube_pods_subnet: 10.233.0.0/16\nbin_dir: /opt/hidden";
  const files = { password: "pw", "group_vars/all.yml": await new Vault({ password: "pw" }).encrypt(variables) };
  const { settings, warnings } = (await sourceOf(files, { vaultIds: ["password"] })).describe();
  expect(warnings.map(({ code }) => code)).toEqual(["setting-invalid", "subnets-overlap"]);
  expect(settings).toContainEqual(expect.objectContaining({ name: "bin_dir", withheld: "secret" }));
  expect(JSON.stringify([settings, warnings])).not.toMatch(/hidden|10\.233\.0\.0\/16/);
});

test.each([
  { calico_version: "v3.20.1" },
  { calico_version: "3.32.0", kube_version: "1.30.4" },
  { cilium_version: "1.12.0", kube_network_plugin: "cilium" },
])("a network plugin that does not fit is refused before any host is asked: %j", async (variables) => {
  expect(await refusalsOf(variables)).toMatchObject([{ code: "version-unsupported", at: { line: 1 } }]);
});

test("hosts that are written on one line keep their own values", async () => {
  const hosts = JSON.stringify({ etcd: { hosts: { a: { ip: "10.0.0.1" }, b: { ip: "10.0.0.2" } } } });
  expect((await specOf({}, { hosts })).hosts.map(({ address }) => address)).toEqual(["10.0.0.1", "10.0.0.2"]);
});

test("any value is taken or is a mismatch, for every setting", () => {
  const kinds = [...new Set(Object.values(settings).map(({ kind }) => kind))];
  const awkward = fc.constantFrom("", "[", "{}", "'", "a=b", "-", "/", "__proto__", "http://", "1.2.3.4/33", "*.");
  fc.assert(
    fc.property(fc.oneof(fc.jsonValue({ maxDepth: 2 }), awkward, fc.array(awkward)), (value) => {
      for (const kind of kinds) {
        try {
          kind.parse(value);
        } catch (error) {
          if (!(error instanceof Mismatch)) throw error;
        }
      }
    }),
    { seed: 3, numRuns: 300 },
  );
});

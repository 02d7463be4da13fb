import { expect, test } from "vitest";
import { refusalsOf, resolve, separateEtcd, specOf, withVariables } from "./support.ts";

test.each([
  { ndots: "2", enable_nodelocaldns: true, helm_enabled: "false", dns_mode: "kubedns", kube_vip_enabled: "no" },
  { kubeadm_patches: { enabled: false }, cloud_provider: "", kube_apiserver_ip: "{{ needs | nothing }}" },
  { docker_log_opts: "-x", kube_ovn_hw_offload: true, cilium_encryption_enabled: true, kube_oidc_url: "unused" },
  { calico_pool_cidr: "{{ kube_pods_subnet }}", crun_download_url: "x", runc_enabled: true },
  { team: "storage", ip6: "fd00::1", ansible_python_interpreter: "/usr/bin/python3", unused: "{{ nowhere }}" },
])("listed in silence: %j", async (variables) => {
  const source = await withVariables(variables);
  expect(source.describe()).toMatchObject({ ignored: Object.keys(variables).sort(), warnings: [] });
  expect(resolve(source).warnings).toEqual([]);
});

test.each([
  ["ndots", 5],
  ["helm_enabled", "yes"],
  ["dns_mode", "coredns_dual"],
  ["kube_apiserver_ip", "10.233.0.7"],
  ["calico_ip_auto_method", "interface=eth1"],
  ["containerd_use_systemd_cgroup", false],
  ["cri_socket", "unix:///run/crio/crio.sock"],
  ["kube_pod_security_use_default", true],
  ["kubelet_setting_of_tomorrow", 1],
])("%s: %s gets a warning", async (name, value) => {
  expect((await specOf({ [name]: value })).warnings).toMatchObject([
    { code: "setting-ignored", at: { line: 1 }, cause: expect.stringContaining(name) },
  ]);
});

test.each([
  ["ipv6_stack", true],
  ["enable_dual_stack_networks", "true"],
  ["kube_vip_enabled", true],
  ["cloud_provider", "external"],
  ["container_manager", "docker"],
  ["etcd_deployment_type", "rkt"],
  ["etcd_secure_client", false],
  ["kube_network_plugin", "kube-ovn"],
  ["calico_wireguard_enabled", true],
  ["dns_mode", "none"],
  ["deploy_coredns", false],
  ["certificates_key_size", 4096],
  ["kube_asymmetric_encryption_algorithm", "ECDSA-P384"],
  ["preinstall_selinux_state", "enforcing"],
  ["calico_pool_cidr", "10.9.0.0/16"],
  ["kubeadm_patches", [{ target: "etcd" }]],
])("%s: %j is refused, and once waived is as if unset", async (name, value) => {
  expect(await refusalsOf({ [name]: value })).toMatchObject([
    { code: "setting-unsupported", fix: expect.stringContaining(`add ${name} to kubekeel_ignore`) },
  ]);
  const waived = await withVariables({ [name]: value, kubekeel_ignore: [name] });
  expect(waived.describe()).toMatchObject({ ignored: [name], warnings: [] });
  expect({ ...resolve(waived), remembered: null }).toEqual({ ...(await specOf({})), remembered: null });
});

test("Kubernetes's settings do not trouble a cluster of etcd alone", async () => {
  const variables = { kube_vip_enabled: true, container_manager: "crio", helm_enabled: true, kube_version: 1.3 };
  expect(await specOf(variables, { hosts: "[etcd]\na" })).toMatchObject({ warnings: [], lacks: [] });
});

test.each([
  ["kube_verison", "kube_version"],
  ["KUBE_PODS_SUBNET", "kube_pods_subnet"],
  ["kube_pod_subnet", "kube_pods_subnet"],
  ["etcd_datadir", "etcd_data_dir"],
  ["ansible_hots", "ansible_host"],
  ["kube_vip_enable", "kube_vip_enabled"],
])("%s is taken for %s", async (name, meant) => {
  expect((await specOf({ [name]: "x" })).warnings).toMatchObject([
    { code: "setting-misspelt", fix: `did you mean ${meant}?` },
  ]);
});

test("the user's helpers cause no noise", async () => {
  const source = await withVariables({
    kube_versions: "{{ base }}",
    base: "1.34",
    kube_version: "{{ kube_versions }}.3",
  });
  expect(source.describe()).toMatchObject({ ignored: [], warnings: [] });
  expect(resolve(source).versions.kubernetes).toBe("1.34.3");
});

test("a setting that reaches none of its users, or loses to another name, is not dropped in silence", async () => {
  const files = {
    hosts: separateEtcd,
    "group_vars/k8s_cluster.yml": { etcd_data_dir: "/data/etcd", etcd_peer_port: 2380 },
  };
  expect((await specOf({ calico_veth_mtu: 1400, calico_mtu: 1500 }, files)).warnings.map(({ cause }) => cause)).toEqual(
    [
      "calico_mtu is ignored, since calico_veth_mtu is set too",
      "etcd_data_dir has no effect: it is set for none of the etcd members, which use it",
    ],
  );
});

test.each([
  [
    { loadbalancer_apiserver: { address: "lb.test" }, loadbalancer_apiserver_localhost: true },
    {},
    "replaces the local",
  ],
  [{ calico_ip_auto_method: "interface=eth1", note: "{{ calico_ip_auto_method }}" }, {}, "is not honoured"],
  [{}, { hosts: separateEtcd, "group_vars/k8s_cluster.yml": { etcd_deployment_type: "kubeadm" } }, "has no effect"],
])("%j with %j is not dropped in silence", async (variables, files, cause) => {
  expect((await specOf(variables, files)).warnings).toMatchObject([{ cause: expect.stringContaining(cause) }]);
});

test("a setting that stops applying is neither ignored nor gone from the inventory", async () => {
  const { remembered } = await specOf({ nginx_image_tag: "1.29.0" });
  const source = await withVariables({ nginx_image_tag: "1.29.0", loadbalancer_apiserver_type: "haproxy" });
  expect(source.describe()).toMatchObject({ ignored: [], warnings: [] });
  expect(resolve(source, remembered).remembered.owned).toEqual(["loadbalancer_apiserver_type", "nginx_image_tag"]);
  const without = await withVariables({ loadbalancer_apiserver_type: "haproxy" });
  expect(resolve(without, remembered).remembered.owned).toEqual(["loadbalancer_apiserver_type"]);
});

test("what the cluster will lack follows the inventory's switches", async () => {
  expect((await specOf({})).lacks).toContain("node-local DNS");
  const { lacks } = await specOf({ enable_nodelocaldns: "false", metallb_enabled: true });
  expect(lacks).toContain("MetalLB");
  expect(lacks).not.toContain("node-local DNS");
});

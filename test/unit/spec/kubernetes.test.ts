import { describe, expect, test } from "vitest";
import { fileAt, fileNamedBy, refusalsOf, resolve, specOf, withVariables } from "./support.ts";

const kubernetesOf = async (variables, files = {}) => (await specOf(variables, files)).kubernetes;

describe("the control plane", () => {
  test("takes common settings, then its own, then extra flags", async () => {
    const { apiServer, controllerManager, scheduler } = await kubernetesOf({
      kube_feature_gates: ["A=true", "B=False"],
      kube_scheduler_feature_gates: ["C=true"],
      tls_min_version: "VersionTLS13",
      event_ttl_duration: "2h",
      kube_api_runtime_config: [],
      kube_kubeadm_apiserver_extra_args: { "--event-ttl": "3h", "max-requests-inflight": 800 },
      controller_manager_extra_volumes: [{ name: "x", hostPath: "/srv/x", mountPath: "/x", writable: true }],
    });
    const common = { profiling: "false", "tls-min-version": "VersionTLS13" };
    expect(apiServer.args).toEqual({
      ...common,
      "feature-gates": "A=true,B=false",
      "event-ttl": "3h",
      "max-requests-inflight": "800",
    });
    expect(scheduler.args).toEqual({ ...common, "feature-gates": "C=true" });
    expect(controllerManager.volumes).toEqual([{ name: "x", hostPath: "/srv/x", mountPath: "/x", readOnly: false }]);
  });

  test("audits with a policy that never logs a secret's body", async () => {
    const { apiServer } = await kubernetesOf({ kubernetes_audit: true });
    const { rules } = fileNamedBy(apiServer, "audit-policy-file");
    const forSecrets = rules.findIndex((rule) => JSON.stringify(rule).includes('"secrets"'));
    expect(rules.slice(0, forSecrets + 1).map(({ level }) => level)).toEqual(["None", "None", "None", "Metadata"]);
    expect(apiServer.args["audit-log-path"]).toBe("/var/log/audit/kube-apiserver-audit.log");
    expect(apiServer.volumes).toContainEqual(
      expect.objectContaining({ hostPath: "/var/log/kubernetes/audit", mountPath: "/var/log/audit", readOnly: false }),
    );
  });

  test("audits with the inventory's rules and webhook", async () => {
    const { apiServer } = await kubernetesOf({
      kubernetes_audit_webhook: true,
      audit_webhook_server_url: "https://audit.test",
      audit_policy_custom_rules: "- level: None\n  users: ['no']\n",
    });
    expect(fileNamedBy(apiServer, "audit-policy-file").rules).toEqual([{ level: "None", users: ["no"] }]);
    expect(fileNamedBy(apiServer, "audit-webhook-config-file").clusters[0].cluster.server).toBe("https://audit.test");
    expect(apiServer.args).not.toHaveProperty("audit-log-path");
  });

  test("sees the OIDC issuer's CA", async () => {
    const { apiServer } = await kubernetesOf({
      kube_oidc_auth: true,
      kube_oidc_url: "https://id.test",
      kube_oidc_client_id: "kube",
      kube_oidc_groups_prefix: "oidc:",
      kube_oidc_ca_file: "/srv/ca.pem",
    });
    expect(apiServer.args).toMatchObject({ "oidc-issuer-url": "https://id.test", "oidc-groups-prefix": "oidc:" });
    expect(apiServer.volumes).toMatchObject([{ hostPath: "/srv/ca.pem", mountPath: "/srv/ca.pem" }]);
  });

  test("keeps NodeRestriction, and configures admission plugins", async () => {
    const { apiServer } = await kubernetesOf({
      kube_version: "1.34.3",
      kube_apiserver_enable_admission_plugins: ["EventRateLimit"],
      kube_apiserver_admission_control_config_file: true,
      kube_apiserver_admission_event_rate_limits: { one: { type: "User", qps: 5, burst: 9, cache_size: 99 } },
      kube_pod_security_use_default: true,
    });
    expect(apiServer.args["enable-admission-plugins"]).toBe("NodeRestriction,EventRateLimit");
    const { plugins } = fileNamedBy(apiServer, "admission-control-config-file");
    expect(plugins.map(({ path }) => fileAt(apiServer, path))).toMatchObject([
      { limits: [{ type: "User", qps: 5, burst: 9, cacheSize: 99 }] },
      { defaults: { enforce: "baseline", "enforce-version": "v1.34" }, exemptions: { namespaces: ["kube-system"] } },
    ]);
  });

  test("without anonymous requests still answers its probes", async () => {
    const { apiServer } = await kubernetesOf({ kube_api_anonymous_auth: "false" });
    const { conditions } = fileNamedBy(apiServer, "authentication-config").anonymous;
    expect(conditions.map(({ path }) => path)).toEqual(["/healthz", "/livez", "/readyz"]);
  });

  test("mounts the directory of several files once", async () => {
    const { apiServer } = await kubernetesOf({
      kube_webhook_token_auth: true,
      kube_webhook_token_auth_url: "https://who.test",
      kube_webhook_authorization: true,
      kube_webhook_authorization_url: "https://may.test",
      authorization_modes: ["Node", "Webhook", "RBAC"],
    });
    expect(apiServer.files).toHaveLength(2);
    expect(apiServer.volumes).toHaveLength(1);
    expect(apiServer.args["authorization-mode"]).toBe("Node,Webhook,RBAC");
  });

  test("gives the scheduler a file when it has profiles", async () => {
    const { scheduler } = await kubernetesOf({
      kube_scheduler_profiles: [{ schedulerName: "packer" }],
      kube_scheduler_client_conn_extra_opts: { qps: 99 },
    });
    expect(fileNamedBy(scheduler, "config")).toMatchObject({
      profiles: [{ schedulerName: "packer" }],
      clientConnection: { kubeconfig: "/etc/kubernetes/scheduler.conf", qps: 99 },
    });
  });
});

describe("encryption at rest", () => {
  const token = "0123456789abcdef0123456789abcdef";
  const key = Buffer.from(token).toString("base64");
  const lookup =
    "{{ lookup('password', credentials_dir + '/kube_encrypt_token.creds length=32 chars=ascii_letters') }}";

  test("takes the inventory's key, and shows it nowhere else", async () => {
    const source = await withVariables({ kube_encrypt_secret_data: true, kube_encrypt_token: token });
    const { kubernetes, remembered } = resolve(source);
    expect(kubernetes?.encryption).toEqual({ provider: "secretbox", resources: ["secrets"], key });
    expect(source.secrets()).toEqual([token, key]);
    expect(JSON.stringify([source.describe(), remembered])).not.toContain(token);
  });

  test.each([{}, { kube_encrypt_token: lookup }])(
    "takes Kubespray's credentials file, if it is there: %j",
    async (more) => {
      const variables = { kube_encrypt_secret_data: true, ...more };
      expect((await kubernetesOf(variables)).encryption).toEqual({ provider: "secretbox", resources: ["secrets"] });
      const files = { "credentials/kube_encrypt_token.creds": `${token}\n` };
      expect((await kubernetesOf(variables, files)).encryption.key).toBe(key);
    },
  );

  test("does not take a broken template for no key", async () => {
    const refusals = await refusalsOf({ kube_encrypt_secret_data: true, kube_encrypt_token: "{{ vault_key }}" });
    expect(refusals).toMatchObject([{ code: "template-undefined" }]);
  });
});

test("the OIDC issuer's CA is delivered from the inventory", async () => {
  const pem = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
  const { apiServer } = await kubernetesOf({
    kube_oidc_auth: true,
    kube_oidc_url: "https://login.test",
    kube_oidc_client_id: "cluster",
    kube_oidc_ca_cert: Buffer.from(pem).toString("base64"),
  });
  expect(apiServer.files).toEqual([{ path: apiServer.args["oidc-ca-file"], content: pem }]);
  expect(apiServer.volumes).toMatchObject([{ mountPath: "/etc/kubernetes/apiserver" }]);
});

test("only the older form's insecure registries go unverified", async () => {
  const { nodes } = await kubernetesOf({
    containerd_insecure_registries: { "lab.test": "https://lab.test" },
    containerd_registries: { "docker.io": "https://mirror.test" },
  });
  expect(nodes[0].containerd.registries).toMatchObject([
    { prefix: "lab.test", mirrors: [{ host: "https://lab.test", skipVerify: true }] },
    { prefix: "docker.io", mirrors: [{ skipVerify: false }] },
  ]);
});

test("nodes have their own kubelet, runtime, labels and taints", async () => {
  const { nodes } = await kubernetesOf(
    { kubelet_node_custom_flags: ["--node-labels 'a=b c'"], kubelet_max_pods: 50 },
    {
      "host_vars/w2.yml": {
        kube_override_hostname: "",
        node_labels: { "example.com/gpu": null },
        node_taints: ["gpu=a100:NoSchedule", "spot:NoExecute"],
        kube_memory_reserved: "1Gi",
        kubelet_protect_kernel_defaults: true,
        kubelet_config_extra_args: { maxPods: 20, kubeReserved: { cpu: "1" } },
        additional_sysctl: [{ name: "kernel.panic", value: 5 }],
        containerd_extra_runtime_args: { restrict_oom_score_adj: true },
        containerd_registries_mirrors: [
          { prefix: "docker.io", mirrors: [{ host: "http://m.test", skip_verify: "yes" }] },
        ],
      },
    },
  );
  expect(nodes[0]).toMatchObject({ name: "cp1", kubeletFlags: ["--v=2"], kubeletConfig: { maxPods: 50 } });
  expect(nodes[4]).toMatchObject({
    name: "machine-w2",
    labels: { "example.com/gpu": "" },
    taints: [
      { key: "gpu", value: "a100", effect: "NoSchedule" },
      { key: "spot", effect: "NoExecute" },
    ],
    kubeletFlags: ["--v=2", "--node-labels", "a=b c"],
    kubeletConfig: { maxPods: 20, kubeReserved: { cpu: "1", memory: "1Gi" } },
    sysctls: { "kernel.panic": "5", "vm.overcommit_memory": "1" },
    containerd: {
      runtimeOptions: { restrict_oom_score_adj: true },
      registries: [{ mirrors: [{ host: "http://m.test", capabilities: ["pull", "resolve"], skipVerify: true }] }],
    },
  });
});

test("kubelets' serving certificates are verified, with a warning until an approver is accounted for", async () => {
  const { kubernetes, warnings } = await specOf({ kubelet_rotate_server_certificates: true });
  expect(kubernetes.nodes[3].kubeletConfig.serverTLSBootstrap).toBe(true);
  expect(kubernetes.apiServer.args["kubelet-certificate-authority"]).toBe("/etc/kubernetes/pki/ca.crt");
  expect(warnings).toMatchObject([{ cause: expect.stringContaining("no approver") }]);
  const accounted = await specOf({ kubelet_rotate_server_certificates: true, kubelet_csr_approver_enabled: false });
  expect(accounted.warnings).toEqual([]);
});

test("kube-proxy's settings go to its mode's section, and zero is a value", async () => {
  const variables = {
    kube_proxy_masquerade_all: true,
    kube_proxy_sync_period: "9s",
    kube_proxy_conntrack_max_per_core: 0,
  };
  expect((await kubernetesOf({ ...variables, kube_proxy_strict_arp: true })).kubeProxy).toEqual({
    mode: "ipvs",
    conntrack: { maxPerCore: 0 },
    ipvs: { strictARP: true, syncPeriod: "9s" },
    iptables: { masqueradeAll: true },
  });
  const { kubeProxy } = await kubernetesOf({ ...variables, kube_proxy_mode: "nftables" });
  expect(kubeProxy.nftables).toEqual({ masqueradeAll: true, syncPeriod: "9s" });
  const replaced = await kubernetesOf({ kube_network_plugin: "cilium", cilium_kube_proxy_replacement: "strict" });
  expect(replaced.kubeProxy).toBeUndefined();
});

test.each([
  [{ calico_vxlan_mode: "CrossSubnet" }, "vxlan", true],
  [{ calico_ipip_mode: "Always" }, "ipip", false],
  [{ calico_network_backend: "bird" }, "none", false],
])("Calico with %j", async (variables, encapsulation, crossSubnetOnly) => {
  expect((await kubernetesOf(variables)).network).toMatchObject({ encapsulation, crossSubnetOnly });
});

test("an outside balancer replaces the local one, and is in the certificate", async () => {
  const loadbalancer_apiserver = { address: "10.0.0.9", port: 443 };
  expect(await kubernetesOf({ loadbalancer_apiserver, apiserver_loadbalancer_domain_name: "api.test" })).toMatchObject({
    outsideBalancer: { name: "api.test", address: "10.0.0.9", port: 443 },
    localBalancer: undefined,
    apiNames: ["10.0.0.9", "api.test"],
  });
  expect((await kubernetesOf({ loadbalancer_apiserver })).outsideBalancer).toEqual({ name: "10.0.0.9", port: 443 });
});

test("images follow the inventory's registries, but not a frozen one", async () => {
  const { images, localBalancer, network } = await kubernetesOf({
    kube_image_repo: "r.test:5000/k8s",
    docker_image_repo: "r.test:5000",
    coredns_version: "v1.12.1",
    nginx_image_tag: "1.29",
  });
  expect(images).toMatchObject({ repository: "r.test:5000/k8s", coredns: "r.test:5000/k8s/coredns/coredns:v1.12.1" });
  expect(localBalancer.image).toBe("r.test:5000/library/nginx:1.29");
  expect(network.registryRewrites).toEqual({ "registry.k8s.io": "r.test:5000/k8s", "docker.io": "r.test:5000" });
  expect((await kubernetesOf({ kube_image_repo: "k8s.gcr.io" })).images.repository).toBe("registry.k8s.io");
});

import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { amendManifest, amendmentsBetween, placed } from "../../../../src/kubernetes/inherit/amendments.ts";
import { adoptedBalancerConfig } from "../../../../src/kubernetes/inherit/balancer.ts";
import { copiedFiles } from "../../../../src/kubernetes/inherit/files.ts";
import { describeAdoptedProxy } from "../../../../src/kubernetes/inherit/proxy.ts";
import { keptServer } from "../../../../src/kubernetes/inherit/servers.ts";
import { amendmentsOf, clusterConfiguration, componentInputs } from "../../../../src/kubernetes/kubeadm-config.ts";
import { kubeletConfiguration, kubeletFiles } from "../../../../src/kubernetes/kubelet.ts";
import { nodeLayout } from "../../../../src/kubernetes/layout.ts";
import { wantedNode } from "../../../../src/kubernetes/node-object.ts";
import { afterAdoption, dialling, find, kubeletConfig, manifest, serverFlags } from "./support.ts";

const audited = {
  server: manifest("kube-apiserver", [...serverFlags, "--audit-policy-file=/in/policy.yaml", "--profiling=False"], {
    "/in": "/srv/audit",
  }),
  files: { cp: { "/srv/audit/policy.yaml": "rules: []" } },
};

describe("the control plane", () => {
  const inputs = async (variables: object) => {
    const { review, cp } = await afterAdoption(variables, audited);
    return componentInputs(review, cp, "kube-apiserver");
  };

  test("gets no default of kubekeel's, and keeps its release", async () => {
    const { review, cp } = await afterAdoption();
    expect(clusterConfiguration(review, cp)).toMatchObject({ clusterName: "shop", kubernetesVersion: "v1.30.4" });
    const { apiServer, controllerManager, scheduler, networking } = clusterConfiguration(review, cp);
    expect([apiServer, controllerManager, scheduler].map(({ extraArgs }) => extraArgs)).toEqual([
      {},
      {},
      { "kube-api-qps": "61" },
    ]);
    expect(networking).toBeUndefined();
  });

  test("its configuration follows kubeadm's API into the next release", async () => {
    const { review, cp } = await afterAdoption({ kube_version: "1.31.0" });
    const { apiServer, scheduler } = clusterConfiguration(review, cp);
    expect(scheduler.extraArgs).toEqual([{ name: "kube-api-qps", value: "61" }]);
    expect(apiServer).not.toHaveProperty("timeoutForControlPlane");
  });

  test("an inventory that says what runs changes nothing, and one that differs does", async () => {
    const same = { authorization_modes: ["Node", "RBAC"], kube_profiling: false, audit_policy_custom_rules: [] };
    expect(await inputs(same)).toBe(await inputs({}));
    expect(await inputs({ kube_profiling: true })).toContain('"profiling":"true"');
    expect(await inputs({ kube_profiling: true })).not.toContain("False");
  });

  test("a feature stays on its own file, with a warning, until that is forgotten", async () => {
    const { spec } = await afterAdoption({ kubernetes_audit: true }, audited);
    expect(spec.kubernetes.apiServer.files).toEqual([]);
    expect(spec.warnings).toContainEqual(
      expect.objectContaining({ fix: expect.stringContaining("kube-apiserver.audit-policy-file") }),
    );
    const forgetting = { kubernetes_audit: true, kubekeel_forget: ["kube-apiserver.audit-policy-file"] };
    expect(await inputs(forgetting)).toContain("apiserver-audit-policy.yaml");
    expect(await inputs(forgetting)).not.toContain("/in/policy.yaml");
  });

  test.each([
    ["/etc/ssl/certs/login.pem", { kube_oidc_ca_file: "/etc/ssl/certs/login.pem" }],
    ["/etc/kubernetes/pki/login.pem", { kube_oidc_ca_cert: btoa("-----BEGIN CERTIFICATE-----") }],
  ])("OpenID's CA stays at %s", async (path, asked) => {
    const flags = ["--oidc-issuer-url=https://login.example.com", "--oidc-client-id=shop", `--oidc-ca-file=${path}`];
    const { spec } = await afterAdoption(
      { kube_oidc_auth: true, kube_oidc_url: "https://login.example.com", kube_oidc_client_id: "shop", ...asked },
      { server: manifest("kube-apiserver", [...serverFlags, ...flags], { "/etc/ssl/certs": "/etc/ssl/certs" }) },
    );
    expect(spec.kubernetes.apiServer).toEqual({ args: {}, volumes: [], files: [], forgotten: [] });
  });

  test("a new host copies its peers' edits and files, and is refused if none has a file", async () => {
    const { review, nodes, cp2 } = await afterAdoption({}, audited, { kube_control_plane: ["cp", "cp2"] });
    expect(amendmentsOf(review, cp2, "kube-apiserver").mounts).toHaveProperty("/in");
    expect(copiedFiles(review.kubernetes, cp2, nodes)).toMatchObject([
      { path: "/srv/audit/policy.yaml", content: "rules: []" },
    ]);
    expect(() => copiedFiles(review.kubernetes, cp2, [cp2])).toThrow(/policy\.yaml/);
  });

  test("a Node gets no taint that it lacked, until its roles change", async () => {
    const { cp } = await afterAdoption();
    expect(wantedNode(cp, "1.30.4", undefined).taints).toEqual([]);
    const moved = { ...cp, inherited: { ...cp.inherited, adopted: { ...cp.inherited.adopted, worker: true } } };
    expect(wantedNode(moved, "1.30.4", undefined).taints).toHaveLength(1);
  });
});

test("edits to a manifest are made again on the next release's, and on another host", () => {
  const rendered = manifest("a", ["--kept=1", "--dropped=1", "--issuer=x"], {}, { resources: { cpu: 1 } });
  const found = manifest(
    "a",
    ["--kept=1", "--issuer=z", "--issuer=y", "--bind-address=10.0.0.1"],
    { "/in": "/out" },
    { env: [{ name: "A" }] },
  );
  const amendments = amendmentsBetween(rendered, found, "10.0.0.1");
  expect(parse(amendManifest(stringify(rendered), placed(amendments, "10.0.0.1")))).toEqual(found);

  const next = manifest("a", ["--kept=2", "--dropped=1", "--issuer=x", "--new=1"]);
  const [{ command }] = parse(amendManifest(stringify(next), placed(amendments, "10.0.0.9"))).spec.containers;
  expect(command).toEqual(["a", "--kept=2", "--issuer=z", "--issuer=y", "--new=1", "--bind-address=10.0.0.9"]);
});

describe("a kubelet", () => {
  const written = async (variables: object) => {
    const { review, w } = await afterAdoption(variables, { kubeletFlags: ["--v=4"] });
    return Object.fromEntries(kubeletFiles(review, w).map(({ path, content }) => [path.replace(/.*\//, ""), content]));
  };

  test("keeps its files while the inventory asks for nothing else", async () => {
    expect(await written({})).toEqual({});
    expect(await written({ kube_log_level: 4, kubelet_config_extra_args: { cgroupDriver: "cgroupfs" } })).toEqual({});
  });

  test("a setting is laid over its own configuration, and a flag added to its own", async () => {
    const files = await written({ kubelet_max_pods: 50, kubelet_custom_flags: ["--event-burst 3"] });
    expect(parse(files["config.yaml"])).toEqual({ ...kubeletConfig, maxPods: 50 });
    expect(files["zz-kubekeel.conf"]).toMatch(
      /=\/usr\/bin\/kubelet \$KUBELET_KUBEADM_ARGS --kubeconfig=.* --v=4 --event-burst=3\n$/,
    );
    expect(files["zz-kubekeel.conf"]).not.toContain("cloud-provider");
  });

  test("its file is read as it reads it", async () => {
    const text = `${stringify(kubeletConfig)}maxPods: 110\nfailSwapOn: no\nmaxPods: 200\n`;
    const changes = { files: { w: { "/var/lib/kubelet/config.yaml": text } } };
    expect(find(changes).obstacles).toEqual([]);
    const { review, w } = await afterAdoption({}, changes);
    expect(w.kubeletConfig).toMatchObject({ maxPods: 200, failSwapOn: false });
    expect(kubeletFiles(review, w)).toEqual([]);
  });

  test("it loses the flag that 1.35 refuses, and those that are forgotten", async () => {
    const files = await written({ kube_version: "1.35.0", kubekeel_forget: ["kubelet.v"] });
    expect(files["kubeadm-flags.env"]).toBe('KUBELET_KUBEADM_ARGS="--cloud-provider=external"\n');
    expect(files["zz-kubekeel.conf"]).not.toContain("--v=");
  });

  test("a new one has its peers' DNS address and flags, and the driver of kubekeel's runtime", async () => {
    const { review, w2 } = await afterAdoption(
      {},
      { kubeletFlags: ["--node-ip=10.0.0.2"] },
      { kube_node: ["w", "w2"] },
    );
    const config = kubeletConfiguration(review.kubernetes, w2);
    expect(config).toMatchObject({ clusterDNS: ["169.254.25.10"], cgroupDriver: "systemd" });
    expect(config).not.toHaveProperty("kubeReserved");
    expect(w2.kubeletFlags).toEqual(["--cloud-provider=external"]);
  });
});

describe("the pod network", () => {
  const managing = (...flags: string[]) => ({ manager: manifest("kube-controller-manager", flags) });

  test.each([
    ["calico", "cilium", "cilium"],
    ["cni", "cilium", "cni"],
    ["none", undefined, "none"],
  ])("where the inventory has %s and the hosts %s, it is noted as %s", async (listedPlugin, plugin, noted) => {
    const { spec } = await afterAdoption({}, { plugin, objects: { listedPlugin } });
    expect(spec.kubernetes.network.plugin).toBe(noted);
  });

  test("the size of a node's subnet is fixed only where Kubernetes gives those out", async () => {
    const noted = async (allocates: boolean) => {
      const { spec, w } = await afterAdoption({}, managing(`--allocate-node-cidrs=${allocates}`));
      return nodeLayout(spec.kubernetes, w, w.observed.spec).nodePrefixLength;
    };
    expect([await noted(true), await noted(false)]).toEqual([24, 0]);
  });

  test("a subnet that holds the hosts is only warned of", async () => {
    const { spec } = await afterAdoption({}, managing("--cluster-cidr=10.0.0.0/16"));
    expect(spec.warnings).toContainEqual(expect.objectContaining({ code: "subnets-overlap" }));
  });
});

test("a client keeps its server until that host leaves, or the inventory brings a balancer", async () => {
  const kept = async (variables: object, groups = {}) => {
    const { review, w } = await afterAdoption(variables, {}, groups);
    return keptServer(review, w, "https://10.0.0.1:6443") !== undefined;
  };
  expect(await kept({})).toBe(true);
  expect(await kept({}, { kube_control_plane: ["cp2"] })).toBe(false);
  expect(await kept({ loadbalancer_apiserver_localhost: true })).toBe(false);
  expect(await kept({ loadbalancer_apiserver: { address: "10.0.0.100" } })).toBe(false);
});

test.each([
  [
    "nginx",
    "server {\n  server 10.0.0.1:6443;\n  server 10.0.0.2:6443;\n}\n",
    "server {\n  server 10.0.0.3:6443;\n  server 10.0.0.2:6443;\n}\n",
  ],
  [
    "haproxy",
    "  server a 10.0.0.1:6443 check\n  server b 10.0.0.2:6443 check\n",
    "  server api-10-0-0-3-6443 10.0.0.3:6443 check\n  server b 10.0.0.2:6443 check\n",
  ],
])("only the list of servers changes in an adopted %s", (type, before, after) => {
  const node = { host: "w", observed: { files: new Map([["/conf", before]]) } };
  const listing = (...hosts: string[]) =>
    adoptedBalancerConfig(
      node,
      { type, configFile: "/conf" },
      hosts.map((host) => ({ host, port: 6443 })),
    ).content;
  expect(listing("10.0.0.2", "10.0.0.1")).toBe(before);
  expect(listing("10.0.0.2", "10.0.0.3")).toBe(after);
});

test("kube-proxy keeps its image and fields, and a field that leaves the inventory goes", async () => {
  const describeWith = async (variables: object, applied = {}) => {
    const objects = {
      applied,
      proxyImage: "mirror/kube-proxy:v1.30.1",
      proxyKubeconfig: dialling("https://10.0.0.1:6443"),
      proxyConfiguration: stringify({ mode: "", ipvs: { strictARP: true, scheduler: "lc", tcpTimeout: "15m0s" } }),
    };
    return describeAdoptedProxy({ ...(await afterAdoption(variables)), health: { objects } }, "https://other:6443");
  };
  expect(await describeWith({ kube_proxy_mode: "iptables", kube_proxy_strict_arp: true })).toMatchObject({
    isPresent: true,
  });
  expect(await describeWith({ kube_proxy_tcp_timeout: "900s" })).toMatchObject({ isPresent: true });
  expect(await describeWith({ kube_proxy_tcp_timeout: "901s" })).toMatchObject({ isPresent: false });
  expect((await describeWith({ kube_version: "1.31.0" })).actions).toEqual([
    { type: "amend-proxy", image: "registry.k8s.io/kube-proxy:v1.31.0", data: {} },
  ]);
  const applied = { "kube-proxy": stringify({ configuration: { ipvs: { scheduler: "lc" } } }) };
  const [{ data }] = (await describeWith({}, applied)).actions;
  expect(parse(data["config.conf"]).ipvs).toEqual({ strictARP: true, tcpTimeout: "15m0s" });
});

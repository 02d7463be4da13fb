import { readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { describe, expect, test } from "vitest";
import { Manifest } from "../../../../src/kubernetes/network/manifest.ts";
import { networkDownloads, networkPorts, renderNetwork } from "../../../../src/kubernetes/network/packaged.ts";
import { problemOf, scratchDir } from "../../artifacts/servers.ts";
import { calico, cilium, cluster, envOf, find, fixtures, flannel, imagesIn } from "./inputs.ts";

/** Cilium needs helm, so its rendering is tested in test/hosts. */
async function render(network, { edit = (text) => text, ...changes } = {}) {
  const path = join(await scratchDir(), "manifest");
  const fetch = async (download) => {
    expect(networkDownloads(network)).toContainEqual(download);
    await writeFile(path, edit(await readFile(join(fixtures, basename(download.url)), "utf8")));
    return { path };
  };
  return renderNetwork({ ...cluster, ...changes, network }, { fetch });
}

const nodePod = (objects) => objects.at(-1).spec.template;
const configOf = (objects) => objects.find(({ kind }) => kind === "ConfigMap").data;

describe("calico", () => {
  test.each([
    ["vxlan", false, { ipip: "Never", vxlan: "Always", backend: "vxlan" }],
    ["vxlan", true, { ipip: "Never", vxlan: "CrossSubnet", backend: "vxlan" }],
    ["ipip", false, { ipip: "Always", vxlan: "Never", backend: "bird" }],
    ["ipip", true, { ipip: "CrossSubnet", vxlan: "Never", backend: "bird" }],
    ["none", true, { ipip: "Never", vxlan: "Never", backend: "bird" }],
  ])("%s, across subnets only: %s", async (encapsulation, crossSubnetOnly, { ipip, vxlan, backend }) => {
    const objects = await render(calico({ encapsulation, crossSubnetOnly }));
    const [node] = nodePod(objects).spec.containers;
    expect(envOf(node)).toMatchObject({ CALICO_IPV4POOL_IPIP: ipip, CALICO_IPV4POOL_VXLAN: vxlan, UNTOUCHED: "kept" });
    expect(node.env).toHaveLength(Object.keys(envOf(node)).length);
    expect(configOf(objects).calico_backend).toBe(backend);
    for (const probe of [node.livenessProbe, node.readinessProbe]) {
      expect(probe.exec.command.join().includes("bird")).toBe(backend === "bird");
    }
  });

  test("takes the pool and the MTU", async () => {
    const objects = await render(calico({ blockSize: 24, natOutgoing: false, mtu: 1400 }));
    expect(configOf(objects).veth_mtu).toBe("1400");
    expect(envOf(nodePod(objects).spec.containers[0])).toMatchObject({
      CALICO_IPV4POOL_CIDR: "10.233.64.0/18",
      CALICO_IPV4POOL_BLOCK_SIZE: "24",
      CALICO_IPV4POOL_NAT_OUTGOING: "false",
    });
  });

  test("in etcd, uses each node's own certificate and no Secret", async () => {
    const objects = await render(calico({ datastore: "etcd" }));
    const [ca, cert, key] = ["ca_cert.crt", "cert.crt", "key.pem"].map((name) => `/etc/calico/certs/${name}`);
    const etcd_endpoints = "https://192.0.2.1:2379,https://192.0.2.2:2379";
    expect(configOf(objects)).toMatchObject({ etcd_endpoints, etcd_ca: ca, etcd_cert: cert, etcd_key: key });
    expect(JSON.parse(configOf(objects).cni_network_config)).toEqual({ ca, cert, key });
    expect(JSON.stringify(objects)).not.toMatch(/secret|etcd-certs/i);

    const controllers = find(objects, "Deployment", "calico-kube-controllers").spec.template;
    for (const { spec } of [nodePod(objects), controllers]) {
      expect(spec.volumes.map(({ hostPath }) => hostPath.path)).toEqual([ca, cert, key]);
      expect(spec.containers[0].volumeMounts.map(({ mountPath }) => mountPath)).toEqual([ca, cert, key]);
    }
    expect(controllers.spec.containers[0].securityContext).toEqual({ runAsNonRoot: false, runAsUser: 0 });
  });

  test("the order of etcd's members changes nothing", async () => {
    const network = calico({ datastore: "etcd" });
    const etcd = { endpoints: cluster.etcd.endpoints.toReversed() };
    expect(await render(network, { etcd })).toEqual(await render(network));
  });
});

describe("flannel", () => {
  test("takes the subnet, the backend and the MTU", async () => {
    const objects = await render(flannel({ backend: "wireguard", mtu: 1400 }));
    expect(JSON.parse(configOf(objects)["net-conf.json"])).toEqual({
      Network: "10.233.64.0/18",
      Backend: { Type: "wireguard", MTU: 1400 },
    });
  });

  test.each([
    [undefined, "--iface=$(NODE_ADDRESS)"],
    ["eth1", "--iface=eth1"],
    ["$(POD_NAME)", "--iface=$$(POD_NAME)"],
  ])("the interface %s gives %s", async (name, flag) => {
    const objects = await render(flannel({ interface: name }));
    expect(nodePod(objects).spec.containers[0].args).toEqual(["--kube-subnet-mgr", flag]);
  });

  test("runs the release asked for, from the inventory's registry", async () => {
    const registryRewrites = { "ghcr.i": "wrong.test", "ghcr.io": "registry.test:5000/github/" };
    expect(imagesIn(await render(flannel({ version: "0.28.0", registryRewrites })))).toEqual([
      "registry.test:5000/github/flannel-io/flannel-cni-plugin:v1.0.0",
      "registry.test:5000/github/flannel-io/flannel:v0.28.0",
      "registry.test:5000/github/flannel-io/flannel:v0.28.0",
    ]);
  });
});

describe("every manifest", () => {
  test("is ordered so that the DaemonSet finds what it needs, and comes last", async () => {
    const kinds = async (network) => (await render(network)).map(({ kind }) => kind).join(" ");
    expect(await kinds(flannel())).toBe("Namespace ServiceAccount ConfigMap DaemonSet");
    expect(await kinds(calico())).toBe("CustomResourceDefinition ServiceAccount ConfigMap DaemonSet");
    expect(await kinds(calico({ datastore: "etcd" }))).toBe("ServiceAccount ConfigMap Deployment DaemonSet");
  });

  test.each([calico, flannel])("rolls its pods when only its ConfigMap changes (%#)", async (plugin) => {
    expect(nodePod(await render(plugin({ mtu: 1400 })))).not.toEqual(nodePod(await render(plugin())));
  });

  test("may be saved with CRLF and a byte order mark", async () => {
    const edit = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
    expect(await render(calico(), { edit })).toEqual(await render(calico()));
  });

  test.each([
    [calico(), "name: calico-config", "lacks the ConfigMap calico-config"],
    [calico(), "veth_mtu", "lacks veth_mtu"],
    [calico(), "livenessProbe", "lacks the command probes"],
    [calico(), "- name: calico-node", "lacks the container calico-node"],
    [calico({ datastore: "etcd" }), "__ETCD_KEY_FILE", "lacks __ETCD_KEY_FILE__"],
    [calico({ datastore: "etcd" }), "name: etcd-certs", "lacks the volume etcd-certs"],
    [flannel(), "net-conf.json", "lacks net-conf.json"],
    [flannel(), "namespace: kube-flannel", "in the namespace kube-flannel"],
    [flannel(), "template", "lacks a pod"],
    [flannel(), "apiVersion", "no Kubernetes object"],
    [flannel(), "}]", "is not YAML"],
  ])("is refused if a part to edit has moved (%#)", async (network, part, cause) => {
    const edit = (text) => (text.includes(part) ? text.replaceAll(part, `${part}-moved`) : `${text}${part}`);
    const problem = await problemOf(render(network, { edit }));
    expect(problem).toMatchObject({ code: "artifact-invalid", cause: expect.stringContaining(cause) });
  });

  test.each([calico({ version: "3.20.6" }), flannel({ version: "../../x" }), cilium({ version: "1.20" })])(
    "of $plugin $version is refused before any download",
    async (network) => {
      expect((await problemOf(renderNetwork({ ...cluster, network }, {}))).code).toBe("version-unsupported");
    },
  );

  test("of calico 3.32 is refused where the API server would reject it", async () => {
    const network = calico({ version: "3.32.1" });
    expect((await problemOf(render(network, { kubernetesVersion: "1.29.4" }))).cause).toContain(
      "needs Kubernetes 1.31",
    );
    expect(await render(network, { kubernetesVersion: "1.31.0" })).not.toEqual([]);
    expect(await render(calico(), { kubernetesVersion: "1.28.15" })).not.toEqual([]);
  });

  test("is read as Kubernetes reads YAML", () => {
    const yaml = "{apiVersion: v1, kind: A, metadata: {name: a}, mode: 0400, flag: yes, day: 2020-01-02, at: 12:30}";
    expect(new Manifest("a", yaml).object("A", "a")).toMatchObject({
      mode: 256,
      flag: true,
      day: "2020-01-02",
      at: "12:30",
    });
  });

  test.each([
    ["busybox:1", "hub.test/library/busybox:1"],
    ["calico/node:1", "hub.test/calico/node:1"],
    ["docker.io/calico/node:1@sha256:00", "hub.test/calico/node:1@sha256:00"],
    ["localhost/node:1", "localhost/node:1"],
    ["quay.io/calico/node:1", "quay.io/calico/node:1"],
  ])("has %s pulled as %s where Docker Hub is replaced", (image, expected) => {
    const spec = { jobTemplate: { spec: { template: { spec: { containers: [{ image }] } } } } };
    const manifest = new Manifest("a", JSON.stringify({ apiVersion: "v1", kind: "A", metadata: { name: "a" }, spec }));
    manifest.rewriteRegistries({ "docker.io": "hub.test" });
    expect(imagesIn(manifest.ofKind("A"))).toEqual([expected]);
  });
});

test.each([
  [calico(), "4789/udp"],
  [calico({ encapsulation: "ipip" }), "179/tcp"],
  [flannel(), "8472/udp"],
  [flannel({ backend: "host-gw" }), ""],
  [cilium({ tunnel: "geneve" }), "6081/udp 4240/tcp"],
  [cilium({ tunnel: "disabled" }), "4240/tcp"],
])("ports between nodes (%#)", (network, expected) => {
  const ports = networkPorts(network).map(({ port, protocol }) => `${port}/${protocol}`);
  expect(ports.join(" ")).toBe(expected);
});

test.each([calico(), calico({ datastore: "etcd" }), flannel(), cilium()])(
  "the default release of $plugin has a checksum",
  (network) => {
    for (const download of networkDownloads(network)) expect(download.sha256 ?? download.checksumUrl).toBeDefined();
  },
);

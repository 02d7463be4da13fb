import { execFileSync } from "node:child_process";
import { copyFile, mkdir, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { mirrorPath } from "../../src/artifacts/catalogue.ts";
import { digestOfFile, expectedChecksum } from "../../src/artifacts/checksums.ts";
import { openStore } from "../../src/artifacts/store.ts";
import { networkDaemonSet, networkDownloads, renderNetwork } from "../../src/kubernetes/network/packaged.ts";
import { type ApiServer, startApiServer } from "../support/api-server.ts";
import { problemOf } from "../unit/artifacts/servers.ts";
import {
  calico,
  cilium,
  cluster,
  envOf,
  find,
  fixtures,
  flannel,
  imagesIn,
} from "../unit/kubernetes/network/inputs.ts";

// No plugin's pods run here. These tests show that a real API server takes what kubekeel renders.

const releasesMirror = process.env.KUBEKEEL_TEST_NETWORK_MIRROR;
const helmTool = fileURLToPath(new URL("../../node_modules/.cache/tools/helm", import.meta.url));

let api: ApiServer;
let fixturesMirror: string;

beforeAll(async () => {
  fixturesMirror = await mkdtemp(join(tmpdir(), "kubekeel-network-"));
  const place = async (download) => {
    const path = join(fixturesMirror, mirrorPath(download));
    await mkdir(dirname(path), { recursive: true });
    return path;
  };
  for (const download of [calico(), calico({ datastore: "etcd" }), flannel()].flatMap(networkDownloads)) {
    await copyFile(join(fixtures, basename(download.url)), await place(download));
  }
  const [chart, helm] = networkDownloads(cilium());
  execFileSync("tar", ["-czf", await place(chart), "-C", fixtures, "cilium"]);
  execFileSync("tar", ["-I", "gzip -1", "-cf", await place(helm), "-C", helmTool, "bin/helm"]);
  api = await startApiServer();
});

afterAll(async () => {
  await api?.stop();
  await rm(fixturesMirror, { recursive: true, force: true });
});

const onList = (args, items) =>
  api.kubectl([...args, "--filename=-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));

async function apply(objects) {
  const args = ["apply", "--server-side", "--field-manager=kubekeel", "--validate=strict", "--output=json"];
  return JSON.parse(await onList(args, objects)).items;
}

/** Nothing here finalises a Namespace or cleans up after a definition, so those stay. */
function removeAfterTest(objects) {
  const removable = objects.filter(({ kind }) => !["Namespace", "CustomResourceDefinition"].includes(kind));
  onTestFinished(() => onList(["delete", "--wait=false", "--ignore-not-found"], removable));
}

/** The API server fills in a definition's status by itself, which moves its resourceVersion. */
const revisions = (live) =>
  live.map(({ kind, metadata }) => metadata[kind === "CustomResourceDefinition" ? "generation" : "resourceVersion"]);

function podsOf(objects) {
  return objects.flatMap(({ metadata: { name, namespace }, spec }) => {
    const template = (spec?.jobTemplate?.spec ?? spec)?.template;
    const metadata = { ...template?.metadata, name, namespace };
    return template ? [{ apiVersion: "v1", kind: "Pod", metadata, spec: template.spec }] : [];
  });
}

const sources = [
  { name: "fixtures in the shape of the makers' releases", mirror: () => fixturesMirror, skip: false },
  { name: "the releases in KUBEKEEL_TEST_NETWORK_MIRROR", mirror: () => releasesMirror, skip: !releasesMirror },
];

for (const { name, mirror, skip } of sources) {
  const store = () => openStore({ cacheDir: fixturesMirror, mirror: mirror(), rewrites: {}, env: {} });
  const render = (network, changes?) =>
    renderNetwork({ ...cluster, kubernetesVersion: api.version, ...changes, network }, store());
  const ciliumConfig = async (settings) => find(await render(cilium(settings)), "ConfigMap", "cilium-config").data;

  describe.skipIf(skip)(name, () => {
    test.each([
      ["calico with VXLAN", calico()],
      ["calico with IP-in-IP", calico({ encapsulation: "ipip", crossSubnetOnly: true, mtu: 1400 })],
      ["calico in etcd", calico({ datastore: "etcd", encapsulation: "none" })],
      ["flannel", flannel({ interface: "eth1" })],
      ["cilium", cilium()],
      ["cilium in place of kube-proxy", cilium({ tunnel: "disabled", replacesKubeProxy: true })],
      ["cilium with Hubble", cilium({ values: { hubble: { enabled: true, relay: { enabled: true } } } })],
    ])("%s is accepted, its pods are admitted, and a second run writes nothing", async (_, plugin) => {
      const network = { ...plugin, registryRewrites: { "quay.io": "registry.test", "ghcr.io": "registry.test" } };
      const objects = await render(network);
      removeAfterTest(objects);
      const live = await apply(objects);

      expect(live).toHaveLength(objects.length);
      expect(live.at(-1)).toMatchObject({ kind: "DaemonSet", metadata: networkDaemonSet(network) });
      expect(JSON.stringify(live)).toContain(cluster.podSubnet);
      expect(new Set(imagesIn(live).map((image) => image.split("/")[0]))).toEqual(new Set(["registry.test"]));
      const admitted = await onList(["create", "--dry-run=server", "--output=name"], podsOf(objects));
      expect(admitted).toContain(`pod/${networkDaemonSet(network).name}`);
      expect(revisions(await apply(await render(network)))).toEqual(revisions(live));
    });

    test("cilium takes the cluster's settings, and the inventory's values over them", async () => {
      expect(await ciliumConfig({ tunnel: "geneve", mtu: 1400 })).toMatchObject({
        "cluster-pool-ipv4-cidr": cluster.podSubnet,
        "cluster-pool-ipv4-mask-size": "25",
        "routing-mode": "tunnel",
        "tunnel-protocol": "geneve",
        "kube-proxy-replacement": "false",
        mtu: "1400",
      });
      const values = { MTU: 1300, ipam: { operator: { clusterPoolIPv4MaskSize: 27 } } };
      expect(await ciliumConfig({ tunnel: "disabled", replacesKubeProxy: true, mtu: 1400, values })).toMatchObject({
        "cluster-pool-ipv4-cidr": cluster.podSubnet,
        "cluster-pool-ipv4-mask-size": "27",
        "routing-mode": "native",
        "ipv4-native-routing-cidr": cluster.podSubnet,
        "kube-proxy-replacement": "true",
        mtu: "1300",
      });
    });

    test("cilium's agent is fitted to the API endpoint and the Kubernetes release", async () => {
      const agent = async (kubernetesVersion) => (await render(cilium(), { kubernetesVersion })).at(-1).spec.template;
      const [old, current] = [await agent("1.29.4"), await agent("1.34.3")];
      const endpoint = { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: "6443" };
      expect(envOf(current.spec.containers[0])).toMatchObject(endpoint);
      expect(JSON.stringify(old.metadata)).toContain("apparmor");
      expect(JSON.stringify(current.metadata)).not.toContain("apparmor");
    });

    test("Hubble's keys are left to a job that runs once, and that a change replaces", async () => {
      const values = { hubble: { enabled: true } };
      const before = await render(cilium({ values }));
      const after = await render(cilium({ values, registryRewrites: { "quay.io": "registry.test" } }));
      removeAfterTest([...before, ...after]);
      expect(before.filter(({ kind }) => kind === "Secret")).toEqual([]);

      const jobOf = async (objects) => (await apply(objects)).find(({ kind }) => kind === "Job");
      const [first, second] = [await jobOf(before), await jobOf(after)];
      expect(first.spec.ttlSecondsAfterFinished).toBeUndefined();
      expect(second.metadata.name).not.toBe(first.metadata.name);
    });

    test("values with which the chart would draw new keys at each run are refused", async () => {
      const values = { hubble: { enabled: true, tls: { auto: { method: "helm" } } } };
      const problem = await problemOf(render(cilium({ values })));
      expect(problem).toMatchObject({ code: "setting-unsupported", cause: expect.stringContaining("cilium-ca") });
    });

    test("values that the chart rejects are refused with its reason, and without their secrets", async () => {
      const values = { routingMode: 7, tls: { ca: { key: "hunter2" } } };
      const problem = await problemOf(render(cilium({ values })));
      expect(problem.code).toBe("setting-invalid");
      expect(problem.details.join()).toContain("routingMode");
      expect(problem.details.join()).not.toContain("hunter2");
    });
  });
}

test.skipIf(!releasesMirror)(
  "the makers' releases match the checksums that upstream downloads are held to",
  async () => {
    const digestOf = (download) => digestOfFile(join(releasesMirror, mirrorPath(download)));
    for (const download of [calico(), calico({ datastore: "etcd" }), flannel()].flatMap(networkDownloads)) {
      expect(await digestOf(download)).toBe(download.sha256);
    }
    const [chart] = networkDownloads(cilium());
    const index = await readFile(join(releasesMirror, mirrorPath({ url: chart.checksumUrl })), "utf8");
    expect(await digestOf(chart)).toBe(expectedChecksum(index, basename(chart.url), "the index").digest);
  },
);

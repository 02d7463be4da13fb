import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { mirrorPath } from "../../src/artifacts/catalogue.ts";
import { openStore } from "../../src/artifacts/store.ts";
import { apply, type CreatedBundle } from "../../src/index.ts";
import {
  applied,
  changed,
  converged,
  inventoryOf,
  kubekeel,
  type Options,
  onEach,
  patience,
  refusal,
} from "../support/cluster.ts";
import { kubectlOn } from "../support/kubernetes.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { buildIn, startRegistry } from "../support/registry.ts";
import { serveUpstream } from "../support/upstream-server.ts";

// The bundle is made from Debian's docker-registry and a file server. Both are gone before any host is touched.

const all = ["node1", "node2", "node3"];
const groups = { etcd: ["node3"], kube_control_plane: ["node1"], kube_node: ["node2"] };
let lab: TestLab;
let options: Options;
let made: CreatedBundle;

beforeAll(async () => {
  lab = await startLab({ hosts: all.length, kubernetes: true });
  const { kube_version, coredns_version, etcd_version, haproxy_image_tag } = lab.settings;
  const registry = await startRegistry(join(lab.scratch, "registry"));
  const files = await serveUpstream(lab, "loopback");
  try {
    const images = [
      ...["apiserver", "controller-manager", "scheduler", "proxy"].map((part) => [`kube-${part}`, `v${kube_version}`]),
      ["pause", "3.10.1"],
      ["coredns/coredns", `v${coredns_version}`],
      ["library/haproxy", haproxy_image_tag],
      ["coreos/etcd", `v${etcd_version}`],
    ];
    for (const [index, [name, tag]] of images.entries()) {
      const own = buildIn(join(lab.mirror, mirrorPath({ image: `${name}:${tag}` })));
      const other = { architecture: "s390x", layers: [Buffer.from("for another machine")] };
      await registry.push(`private/${name}`, tag, [other, own], index % 2 ? "oci" : "docker");
    }
    const repository = `${registry.host}/private`;
    options = await inventoryOf(lab, groups, {
      github_url: `${files.url}/github.com`,
      dl_k8s_io_url: `${files.url}/dl.k8s.io`,
      kube_image_repo: repository,
      docker_image_repo: repository,
      quay_image_repo: repository,
      etcd_deployment_type: "podman",
      etcd_election_timeout: 5000,
    });
    process.env.REGISTRY_AUTH_FILE = registry.loginFile;
    const { status, stdout, stderr } = await kubekeel(
      ["bundle", "--json", "-o", join(lab.scratch, "offline.tar")],
      options,
    );
    expect(status, stderr).toBe(0);
    made = JSON.parse(stdout);
  } finally {
    registry.stop();
    files.stop();
  }
  rmSync(options.cacheDir, { recursive: true });
  options = { ...options, mirror: made.location };
});
afterAll(() => lab?.down());

test("the bundle's checksum is the one that was printed", () => {
  expect(execFileSync("sha256sum", [made.location]).toString()).toContain(made.sha256);
});

test("a bundle that is cut short, or for other versions, is refused with no host changed", async () => {
  const cut = join(lab.scratch, "cut.tar");
  copyFileSync(made.location, cut);
  truncateSync(cut, Math.floor(made.size / 2));
  const damage = await refusal(apply({ ...options, mirror: cut }));
  expect(damage).toMatchObject([
    { code: "bundle-damaged", details: expect.arrayContaining([expect.stringContaining("pause")]) },
  ]);
  rmSync(cut);

  const lacks = await refusal(apply(changed(options, { runc_version: "1.2.0", coredns_version: "1.11.3" })));
  expect(lacks.map(({ code, cause }) => `${code}: ${cause}`).sort()).toEqual([
    expect.stringMatching(/^bundle-incomplete: .*coredns:v1.11.3/),
    expect.stringMatching(/^bundle-incomplete: .*runc 1.2.0/),
  ]);
  expect(await onEach(lab, all, "ls /var/lib/kubekeel 2>/dev/null || true")).toEqual(["", "", ""]);
});

test("the bundle alone builds the cluster", async () => {
  await applied(options);
  expect((await converged(options)).nodes).toMatchObject([{ ready: true }, { ready: true }]);
  expect(await lab.exec("node3", "podman ps --format '{{.Image}}'")).toContain("/private/coreos/etcd:");
});

test("the kubelet finds an image that is pinned by digest", async () => {
  const registry = await startRegistry(join(lab.scratch, "registry"));
  const builds = [buildIn(join(lab.mirror, "images/busybox_lab.tar")), { architecture: "s390x", layers: [] }];
  const image = `${registry.host}/busybox:lab@${await registry.push("busybox", "lab", builds)}`;
  const store = openStore({ cacheDir: options.cacheDir, rewrites: {}, env: {} });
  const { path } = await store.fetch({ image, architecture: made.architectures[0] }).finally(registry.stop);
  await lab.exec("node2", "ctr -n k8s.io images import -", readFileSync(path));

  const kubectl = kubectlOn(lab, "node1");
  await kubectl(`run pinned --image ${image} --restart Never --command -- /bin/true`);
  await expect.poll(() => kubectl("get pod pinned -o jsonpath={.status.phase}"), patience).toBe("Succeeded");
});

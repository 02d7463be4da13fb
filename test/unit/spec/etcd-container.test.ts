import { expect, test } from "vitest";
import { separateEtcd, specOf } from "./support.ts";

const etcdAlone = { hosts: "[etcd]\ne[1:3]\n" };
const digest = `@sha256:${"0".repeat(64)}`;

test.each([
  [{}, "quay.io/coreos/etcd:v3.5.33"],
  [{ quay_image_repo: "registry.example:5000" }, "registry.example:5000/coreos/etcd:v3.5.33"],
  [{ etcd_image_repo: "registry.k8s.io/etcd", etcd_image_tag: "3.5.33-0" }, "registry.k8s.io/etcd:3.5.33-0"],
  [{ etcd_image_repo: "team/etcd" }, "docker.io/team/etcd:v3.5.33"],
  [{ etcd_image: "etcd:patched" }, "docker.io/library/etcd:patched"],
  [{ osm_etcd_image: `localhost/etcd${digest}` }, `localhost/etcd${digest}`],
])("%j names the image %s", async (variables, image) => {
  const spec = await specOf({ etcd_deployment_type: "podman", etcd_version: "3.5.33", ...variables }, etcdAlone);
  expect(spec.hosts[0].etcdContainer).toEqual({ runtime: "podman", image });
  expect(spec.warnings).toEqual([]);
});

test("a host of etcd alone takes containerd's settings and versions", async () => {
  const variables = { containerd_version: "1.7.24", containerd_storage_dir: "/srv/containerd" };
  const spec = await specOf({ etcd_deployment_type: "containerd", ...variables }, etcdAlone);
  expect(spec.hosts[0].etcdContainer.containerd.rootDir).toBe("/srv/containerd");
  expect(spec.versions.containerd).toBe("1.7.24");
  expect(spec.remembered.defaults).toMatchObject({ containerd_version: "1.7.24", runc_version: spec.versions.runc });
});

test("a node's member uses the node's containerd, and other hosts get no container", async () => {
  const stacked = await specOf({ etcd_deployment_type: "containerd" });
  expect(stacked.hosts[0].etcdContainer).toMatchObject({ runtime: "containerd", containerd: undefined });
  const separate = await specOf({ etcd_deployment_type: "docker" }, { hosts: separateEtcd });
  expect(separate.hosts.filter((host) => host.etcdContainer).map(({ name }) => name)).toEqual(["e1", "e2", "e3"]);
});

test("a cluster on the hosts remembers nothing of containers", async () => {
  const { defaults } = (await specOf({}, etcdAlone)).remembered;
  expect(Object.keys(defaults).filter((name) => /containerd|runc|image|deployment/.test(name))).toEqual([]);
});

test.each([
  ["3.5.33", []],
  ["3.6.14", [expect.stringContaining("ETCD_ENABLE_V2")]],
])("etcd %s is not given a variable that it has dropped without a warning", async (etcd_version, causes) => {
  const spec = await specOf({ etcd_version, etcd_extra_vars: { ETCD_ENABLE_V2: true } }, etcdAlone);
  expect(spec.warnings.map(({ cause }) => cause)).toEqual(causes);
});

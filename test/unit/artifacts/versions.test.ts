import { readFile } from "node:fs/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import {
  checkVersions,
  chooseVersions,
  containerdTraits,
  etcdHazard,
  isAtLeast,
  kubeadmEtcdFloor,
  kubernetesTraits,
  releaseSets,
} from "../../../src/artifacts/versions.ts";

const check = (asked, kubernetes = true) => checkVersions(chooseVersions(asked), { kubernetes });

test.each([{}, ...releaseSets.map(({ kubernetes }) => ({ kubernetes }))])("the defaults for %j fit", (asked) => {
  const { etcd, kubernetes } = chooseVersions(asked);
  expect(check(asked)).toEqual([]);
  expect(etcdHazard(etcd)).toBeUndefined();
  expect(isAtLeast(etcd, kubeadmEtcdFloor(kubernetes))).toBe(true);
});

test("defaults follow the Kubernetes minor, and what is asked for stays", () => {
  expect(chooseVersions({ kubernetes: "1.33.4", runc: "1.1.15", etcd: undefined })).toMatchObject({
    kubernetes: "1.33.4",
    runc: "1.1.15",
    etcd: "3.5.33",
    pause: "3.10",
  });
});

test.each([
  ["1.34.3", "3.5.16"],
  ["1.33.4", "3.4.23"],
])("Kubernetes %s and etcd %s pass with what Debian and conda-forge have", (kubernetes, etcd) => {
  const older = { containerd: "1.7.24", runc: "1.1.15", cniPlugins: "1.3.0", coredns: "1.8.4" };
  expect(check({ kubernetes, etcd, ...older })).toEqual([]);
});

test.each([
  [{ kubernetes: "1.27.16" }, "kubernetes", "outside the supported 1.28 to 1.37.x", "1.36.4"],
  [{ kubernetes: "1.38.0" }, "kubernetes", "outside", "1.36.4"],
  [{ kubernetes: "1.3" }, "kubernetes", "not a whole release number", "1.36.4"],
  [{ kubernetes: "1.30" }, "kubernetes", "not a whole release number", "1.30.14"],
  [{ etcd: "3.3.27" }, "etcd", "outside", "3.6.14"],
  [{ etcd: "3.10.0" }, "etcd", "outside", "3.6.14"],
  [{ containerd: "1.6.39" }, "containerd", "outside", "2.3.4"],
  [{ containerd: "1.7.24" }, "containerd", "needs containerd 2.0 or newer", "2.3.4"],
  [{ runc: "1.1.15/../x" }, "runc", "not a whole release number", "1.4.3"],
  [{ pause: "3.1" }, "pause", "outside", "3.10.2"],
])("%j is refused", (asked, component, cause, suggestion) => {
  const fix = `use a release such as ${suggestion}`;
  const problem = { code: "version-unsupported", cause: expect.stringContaining(cause), fix };
  expect(check(asked)).toEqual([{ component, problem }]);
});

test("without Kubernetes only etcd's version counts", () => {
  expect(check({ kubernetes: "1.4.0", etcd: "3.2.32" }, false).map(({ component }) => component)).toEqual(["etcd"]);
});

test("no version that passes can change a URL or a command", () => {
  const text = fc.tuple(fc.constantFrom("", "1.34.3", "1.34"), fc.string()).map((parts) => parts.join(""));
  const isHarmless = (kubernetes) => check({ kubernetes }).length > 0 || /^[\w.-]+$/.test(kubernetes);
  fc.assert(fc.property(text, isHarmless), { seed: 1, numRuns: 500 });
});

test("etcd 3.5.0 to 3.5.5 are hazards", () => {
  const versions = ["3.4.23", "3.5.0", "3.5.2", "3.5.5", "3.5.6", "3.5.16", "3.6.0"];
  expect(versions.filter(etcdHazard)).toEqual(["3.5.0", "3.5.2", "3.5.5"]);
});

test.each([
  ["1.30.14", "3.4.13"],
  ["1.31.13", "3.5.11"],
  ["1.31.14", "3.5.24"],
  ["1.32.0", "3.5.11"],
  ["1.33.4", "3.5.11"],
  ["1.34.1", "3.5.21"],
  ["1.34.3", "3.5.24"],
  ["1.37.0", "3.5.24"],
])("kubeadm %s wants etcd %s", (kubernetes, floor) => {
  expect(kubeadmEtcdFloor(kubernetes)).toBe(floor);
});

test.each(
  [
    [kubernetesTraits, "1.28.15", "1.29.0", "superAdmin", false, true],
    [kubernetesTraits, "1.28.15", "1.29.0", "kubeletClientGroup", "system:masters", "kubeadm:cluster-admins"],
    [kubernetesTraits, "1.30.14", "1.31.0", "kubeadmApi", "v1beta3", "v1beta4"],
    [kubernetesTraits, "1.30.14", "1.31.0", "nftablesProxy", false, true],
    [kubernetesTraits, "1.33.11", "1.34.0", "criSocketAnnotation", true, false],
    [kubernetesTraits, "1.34.11", "1.35.0-rc.1", "refusesCgroupV1", false, true],
    [kubernetesTraits, "1.36.4", "1.37.0", "kubeletClientGroup", "kubeadm:cluster-admins", undefined],
    [containerdTraits, "1.7.34", "2.0.0", "configVersion", 2, 3],
  ].map(([traits, ...row]) => [...row, traits]),
)("from %s to %s, %s changes", (older, newer, trait, before, after, traits) => {
  expect([traits(older)[trait], traits(newer)[trait]]).toEqual([before, after]);
});

test("the docs list the defaults of the table", async () => {
  const page = await readFile(new URL("../../../docs/downloads.md", import.meta.url), "utf8");
  for (const { kubernetes, etcd, containerd, runc, cniPlugins, coredns, pause } of releaseSets) {
    expect(page).toContain(`| ${[kubernetes, etcd, containerd, runc, cniPlugins, coredns, pause].join(" | ")} |`);
  }
});

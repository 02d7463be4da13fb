import { expect, test } from "vitest";
import { checkKubernetesPath, checkRuntimePath, compareReleases } from "../../../src/artifacts/upgrade-paths.ts";

const server = (version) => ({ host: "a", part: "API server", version });
const kubelet = (version, outOfReach) => ({ host: "d", part: "kubelet", version, outOfReach });

test("releases sort by their numbers, with pre-releases first and builds ignored", () => {
  const sorted = ["1.9.11", "1.10.2", "1.10.10", "1.11.0-alpha.2", "1.11.0-rc.2", "1.11.0-rc.10", "1.11.0"];
  expect(sorted.toReversed().sort(compareReleases)).toEqual(sorted);
  expect(compareReleases("v1.33.4+k3s1", "1.33.4")).toBe(0);
});

test.each([
  ["a new cluster", [], undefined],
  ["the next minor", [server("1.33.9"), kubelet("1.31.0")], undefined],
  ["an upgrade that has begun", [server("1.33.4"), server("1.34.3"), kubelet("1.33.4")], undefined],
  ["old kubelets that catch up", [server("1.34.3"), kubelet("1.29.0")], undefined],
  ["a newer kubelet of somebody else's", [server("1.34.3"), kubelet("1.34.5", "it is not ours")], undefined],
  ["an older patch", [server("1.34.4")], "set v to 1.34.4 or newer"],
  ["a newer kubelet", [server("1.34.3"), kubelet("1.34.5")], "set v to 1.34.5 or newer"],
  ["one API server far behind", [server("1.32.1"), server("1.33.4")], "such as 1.33.11, then 1.34.3"],
  ["a kubelet that would be four behind", [server("1.33.4"), kubelet("1.30.1")], "first apply with v at 1.33.4"],
])("Kubernetes 1.34.3 from %s", (_, running, fix) => {
  const fixes = checkKubernetesPath("1.34.3", running, "v").map((problem) => problem.fix);
  expect(fixes).toEqual(fix ? [expect.stringContaining(fix)] : []);
});

test.each([
  ["1.7.24", "1.7.34", undefined],
  ["1.7.34", "2.0.5", undefined],
  ["1.7.34", "2.3.4", undefined],
  ["2.1.4", "2.2.7", undefined],
  ["1.7.34", "2.2.7", "apply these in turn: 2.0.x, then 2.1.x, then 2.2.7"],
  ["1.7.34", "2.4.0", "apply these in turn: 2.3.x, then 2.4.0"],
  ["2.1.4", "2.3.4", "apply these in turn: 2.2.x, then 2.3.4"],
  ["2.0.5", "1.7.34", "set containerd_version to 2.0.5 or newer"],
])("containerd from %s to %s", (from, to, fix) => {
  expect(checkRuntimePath([{ host: "a", program: "containerd", from, to }])[0]?.fix).toBe(fix);
});

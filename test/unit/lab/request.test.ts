import { describe, expect, test } from "vitest";
import { assignRoles, checkedDirectory, checkedName, checkedVersions } from "../../../src/lab/request.ts";
import { labRun, labUp } from "../../../src/operations/lab.ts";

const usage = expect.objectContaining({ code: "usage" });

describe("roles", () => {
  const both = "etcd+control-plane";

  test.each([
    [{}, [both, both, both, "worker", "worker"]],
    [{ controlPlanes: 1, workers: 0 }, [both]],
    [{ etcdHosts: 2 }, ["etcd", "etcd"]],
    [{ etcdHosts: 1, controlPlanes: 0, workers: 0 }, ["etcd"]],
    [{ etcdHosts: 1, controlPlanes: 1 }, ["etcd", "control-plane", "worker", "worker"]],
    [{ etcdHosts: 1, workers: 1 }, ["etcd", "control-plane", "control-plane", "control-plane", "worker"]],
  ])("follow from %j", (counts, roles) => {
    expect(assignRoles(counts).map((host) => host.roles.join("+"))).toEqual(roles);
  });

  test("the largest lab ends at the last address", () => {
    expect(assignRoles({ etcdHosts: 244 }).at(-1)?.address).toBe("10.77.0.254");
  });

  test.each([
    { controlPlanes: 0 },
    { controlPlanes: 0, workers: 1, etcdHosts: 1 },
    { workers: -1 },
    { workers: 1.5 },
    { workers: Number.NaN },
    { etcdHosts: 245 },
    { workers: 1e12 },
  ])("%j is refused", (counts) => {
    expect(() => assignRoles(counts)).toThrow(usage);
  });
});

test.each(["", "../up", "a.node1", "a_b", "-a", "Upper", "a\n", "a".repeat(41)])("%j names no lab", (name) => {
  expect(() => checkedName(name)).toThrow(usage);
});

test.each(["/a%h", "/a$HOME", "/{{ a }}", '/a"b', "/a\\b", "/a\nb"])("%j holds no lab", (directory) => {
  expect(() => checkedDirectory(directory)).toThrow(usage);
});

test("versions may have a v, and must be whole", () => {
  expect(checkedVersions(["v1.33.4", "1.29.4", "1.33.4"])).toEqual(["1.33.4", "1.29.4"]);
  for (const version of ["1.34", "latest", "1.34.3 curl"]) expect(() => checkedVersions([version])).toThrow(usage);
});

test("bad options are refused before the machine is looked at", async () => {
  await expect(labUp({ name: "a/b" })).rejects.toEqual(usage);
  await expect(labUp({ kubernetesVersions: ["1.34"] })).rejects.toEqual(usage);
  await expect(labRun([])).rejects.toEqual(usage);
});

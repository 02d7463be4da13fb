import { expect, test } from "vitest";
import { isUnified, ownHierarchies } from "../../../src/lab/hierarchies.ts";

const hybrid = `
25 18 0:22 / /sys/fs/cgroup ro,nosuid shared:9 - tmpfs tmpfs ro,mode=755
26 25 0:23 / /sys/fs/cgroup/unified rw shared:10 - cgroup2 cgroup2 rw,nsdelegate
27 25 0:24 / /sys/fs/cgroup/systemd rw shared:11 - cgroup cgroup rw,xattr,name=systemd
28 25 0:25 / /sys/fs/cgroup/cpuset rw shared:12 - cgroup cgroup rw,cpuset
29 25 0:26 / /sys/fs/cgroup/cpu,cpuacct rw shared:13 - cgroup cgroup rw,cpu,cpuacct
30 25 0:27 /box /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
`;

test("a hybrid machine is told from a unified one", () => {
  expect(isUnified(hybrid)).toBe(false);
  expect(isUnified("30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n")).toBe(true);
});

test("the caller's cgroup is found in each mounted tree", () => {
  const membership = "5:rdma:/\n4:memory:/box/job\n3:cpu,cpuacct:/\n1:name=systemd:/a:b.scope\n0::/user.slice\n";
  expect(ownHierarchies(membership, hybrid)).toEqual([
    { controllers: "memory", directory: "/sys/fs/cgroup/memory/job" },
    { controllers: "cpu,cpuacct", directory: "/sys/fs/cgroup/cpu,cpuacct" },
    { controllers: "name=systemd", directory: "/sys/fs/cgroup/systemd/a:b.scope" },
    { controllers: "", directory: "/sys/fs/cgroup/unified/user.slice" },
  ]);
});

test("a cgroup outside the mounted part of its tree is not guessed at", () => {
  expect(ownHierarchies("4:memory:/elsewhere\n", hybrid)).toEqual([]);
});

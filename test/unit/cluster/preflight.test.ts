import { describe, expect, test } from "vitest";
import { checkFit } from "../../../src/cluster/preflight/fit.ts";
import { checkPlatforms } from "../../../src/cluster/preflight/platform.ts";
import { sourceOf } from "../../support/model/inventory.ts";
import { examine, factsOf } from "../../support/model/observe.ts";
import { World } from "../../support/model/world.ts";

const groups = { etcd: ["a"], kube_control_plane: ["a"], kube_node: ["b", "c"], etcd_clients: ["d"] };

/** The findings when host `on` differs from a sound one. */
async function findings({ on = "a", facts = {}, state = {}, variables = {}, prepare = () => undefined }) {
  const world = new World();
  const source = await sourceOf({ groups, variables: { kube_network_plugin: "bridge", ...variables } });
  factsOf(world, source);
  world.host(on).quirks = facts;
  prepare(world.host(on));
  const { spec, hosts } = examine(world, source);
  const changed = hosts.map((host) => (host.name === on ? { ...host, ...state } : host));
  return [...checkPlatforms(factsOf(world, source), source.hosts), ...checkFit(spec, changed)].map(
    ({ code, host, onlyWarns }) => `${onlyWarns ? "warns" : "refuses"} ${code}${host ? ` on ${host}` : ""}`,
  );
}

const alpine = { os: { id: "alpine", version: "3.20", family: "other" } };
const ahead = (least, most = least + 20) => ({ facts: { clockAheadMs: { least, most } } });
const running = (unit, ufwConf) => ({
  prepare(host) {
    host.update(unit, { phase: "up" });
    if (ufwConf) host.put("/etc/ufw/ufw.conf", ufwConf);
  },
});
const oldCgroups = (variables) => ({ facts: { cgroupVersion: 1 }, variables });
const disk = (freeMb) => ({ mountPoint: "/", freeMb });

test.each([
  ["sound hosts", {}],
  ["RHEL on arm64", { facts: { os: { id: "rhel", version: "9.4", family: "rhel" }, machine: "aarch64" } }],
  ["a mere client of any kind", { on: "d", facts: { ...alpine, hasSystemd: false, machine: "riscv64" } }],
  ["a small worker", { on: "b", facts: { processors: 1, memoryMb: 1000 } }],
  ["a skew that a slow link may explain", ahead(-400_000, 400_000)],
  ["swap that the kubelet is to accept", { facts: { swapOn: true }, variables: { kubelet_fail_swap_on: false } }],
  ["ufw's unit with ufw off", running("ufw", "# ENABLED=yes\nENABLED=no\n")],
  ["cgroup v1 for an older kubelet", oldCgroups({ kube_version: "1.34.3" })],
  ["cgroup v1 that is asked for", oldCgroups({ kubelet_fail_cgroup_v1: false })],
  ["a module that is only not loaded", { state: { modules: new Map([["ip_vs", "available"]]) } }],
])("nothing is found with %s", async (_, situation) => {
  expect(await findings(situation)).toEqual([]);
});

test.each([
  ["another system", { facts: alpine }, "refuses host-unsupported on a"],
  ["another architecture", { facts: { machine: "armv7l" } }, "refuses host-unsupported on a"],
  ["no systemd", { facts: { hasSystemd: false } }, "refuses host-unsupported on a"],
  ["a cloned machine", { facts: { machineId: "machine-b" } }, "refuses host-duplicate"],
  ["a clock a little ahead", ahead(3_000), "warns clock-skew on a"],
  ["a clock a little behind", ahead(-3_000), "warns clock-skew on a"],
  ["a clock far behind", ahead(-400_000), "refuses clock-skew on a"],
  ["a tiny worker", { on: "b", facts: { memoryMb: 500 } }, "refuses host-too-small on b"],
  ["SELinux", { facts: { selinuxEnforcing: true } }, "warns selinux-enforcing on a"],
  ["firewalld", running("firewalld"), "warns firewall-active on a"],
  ["ufw", running("ufw", "ENABLED=yes\n"), "warns firewall-active on a"],
  ["cgroup v1", oldCgroups({ kube_version: "1.35.8" }), "refuses host-unsupported on a"],
  ["a missing module", { state: { modules: new Map([["ip_vs", "missing"]]) } }, "refuses host-unsupported on a"],
  ["a containerd of its own", running("containerd"), "refuses host-occupied on a"],
  [
    "an etcd that corrupts data",
    { variables: { etcd_version: "3.5.2", kube_version: "1.30.14" } },
    "refuses version-unsafe",
  ],
  [
    "a disk with room for each need but not for all",
    { state: { disks: new Map(["/var/lib/etcd", "/var/lib/containerd"].map((path) => [path, disk(2100)])) } },
    "refuses disk-full on a",
  ],
])("%s is found", async (_, situation, expected) => {
  expect(await findings(situation)).toEqual([expected]);
});

test("all findings come in one report", async () => {
  expect(await findings({ facts: { ...alpine, memoryMb: 500, selinuxEnforcing: true } })).toHaveLength(3);
});

describe.each([
  ["NumCPU", { facts: { processors: 1 } }, "refuses host-too-small on a"],
  ["Mem", { facts: { memoryMb: 1600 } }, "refuses host-too-small on a"],
  ["Swap", { facts: { swapOn: true } }, "warns swap-enabled on a"],
  ["Port-6443", { facts: { listeningPorts: new Set([22, 6443]) } }, "refuses port-in-use on a"],
  ["ExternalEtcdVersion", { variables: { etcd_version: "3.5.16" } }, "refuses version-unsupported"],
])("kubeadm's check %s", (check, situation, expected) => {
  const waiving = (name) =>
    findings({ ...situation, variables: { ...situation.variables, kubeadm_ignore_preflight_errors: [name] } });

  test("is not waived by another's name", async () => {
    expect(await waiving("Port-10250")).toEqual([expected]);
  });

  test("is waived by its own name in any case, or by all", async () => {
    for (const name of [check, check.toUpperCase(), "all"]) expect(await waiving(name)).toEqual([]);
  });
});

test("no waiver covers an unsupported system", async () => {
  expect(await findings({ facts: alpine, variables: { kubeadm_ignore_preflight_errors: ["all"] } })).toHaveLength(1);
});

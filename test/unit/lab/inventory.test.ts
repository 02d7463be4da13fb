import { expect, test } from "vitest";
import { hostsFile, labSettings } from "../../../src/lab/inventory.ts";
import { assignRoles } from "../../../src/lab/request.ts";

const settingsFor = (versions) => labSettings({ directory: "/mirror", versions });

test("the hosts are in Kubespray's groups", () => {
  expect(hostsFile(assignRoles({ controlPlanes: 1, workers: 1 }))).toBe(`[all]
node1 ansible_host=10.77.0.11
node2 ansible_host=10.77.0.12

[etcd]
node1

[kube_control_plane]
node1

[kube_node]
node2
`);
});

test("a lab of etcd alone says nothing of Kubernetes", () => {
  expect(hostsFile(assignRoles({ etcdHosts: 1 }))).not.toContain("kube");
  expect(settingsFor({ etcd_version: "3.5.16" })).toEqual({ etcd_version: "3.5.16" });
});

test("kube-proxy uses nftables only where it needs no feature gate", () => {
  expect(settingsFor({ kube_version: "1.30.3" }).kube_proxy_mode).toBe("iptables");
  expect(settingsFor({ kube_version: "1.31.4" }).kube_proxy_mode).toBe("nftables");
});

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { loadInventory } from "../../../src/inventory/load.ts";
import { config } from "../../../src/operations/config.ts";
import { readCluster } from "../../../src/spec/read.ts";
import { resolve } from "./support.ts";

const root = fileURLToPath(new URL("../../../../shared/inventories/real", import.meta.url));
const cases = existsSync(root) ? readdirSync(root) : [];
const readJson = (name, file) => JSON.parse(readFileSync(join(root, name, file), "utf8"));

function optionsOf(name) {
  const { source, vaultPasswordFile } = readJson(name, "case.json");
  return { inventory: source, cwd: join(root, name), vaultIds: vaultPasswordFile ? [vaultPasswordFile] : [] };
}

/** The groups' hosts according to `ansible-inventory`. */
function hostsIn(listing, groups) {
  const hosts = groups.flatMap((group) => [
    ...(listing[group]?.hosts ?? []),
    ...hostsIn(listing, listing[group]?.children ?? []),
  ]);
  return [...new Set(hosts)].sort();
}

// A pattern of names, the distribution, and the groups of the members, the control plane and the workers.
const known = [
  [/^(kubespray|deepops)/, "kubernetes", ["etcd"], ["kube_control_plane", "kube-master"], ["kube_node", "kube-node"]],
  [/^openshift/, "etcd", ["etcd"], [], []],
  [/^k3s-ansible/, "k3s", [], ["server", "master"], ["agent", "node"]],
  [/^k3s-(axivo|techno-tim)/, "k3s", ["server", "master"], ["server", "master"], ["agent", "node"]],
  [/^k3s-pyratlabs/, "k3s", ["k3s_cluster"], ["k3s_cluster"], []],
] as const;

const unknown = {
  "k3s-pi-cluster": ["k3s_master", "k3s_worker"],
  "kubeadm-ansible": ["master", "node"],
  kubeasz: ["kube_master", "kube_node"],
  raspbernetes: ["controlplane", "nodes"],
  "rke2-ansible": ["rke2_servers", "rke2_agents"],
};

function expectRoles(name, { hosts }, groupsByRole) {
  const holders = ["etcd", "control-plane", "worker"].map((role) => hosts.filter(({ roles }) => roles.includes(role)));
  const listing = readJson(name, "expected.json");
  expect(holders.map((each) => each.map((host) => host.name))).toEqual(
    groupsByRole.map((each) => hostsIn(listing, each)),
  );
  expect(hosts.map((host) => host.name)).toEqual(hostsIn(listing, groupsByRole.flat()));
}

describe.skipIf(cases.length === 0)("public inventories (skipped without ../shared/inventories)", () => {
  test.each(cases.filter((name) => !(name in unknown)))("%s is described", async (name) => {
    const [, distribution, ...groups] = known.find(([pattern]) => pattern.test(name)) ?? [];
    const description = await config(optionsOf(name));
    expect(description.distribution).toBe(distribution);
    expectRoles(name, description, groups);
    // They are in use, so none of their values is wrong and none of their names a slip.
    const wrong = description.warnings.filter(({ code }) =>
      /^(template-|setting-(invalid|misspelt|conflict))/.test(code),
    );
    expect(wrong).toEqual([]);
  });

  test.each(Object.entries(unknown))("%s needs kubekeel_groups", async (name, [servers, worker]) => {
    await expect(config(optionsOf(name))).rejects.toMatchObject({ code: "dialect-unknown" });
    const extraVars = [{ kubekeel_groups: { etcd: servers, control_plane: servers, worker } }];
    expectRoles(name, await config({ ...optionsOf(name), extraVars }), [[servers], [servers], [worker]]);
  });

  test("Kubespray's current sample resolves with no warning", async () => {
    const spec = resolve(readCluster(await loadInventory(optionsOf("kubespray-current")), {}));
    expect(spec).toMatchObject({ warnings: [], kubernetes: { certDir: "/etc/kubernetes/ssl" } });
    expect(spec.lacks).toContain("node-local DNS");
  });
});

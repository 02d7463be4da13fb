import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { loadInventory } from "../../../src/inventory/load.ts";
import { config } from "../../../src/operations/config.ts";
import { readCluster } from "../../../src/spec/read.ts";
import { factsOf, resolve } from "./support.ts";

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

  const k3sOf = async (name, variables = {}) => {
    const source = readCluster(await loadInventory({ ...optionsOf(name), extraVars: [variables] }), {});
    source.check();
    const facts = factsOf(source);
    for (const own of facts.values()) {
      own.ansible_eth0 = own.ansible_eth1;
      own.ansible_facts = { eth0: own.ansible_eth1 };
      own.ansible_hostname = own.ansible_hostname.replaceAll(".", "-");
    }
    return source.resolve({ facts, release: "1.33.4+k3s1" });
  };

  test.each([
    ["k3s-ansible-current", {}, "1.31.12+k3s1", "sqlite", []],
    ["k3s-ansible-2020", { k3s_version: "v1.28.15+k3s1" }, "1.28.15+k3s1", "sqlite", []],
    ["k3s-pyratlabs", {}, "1.33.4+k3s1", "embedded-etcd", []],
    ["k3s-techno-tim", {}, "1.30.2+k3s2", "embedded-etcd", ["kube-vip", "MetalLB", "system_timezone"]],
  ])("%s resolves", async (name, variables, version, kind, warnings) => {
    const spec = await k3sOf(name, variables);
    expect(spec.k3s).toMatchObject({ version, datastore: { kind } });
    expect(spec.warnings.map(({ cause }) => cause)).toEqual(warnings.map((word) => expect.stringContaining(word)));
    expect(spec.k3s.registration?.address).toBe(name === "k3s-techno-tim" ? "192.168.30.222" : undefined);
  });

  test("techno-tim's templates give a server its options", async () => {
    expect((await k3sOf("k3s-techno-tim")).k3s.nodes[0].config).toMatchObject({
      disable: ["servicelb", "traefik"],
      "flannel-iface": "eth0",
      "node-ip": "198.51.100.1",
      "node-taint": ["node-role.kubernetes.io/master=true:NoSchedule"],
      "tls-san": ["192.168.30.222", "192.168.30.38"],
    });
  });

  test("Kubespray's current sample resolves with no warning", async () => {
    const spec = resolve(readCluster(await loadInventory(optionsOf("kubespray-current")), {}));
    expect(spec).toMatchObject({ warnings: [], kubernetes: { certDir: "/etc/kubernetes/ssl" } });
    expect(spec.lacks).toContain("node-local DNS");
  });
});

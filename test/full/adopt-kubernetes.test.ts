import { existsSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { adopt, backupCreate, certsRenew, certsRotateCa, plan, restore, tokensRotate } from "../../src/index.ts";
import { explained } from "../support/backups.ts";
import {
  applied,
  converged,
  healthy,
  inventoryOf,
  members,
  type Options,
  onEach,
  refusal,
} from "../support/cluster.ts";
import { kubectlOn } from "../support/kubernetes.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { adoptQuietly, bare, inventoryForNodes } from "../support/layouts/adopting.ts";
import {
  kubeadmJoin,
  kubeadmOnExternalEtcd,
  podNetwork,
  preparePackages,
  put,
  release,
} from "../support/layouts/kubeadm.ts";
import { kubesprayCluster, kubesprayVariables, nodeLocalDns } from "../support/layouts/kubespray-nodes.ts";
import { showClusterOnFailure } from "../support/nodes.ts";
import { startWriter, type Writer } from "../support/writer.ts";

// The tests of one layout follow each other on one cluster.

const next = "1.34.3";
const ssl = "/etc/ssl/etcd/ssl";
const shell = `set -a; ETCDCTL_CACERT=${ssl}/ca.pem ETCDCTL_CERT=${ssl}/admin-$HOSTNAME.pem ETCDCTL_KEY=${ssl}/admin-$HOSTNAME-key.pem
ETCDCTL_ENDPOINTS=$(sed -n 's/^ETCD_ADVERTISE_CLIENT_URLS=//p' /etc/etcd.env)`;

let lab: TestLab;
let options: Options;
let writer: Writer | undefined;

async function down() {
  await writer?.stop();
  await lab?.down();
}

const inventory = (groups, variables = {}) => inventoryForNodes(lab, groups, variables);

async function flagsOf(host: string, program: string): Promise<string[]> {
  const line = await lab.exec(host, `tr '\\0' ' ' </proc/$(pgrep -nx ${program.slice(0, 15)})/cmdline`);
  return line.trim().split(" ").slice(1).sort();
}

const read = async (host: string, path: string) => parse(await lab.exec(host, `cat ${path}`));
const secretOn = async (host: string) => atob(await kubectlOn(lab, host)("get secret kept -o jsonpath={.data.word}"));
const describeCertificate = (host: string) =>
  lab.exec(
    host,
    `cd /etc/kubernetes/pki; openssl x509 -in apiserver.crt -noout -subject -pubkey
openssl x509 -in apiserver.crt -noout -ext subjectAltName | tail -n +2 | tr -d ' ' | tr , '\\n' | sort`,
  );

describe("kubeadm from packages, on external etcd", () => {
  const groups = { etcd: members, kube_control_plane: ["node1", "node2"], kube_node: ["node3"] };
  const runtimes = () => onEach(lab, ["node2", "node3"], "pgrep -x containerd");
  let runtimesBefore: string[];

  beforeAll(async () => {
    lab = await startLab({ hosts: 3, kubernetes: [release, next] });
    await kubeadmOnExternalEtcd(lab, members);
    await kubectlOn(lab, "node1")("create secret generic kept --from-literal=word=precious");
    options = await inventory(groups);
    await healthy(options);
    runtimesBefore = await runtimes();
  });
  beforeEach(() => showClusterOnFailure(lab, "node2"));
  afterAll(down);

  test("what kubekeel could not keep is refused, and nothing is written", async () => {
    const volumes = [{ name: "login", hostPath: { path: "/etc/kubernetes/admin.conf" } }];
    await put(
      lab,
      "node1",
      "/etc/kubernetes/manifests/vip.yaml",
      JSON.stringify({ metadata: { name: "vip" }, spec: { volumes } }),
    );
    const partial = await inventory({ ...groups, kube_control_plane: ["node1"], kube_node: ["node2", "node3"] });
    const problems = await refusal(adopt(partial)).finally(() =>
      lab.exec("node1", "rm /etc/kubernetes/manifests/vip.yaml"),
    );
    expect(problems).toMatchObject([
      {
        code: "adoption-refused",
        host: "node1",
        cause: expect.stringContaining("vip mounts /etc/kubernetes/admin.conf"),
      },
      { code: "adoption-refused", host: "node2", cause: expect.stringContaining("runs an API server") },
    ]);
    await onEach(lab, members, "[[ ! -e /var/lib/kubekeel ]]");
  });

  test("it is adopted as it runs, and the plan shows where the inventory differs", async () => {
    await adoptQuietly(lab, members, options);
    writer = await startWriter(lab, members, { pauseMs: 200, shell });
    const same = { authorization_modes: ["Node", "RBAC"], kube_proxy_mode: "nftables", kube_version: release };
    const services = async (variables: object) => {
      const { steps } = await plan(await inventory(groups, variables));
      return [...new Set(steps.flatMap(({ impact, service }) => (impact === "restart" ? service : [])))];
    };
    expect(await services(same)).toEqual([]);
    expect(await services({ kubelet_max_pods: 50 })).toEqual(["kubelet"]);
    expect(await services({ kube_proxy_mode: "iptables" })).toEqual(["kube-proxy"]);
    expect(await services({ kubekeel_forget: ["kube-scheduler.kube-api-qps"] })).toEqual(["control-plane"]);
  });

  test("a renewal keeps subjects, names, keys and flags", async () => {
    const state = () =>
      Promise.all([
        describeCertificate("node2"),
        flagsOf("node2", "kube-scheduler"),
        flagsOf("node2", "kube-controller-manager"),
      ]);
    const serial = () => lab.exec("node2", "openssl x509 -in /etc/kubernetes/pki/apiserver.crt -noout -serial");
    const [before, former] = [await state(), await serial()];
    await explained(certsRenew(options));
    await converged(options);
    expect(await state()).toEqual(before);
    expect(await serial()).not.toBe(former);
  });

  test("an upgrade keeps what kubekeel does not know, and brings in none of its defaults", async () => {
    const kept = () => Promise.all([flagsOf("node2", "kube-apiserver"), read("node3", "/var/lib/kubelet/config.yaml")]);
    const before = await kept();
    options = await inventory(groups, { kube_version: next, kubelet_custom_flags: ["--event-burst=33"] });
    await applied(options);
    const { nodes } = await converged(options);
    expect(nodes.map(({ version }) => version)).toEqual(members.map(() => `v${next}`));
    expect(await kept()).toEqual(before);
    expect(before[0]).toContain("--max-requests-inflight=444");
    expect(await flagsOf("node1", "kube-apiserver")).not.toContain("--max-requests-inflight=444");
    expect(await lab.exec("node2", "cat /etc/kubernetes/manifests/kube-apiserver.yaml")).toContain("cpu: 260m");
    expect(await flagsOf("node3", "kubelet")).toEqual(
      expect.arrayContaining(["--kube-api-burst=77", "--event-burst=33"]),
    );
    expect(await kubectlOn(lab, "node2")("-n kube-system get pods -o jsonpath={..image}")).not.toContain(release);
    expect(await runtimes()).toEqual(runtimesBefore);
  });

  test("the host that the endpoint names is replaced, and the new one copies its peers", async () => {
    await podNetwork(lab, (await lab.addHost()).name);
    const variables = options.extraVars[0];
    options = await inventory({ ...groups, kube_control_plane: ["node2", "node4"] }, variables);
    await applied({ ...options, prune: true });
    const { nodes } = await converged(options);
    expect(nodes.map(({ name }) => name)).toEqual(["node2", "node3", "node4"]);
    expect(await secretOn("node4")).toBe("precious");
    expect(await flagsOf("node4", "kube-scheduler")).toContain("--kube-api-qps=61");
    expect(await flagsOf("node4", "kube-controller-manager")).toContain("--cluster-name=shop");
    expect(await describeCertificate("node4")).toContain("api.example.com");
    const left =
      "pgrep -l 'kubelet|kube-' || true; ls /etc/kubernetes/{*.conf,pki/*,manifests/*} /srv/keys/* 2>/dev/null || true";
    expect(await lab.exec("node1", left)).toBe("");
    expect((await writer.finish(members)).acknowledged).toBeGreaterThan(100);
  });

  test("kubeadm still joins a node", async () => {
    const { name } = await lab.addHost();
    await preparePackages(lab, name, [], next);
    await kubeadmJoin(lab, name, "node2");
    await kubectlOn(lab, "node2")(`wait node/${name} --for condition=Ready --timeout 120s`);
  });
});

describe("Kubespray", () => {
  const groups = { etcd: ["node1"], kube_control_plane: ["node1"], kube_node: ["node2"] };
  const upgraded = { ...kubesprayVariables, kube_version: next };
  const tokenOf = (host: string) => lab.exec(host, "cat /etc/kubernetes/tokens/system:kubectl-node1.token");

  beforeAll(async () => {
    lab = await startLab({ hosts: 2, kubernetes: [release, next] });
    await kubesprayCluster(lab, "node1", "node2");
    await kubectlOn(lab, "node1")("create secret generic kept --from-literal=word=precious");
    options = await inventory(groups, kubesprayVariables);
    await healthy(options);
  });
  beforeEach(() => showClusterOnFailure(lab, "node1"));
  afterAll(down);

  test("it is adopted from the inventory that built it", async () => {
    await adoptQuietly(lab, ["node1", "node2"], options);
    writer = await startWriter(lab, ["node1"], { pauseMs: 200, shell });
  });

  test("a backup is restored in place, and the API server starts as it ran", async () => {
    await writer.finish(["node1"]);
    const before = await flagsOf("node1", "kube-apiserver");
    const { location } = await explained(backupCreate({ ...options, to: join(lab.scratch, "backups") }));
    await kubectlOn(lab, "node1")("delete secret kept");
    await explained(restore({ ...options, from: location }));
    // This etcd cannot raise its revision, and the plan asks for these restarts.
    await onEach(lab, ["node1", "node2"], "systemctl restart kubelet");
    await kubectlOn(lab, "node1")("-n kube-system delete pods -l 'k8s-app in (kube-proxy, kube-dns)'");
    await converged(options);
    expect(await secretOn("node1")).toBe("precious");
    expect(await flagsOf("node1", "kube-apiserver")).toEqual(before);
  });

  test("it is renewed and upgraded, with its flags", async () => {
    writer = await startWriter(lab, ["node1"], { pauseMs: 200, shell });
    const before = await flagsOf("node1", "kube-apiserver");
    await explained(certsRenew(options));
    options = await inventory(groups, upgraded);
    await applied(options);
    expect((await converged(options)).nodes).toMatchObject([{ version: `v${next}` }, { version: `v${next}` }]);
    expect(await flagsOf("node1", "kube-apiserver")).toEqual(before);
  });

  test("the Kubernetes CA and the encryption key are rotated", async () => {
    const authorities = () => onEach(lab, ["node1", "node2"], "cat /etc/kubernetes/ssl/ca.crt");
    const [former] = await authorities();
    await explained(certsRotateCa({ ...options, names: ["ca"] }));
    await explained(tokensRotate({ ...options, names: ["encryption-key"] }));
    await converged(options);
    const [current, onWorker] = await authorities();
    expect([current === former, onWorker]).toEqual([false, current]);
    expect(await secretOn("node1")).toBe("precious");
    expect(await lab.exec("node2", "grep server: /etc/kubernetes/kubelet.conf")).toContain("https://localhost:6443");
  });

  test("a new control-plane host gets its peers' files, and the worker's own balancer learns of it", async () => {
    const { name, address } = await lab.addHost();
    await podNetwork(lab, name);
    const token = await tokenOf("node1");
    options = await inventory({ ...groups, kube_control_plane: ["node1", "node3"] }, upgraded);
    await applied(options);
    await converged(options);
    expect(await tokenOf("node3")).toBe(token);
    expect(await flagsOf("node3", "kube-scheduler")).toEqual(await flagsOf("node1", "kube-scheduler"));
    expect(await lab.exec("node2", "cat /etc/nginx/nginx.conf")).toContain(`server ${address}:6443;`);
    expect(await lab.exec("node2", "ls /etc/kubernetes/manifests; curl -sf http://127.0.0.1:8081/healthz")).toBe(
      "nginx-proxy.yml",
    );
  });

  test("the worker is replaced by one with the same DNS address and balancer", async () => {
    await podNetwork(lab, (await lab.addHost()).name);
    options = await inventory(
      { etcd: ["node1"], kube_control_plane: ["node1", "node3"], kube_node: ["node4"], former: ["node2"] },
      upgraded,
    );
    await applied({ ...options, prune: true });
    const { nodes } = await converged(options);
    expect(nodes.map(({ name }) => name)).toEqual(["node1", "node3", "node4"]);
    const config = await read("node4", "/var/lib/kubelet/config.yaml");
    expect(config).toMatchObject({ clusterDNS: [nodeLocalDns], maxPods: 90 });
    expect(config).not.toHaveProperty("systemReserved");
    expect(await lab.exec("node4", "pgrep -xc nginx")).not.toBe("0");
    expect(await lab.exec("node2", "pgrep -l 'kubelet|kube-|nginx' || true; systemctl is-active containerd")).toBe(
      "active",
    );
    await writer.finish(["node1"]);
  });

  test("restored onto blank hosts, it keeps its flags and its DNS, once it has the files that no backup holds", async () => {
    const scheduling = "/etc/kubernetes/kubescheduler-config.yaml";
    const text = await lab.exec("node1", `cat ${scheduling}`);
    const { location } = await explained(backupCreate({ ...options, to: join(lab.scratch, "backups") }));
    await Promise.all(["node1", "node3", "node4"].map(lab.wipe));
    await Promise.all(["node1", "node4"].map((host) => podNetwork(lab, host)));
    options = { ...(await inventory({ ...groups, kube_node: ["node4"] }, upgraded)), prune: true };
    const problems = await refusal(restore({ ...options, from: location }));
    expect(problems).toMatchObject([{ code: "secret-lost", cause: expect.stringContaining(scheduling) }]);

    await put(lab, "node1", scheduling, text);
    await explained(restore({ ...options, from: location }));
    await applied(options);
    await converged(options);
    expect(await secretOn("node1")).toBe("precious");
    expect(await flagsOf("node1", "kube-apiserver")).toContain("--apiserver-count=1");
    const addresses = await kubectlOn(lab, "node1")("-n kube-system get services -o jsonpath={..clusterIP}");
    expect(addresses).toBe("10.233.0.3");
  });
});

const byHand = process.env.BY_HAND ?? fileURLToPath(new URL("../../../shared/lab/by-hand", import.meta.url));

describe.skipIf(!existsSync(byHand))("the script ../shared/lab/by-hand (skipped where that is absent)", () => {
  afterAll(down);

  test("its cluster is adopted from an inventory of hosts and groups", async () => {
    lab = await startLab({ hosts: 5, kubernetes: [next] });
    await copyFile(lab.files.privateKey, join(lab.scratch, "id"));
    const built = await lab.run(["env", `LAB=${lab.scratch}`, "bash", byHand, lab.mirror]);
    expect(built.status, built.stderr).toBe(0);
    const hosts = lab.hosts.map(({ name }) => name);
    options = bare(
      lab,
      await inventoryOf(lab, { etcd: members, kube_control_plane: members, kube_node: hosts.slice(3) }),
    );
    await adoptQuietly(lab, hosts, options);
  });
});

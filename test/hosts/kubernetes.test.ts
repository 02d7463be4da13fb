import { mkdtemp, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { apply, bundle, type CreatedBundle, kubeconfig, plan, reset, status } from "../../src/index.ts";
import {
  applied,
  changed,
  converged,
  etcdctl,
  fileStamps,
  inventoryOf,
  type Options,
  onEach,
  patience,
  refusal,
  touched,
} from "../support/cluster.ts";
import { kubectlOn, localApiStatus, processes, startProbing, startWorkload } from "../support/kubernetes.ts";
import { startLab, type TestLab } from "../support/lab.ts";

// One cluster serves all of these, in order: building it takes longer than most of them. It is built from a bundle alone.

const controlPlane = ["node1", "node2", "node3"];
const workers = ["node4", "node5"];
const all = [...controlPlane, ...workers];
const virtualIp = "10.77.0.240";
const variables = {
  // Kubespray's own timings: a busy machine must not cause elections that the tests would blame on a step.
  etcd_heartbeat_interval: 250,
  etcd_election_timeout: 5000,
  etcd_events_cluster_enabled: true,
  kube_token_auth: true,
  kube_encrypt_secret_data: true,
  kubernetes_audit: true,
  supplementary_addresses_in_ssl_keys: ["api.example.test"],
  kubekeel_vip: virtualIp,
  node_labels: { "example.test/rack": "a" },
  node_taints: ["example.test/slow=yes:PreferNoSchedule"],
};

let lab: TestLab;
let options: Options;
let kubectl: ReturnType<typeof kubectlOn>;
let made: CreatedBundle;
let bytesSent: number;
let expectAnswer: () => Promise<void>;

beforeAll(async () => {
  lab = await startLab({ hosts: 5, kubernetes: true });
  kubectl = kubectlOn(lab, "node1");
  options = await inventoryOf(
    lab,
    { etcd: controlPlane, kube_control_plane: controlPlane, kube_node: workers },
    variables,
  );
  made = await bundle({ ...options, out: join(lab.scratch, "bundle.tar") });
  options = { ...options, mirror: made.location };
  await applied(options);
  bytesSent = await lab.bytesSent();
});

afterAll(() => lab?.down());

const holdersOfVirtualIp = async (hosts = controlPlane) => {
  const found = await onEach(lab, hosts, `ip -o address show to ${virtualIp}`);
  return hosts.filter((_, index) => found[index] !== "");
};

test("each file of the bundle has left this machine about once, and none is left in a host's depot", async () => {
  expect(bytesSent).toBeLessThan(made.size * 1.2);
  expect(await onEach(lab, all, "ls /var/lib/kubekeel | grep depot || ss -Hltn 'sport = 10280'")).toEqual(
    all.map(() => ""),
  );
});

test("3 etcd members and 3 events members are healthy, and 5 nodes Ready", async () => {
  const report = await status(options);
  expect(report.problems).toEqual([]);
  expect(report.etcd.map(({ name, members }) => [name, members.filter(({ healthy }) => healthy).length])).toEqual([
    ["main", 3],
    ["events", 3],
  ]);
  expect(report.nodes).toEqual(all.map((name) => ({ name, ready: true, version: `v${lab.settings.kube_version}` })));
});

test("a pod reaches a pod on another node by its Service's name", async () => {
  expectAnswer = await startWorkload(lab, "node1", "node4", "node5");
  await expectAnswer();
});

test("an Event lands in the events cluster only", async () => {
  const keys = (prefix: string, unit: string) =>
    etcdctl(lab, "node1", `get --prefix --keys-only /registry/${prefix}`, unit);
  expect(await keys("events/default/server.", "etcd-events")).toContain("/registry/events/default/server.");
  expect(await keys("events/", "etcd")).toBe("");
  expect(await keys("pods/", "etcd-events")).toBe("");
});

test("all control-plane hosts hold the same tokens, and each API server accepts them", async () => {
  const sets = await onEach(lab, controlPlane, "cd /etc/kubernetes/tokens; stat -c '%a %n' *; cat *");
  expect(new Set(sets).size).toBe(1);
  const accounts = [
    ...controlPlane.map((host) => `system:kubectl-${host}`),
    ...workers.map((host) => `system:kubelet-${host}`),
  ];
  for (const account of accounts) expect(sets[0]).toContain(`600 ${account}.token`);

  for (const host of controlPlane) {
    const login = `--kubeconfig /dev/null --server https://127.0.0.1:6443 --certificate-authority /etc/kubernetes/pki/ca.crt`;
    const token = "--token $(cat /etc/kubernetes/tokens/system:kubelet-node4.token)";
    expect(await lab.exec(host, `kubectl ${login} ${token} auth whoami`)).toContain("system:kubelet-node4");
  }
  expect(await localApiStatus(lab, "node1", "-H 'Authorization: Bearer wrong' https://127.0.0.1:6443/api")).toBe("401");
});

test("a worker holds no key but its own, and no bootstrap token is left", async () => {
  expect(await lab.exec("node4", "cd /etc/kubernetes; ls pki; ls *.conf; ls /etc/ssl/etcd 2>/dev/null || true")).toBe(
    "ca.crt\nkubelet.conf",
  );
  const tokens = () =>
    kubectl("-n kube-system get secrets -o name --field-selector type=bootstrap.kubernetes.io/token");
  await expect.poll(tokens, patience).toBe("");
});

test("labels, taints, extra names, auditing and encryption at rest are as the inventory says", async () => {
  expect(await kubectl("get nodes -l example.test/rack=a -o name")).toBe(all.map((name) => `node/${name}`).join("\n"));
  expect(await kubectl("get node node4 -o jsonpath={.spec.taints[*].key}")).toBe("example.test/slow");
  expect(await kubectl("get node node2 -o jsonpath={.spec.taints[*].key}")).toContain(
    "node-role.kubernetes.io/control-plane",
  );
  const byName = "--resolve api.example.test:6443:127.0.0.1 https://api.example.test:6443/version";
  expect(await localApiStatus(lab, "node2", byName)).toBe("200");

  await kubectl("create secret generic probe --from-literal=word=swordfish");
  const stored = await etcdctl(lab, "node1", "get /registry/secrets/default/probe");
  expect(stored).toContain("k8s:enc:secretbox:v1:key:");
  expect(stored).not.toContain("swordfish");
  expect(await kubectlOn(lab, "node3")("get secret probe -o jsonpath={.data.word}")).toBe(btoa("swordfish"));
  await expect
    .poll(() => lab.exec("node1", "grep -rlw probe /var/log/kubernetes/audit || true"), patience)
    .not.toBe("");
});

test("the kubeconfig works from outside the cluster, through the virtual IP", async () => {
  const path = join(lab.scratch, "kubeconfig");
  const text = await kubeconfig(options);
  expect(text).toContain(`server: https://${virtualIp}:6443`);
  expect(await holdersOfVirtualIp()).toHaveLength(1);
  await writeFile(path, text);
  const program = join(lab.scratch, "kubectl");
  const released = join(lab.mirror, `dl.k8s.io/release/v${lab.settings.kube_version}/bin/linux`);
  await lab.run(["install", join(released, (await readdir(released))[0], "kubectl"), program]);
  const flags = ["--kubeconfig", path, "--cache-dir", join(lab.scratch, "kubectl-cache")];
  expect(await lab.run([program, ...flags, "auth", "can-i", "*", "*"])).toMatchObject({ status: 0, stdout: "yes\n" });
});

test("a second apply, and one from a reordered inventory with an empty cache and no mirror, do nothing", async () => {
  const before = [await fileStamps(lab, all), await processes(lab, all)];
  expect((await applied(options)).steps).toEqual([]);

  const groups = {
    kube_node: workers.toReversed(),
    kube_control_plane: controlPlane.toReversed(),
    etcd: ["node2", "node3", "node1"],
  };
  const cacheDir = await mkdtemp(join(lab.scratch, "empty-"));
  const { inventory } = await inventoryOf(lab, groups, variables);
  expect(await apply({ inventory, cacheDir, env: process.env })).toMatchObject({ done: 0, notRun: 0 });
  expect(await readdir(cacheDir)).toEqual([]);
  expect([await fileStamps(lab, all), await processes(lab, all)]).toEqual(before);
});

test("a deleted certificate is put back with nothing else touched", async () => {
  const [files, running] = [await fileStamps(lab, all), await processes(lab, all)];
  const deleted = [
    "node2:/etc/kubernetes/pki/apiserver.crt",
    "node3:/etc/kubernetes/pki/sa.key",
    "node4:/etc/kubernetes/pki/ca.crt",
  ];
  for (const [host, path] of deleted.map((file) => file.split(":"))) await lab.exec(host, `rm ${path}`);

  const { steps } = await applied(options);
  expect(steps.map(({ id }) => id)).toEqual(["certificates:node2", "certificates:node3", "certificates:node4"]);
  expect(touched(files, await fileStamps(lab, all))).toEqual(deleted);
  expect(await processes(lab, all)).toEqual(running);
  await converged(options);
});

test("a changed API flag rolls through the API servers alone, with the API always answering", async () => {
  const before = await processes(lab, all);
  const stops = await Promise.all(workers.map((host) => startProbing(lab, host)));
  options = changed(options, { kube_kubeadm_apiserver_extra_args: { "max-requests-inflight": 543 } });
  const { steps } = await applied(options);
  const statuses = (await Promise.all(stops.map((stop) => stop()))).flat();

  expect(statuses.length).toBeGreaterThan(20);
  expect(statuses.filter((code) => code !== "200")).toEqual([]);
  const restarts = steps.filter(({ impact }) => impact === "restart").map(({ host, summary }) => `${host}: ${summary}`);
  expect(restarts).toEqual(controlPlane.map((host) => `${host}: restart kube-apiserver`));
  // A leading scheduler or controller manager exits by itself when it cannot renew its lease.
  const replaced = touched(before, await processes(lab, all)).filter((name) => !/scheduler|controller/.test(name));
  expect(replaced).toEqual(controlPlane.map((host) => `${host}:kube-apiserver`));
  expect(await onEach(lab, controlPlane, "pgrep -cf '^kube-apiserver .*--max-requests-inflight=543'")).toEqual([
    "1",
    "1",
    "1",
  ]);
  await converged(options);
});

test("with the holder of the virtual IP crashed, the API answers there and on every worker", async () => {
  const [host] = await holdersOfVirtualIp();
  await lab.crash([host]);
  await expect.poll(() => localApiStatus(lab, "node4", `https://${virtualIp}:6443/version`), patience).toBe("200");
  const readNode = (worker: string) =>
    lab.exec(
      worker,
      `curl -sf -m 20 --cacert /etc/kubernetes/pki/ca.crt --cert /var/lib/kubelet/pki/kubelet-client-current.pem https://127.0.0.1:6443/api/v1/nodes/${worker}`,
    );
  for (const worker of workers) {
    // If the host led etcd, there is an election first. After it, no request may end up at the dead server.
    await expect.poll(() => readNode(worker), patience).toContain('"kind": "Node"');
    for (let request = 0; request < 4; request++) expect(await localApiStatus(lab, worker)).toBe("200");
  }
  await lab.boot([host]);
  await expect.poll(() => localApiStatus(lab, host, "https://127.0.0.1:6443/readyz"), patience).toBe("200");
  await expect.poll(holdersOfVirtualIp, patience).toHaveLength(1);
});

test("after a power cut of all hosts the cluster comes back alone", async () => {
  await lab.crash(all);
  await lab.boot(all);
  await expectAnswer();
  await converged(options);
});

test("a plain `kubeadm join` adds a node", async () => {
  const { name } = await lab.addHost();
  const programs = "usr/local/bin etc/containerd etc/systemd/system/containerd.service";
  const copy = `"$0" root@node4 tar -C / -c ${programs} | "$0" root@${name} tar -C / -x`;
  expect(await lab.run(["sh", "-c", copy, lab.files.ssh])).toMatchObject({ status: 0 });
  const flags =
    "--config /var/lib/kubelet/config.yaml --kubeconfig /etc/kubernetes/kubelet.conf --bootstrap-kubeconfig /etc/kubernetes/bootstrap-kubelet.conf";
  const unit = `[Service]\nEnvironmentFile=/var/lib/kubelet/kubeadm-flags.env\nExecStart=/usr/local/bin/kubelet ${flags} $KUBELET_KUBEADM_ARGS\n`;
  await lab.exec(
    name,
    "cat >/etc/systemd/system/kubelet.service; sysctl -q net.ipv4.ip_forward=1; systemctl start containerd",
    unit,
  );

  const command = await lab.exec("node2", "kubeadm token create --print-join-command");
  await lab.exec(name, `${command} --ignore-preflight-errors SystemVerification`);
  expect(await kubectl(`get node ${name} -o jsonpath={.status.nodeInfo.kubeletVersion}`)).toBe(
    `v${lab.settings.kube_version}`,
  );

  const warnings: string[] = [];
  const { steps } = await plan({
    ...options,
    onEvent: (event) => event.type === "warning" && warnings.push(event.problem.code),
  });
  expect({ steps, warnings }).toEqual({ steps: [], warnings: ["left-inventory"] });
  await lab.crash([name]);
});

test("with all of etcd's data gone, apply refuses and changes nothing", async () => {
  await onEach(
    lab,
    controlPlane,
    "systemctl stop --no-block etcd etcd-events; systemctl kill -s KILL etcd etcd-events || true; systemctl stop etcd etcd-events",
  );
  await onEach(lab, controlPlane, "rm -r /var/lib/etcd /var/lib/etcd-events");
  const before = await fileStamps(lab, all);
  expect((await refusal(apply(options))).map(({ code }) => code)).toEqual(["etcd-data-lost", "etcd-data-lost"]);
  expect(await fileStamps(lab, all)).toEqual(before);
});

test("reset keeps volume data and leaves nothing running", async () => {
  const volume = "/var/lib/kubelet/pods/one/volumes/with space";
  await lab.exec(
    "node4",
    `mkdir -p /srv/volume '${volume}'; echo precious >/srv/volume/data; mount --bind /srv/volume '${volume}'`,
  );
  await reset(options);
  expect(await lab.exec("node4", "cat /srv/volume/data")).toBe("precious");
  const leftovers = `ps -eo comm= | grep -E 'etcd|kube|containerd|haproxy|coredns|keepalived' || true
    find /etc/kubernetes /etc/ssl/etcd /var/lib/kubekeel /var/lib/kubelet/* /usr/local/bin/* /opt/cni 2>/dev/null || true`;
  expect(await holdersOfVirtualIp()).toEqual([]);
  expect(await onEach(lab, all, leftovers)).toEqual(all.map(() => ""));
});

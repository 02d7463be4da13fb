import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { apply, plan, restart } from "../../src/index.ts";
import {
  applied,
  changed,
  converged,
  inventoryOf,
  members,
  type Options,
  onEach,
  patience,
  refusal,
  watchCommand,
} from "../support/cluster.ts";
import { kubectlOn, localApiStatus } from "../support/kubernetes.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import { startGuardedWorkload } from "../support/workload.ts";
import { startWriter, type Writer } from "../support/writer.ts";

// One upgrade goes through all of these, in order. A client writes to etcd, and another calls a workload, throughout.

const [former, next] = ["1.33.4", "1.34.3"];
const controlPlane = ["node1", "node2"];
const workers = ["node2", "node3"];
// Another pause image has containerd restart in each node's turn too.
const upgrade = { kube_version: next, pod_infra_version: "3.10.1" };

let lab: TestLab;
let options: Options;
let kubectl: ReturnType<typeof kubectlOn>;
let workload: Awaited<ReturnType<typeof startGuardedWorkload>>;
let writer: Writer;
let authority: string;

const kubeletsOnDisk = () => onEach(lab, members, "kubelet --version | cut -dv -f2");
const apiServers = () =>
  onEach(lab, controlPlane, `curl -sk https://127.0.0.1:6443/version | sed -n 's/.*"gitVersion": "v\\(.*\\)",/\\1/p'`);
const cordoned = () => kubectl("get nodes --field-selector spec.unschedulable=true -o name");

async function killAt(type: string, step: string, run: Options) {
  const { status, stderr } = await watchCommand(run, (event, child) => {
    if (event.type === type && event.id === step) child.kill("SIGKILL");
  });
  expect(status, stderr).toBeNull();
}

beforeAll(async () => {
  lab = await startLab({ hosts: 3, kubernetes: [former, next] });
  kubectl = kubectlOn(lab, "node1");
  const timings = { etcd_heartbeat_interval: 250, etcd_election_timeout: 5000 };
  options = await inventoryOf(lab, { etcd: members, kube_control_plane: controlPlane, kube_node: workers }, timings);
  await applied(options);
  [workload, writer] = await Promise.all([
    startGuardedWorkload(lab, "node1", workers, "node3"),
    startWriter(lab, members, { pauseMs: 200 }),
  ]);
  authority = await lab.exec("node1", "cat /etc/kubernetes/pki/ca.crt");
});

beforeEach(({ onTestFailed }) =>
  onTestFailed(async () => {
    const lists = ["get nodes", "get pods -A -o wide", "get events -A --sort-by .lastTimestamp | tail -n 60"];
    for (const list of lists) console.error(await kubectl(list).catch(String));
  }),
);

afterAll(async () => {
  await writer?.stop();
  await lab?.down();
});

test("a skipped minor, a downgrade, and a worker ahead of the control plane are refused", async () => {
  const codes = async (run: Options) => (await refusal(plan(run))).map(({ code }) => code);
  expect(await codes(changed(options, { kube_version: "1.35.0", kubelet_fail_cgroup_v1: false }))).toEqual([
    "upgrade-refused",
  ]);
  expect(await codes(changed(options, { kube_version: "1.33.3" }))).toEqual(["upgrade-refused"]);
  expect(await codes({ ...changed(options, upgrade), limit: "node3" })).toContain("limit-too-narrow");
});

test("killed at the second API server, it has delivered everything and put no new kubelet in place", async () => {
  await killAt("step-waiting", "restart-control-plane:node2", changed(options, upgrade));
  expect(await kubeletsOnDisk()).toEqual([former, former, former]);
  expect(await lab.exec("node3", "ctr -n k8s.io images ls -q")).toContain(`kube-proxy:v${next}`);
  await expect.poll(apiServers, patience).toEqual([next, next]);
  // One that is not ready would have its node's turn first.
  await expect.poll(() => localApiStatus(lab, "node2", "https://127.0.0.1:6443/readyz"), patience).toBe("200");
});

test("a budget with no room stops it at the first worker, with the pod named and left running", async () => {
  await workload.setBudget(2);
  const replicas = await workload.replicas();
  const [pod] = replicas.find((replica) => replica.endsWith(" node2")).split(" ");
  const impatient = { ...upgrade, drain_timeout: "3s", drain_pod_selector: "app=web" };

  const problems = await refusal(apply(changed(options, impatient))).finally(async () => {
    // node1's new kubelet may still be replacing its API server.
    await expect.poll(() => workload.setBudget(1), patience).toContain("patched");
  });
  expect(problems).toMatchObject([{ code: "drain-stuck", cause: expect.stringMatching(`^node2 .*/${pod} `) }]);
  expect(problems[0].details).toEqual([expect.stringContaining("disruption budget web needs 2 healthy pods")]);
  expect(await workload.replicas()).toEqual(replicas);
  expect(await cordoned()).toBe("");
  expect(await kubeletsOnDisk()).toEqual([next, former, former]);
});

test("killed with a node drained, the same command finishes, and the workload has always answered", async () => {
  options = changed(options, upgrade);
  await killAt("step-started", "restart-kubelet:node2", options);
  expect(await cordoned()).toBe("node/node2");

  await applied(options);
  const { nodes } = await converged(options);
  expect(nodes).toEqual(members.map((name) => ({ name, ready: true, version: `v${next}` })));
  expect(await cordoned()).toBe("");
  expect(await kubectl("-n kube-system get pods -o jsonpath={..image}")).not.toContain(former);
  expect(await kubectl("-n kube-system get configmap kubeadm-config -o yaml")).toContain(`kubernetesVersion: v${next}`);
  expect(await onEach(lab, members, "ls -A /usr/local/bin | grep '^[.]' || true")).toEqual(["", "", ""]);
  await workload.expectEveryCallAnswered();
});

test("`restart --reboot` of a host with all three roles moves the workload off it first", async () => {
  await lab.exec("node2", "touch /run/same-boot");
  let boot: Promise<void>;
  const onEvent = ({ type, id }) => {
    if (type === "step-started" && id === "reboot:node2") boot = lab.bootOnceDown("node2");
  };
  await restart({ ...options, reboot: true, limit: "node2", onEvent });
  await boot;

  expect(await lab.exec("node2", "ls /run/same-boot || true")).toBe("");
  expect(await workload.replicas()).toEqual([expect.stringMatching(/ node3$/), expect.stringMatching(/ node3$/)]);
  expect(await cordoned()).toBe("");
  await workload.expectEveryCallAnswered();
});

test("no acknowledged write is lost, and the cluster's ID and CAs are the same", async () => {
  expect((await writer.finish(members)).acknowledged).toBeGreaterThan(100);
  expect(await onEach(lab, members, "cat /etc/kubernetes/pki/ca.crt")).toEqual([authority, authority, authority]);
  await converged(options);
});

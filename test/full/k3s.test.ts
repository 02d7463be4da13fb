// Runs on the stand-in, or on the real k3s if KUBEKEEL_K3S_MIRROR is set. So it knows nothing of the stand-in.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { apply, etcdDefrag, kubeconfig, plan, reset, restart, status } from "../../src/index.ts";
import {
  applied as applying,
  changed,
  converged,
  etcdctl,
  fileStamps,
  type Options,
  onEach,
  patience,
  refusal,
  touched,
  watchCommand,
} from "../support/cluster.ts";
import { clusterPassword, everyNode, fullShape, k3sInventory, silentAddress } from "../support/k3s/inventories.ts";
import { dataDir, type K3sLab, startK3sLab } from "../support/k3s/lab.ts";
import {
  clusterIdentity,
  etcdMembers,
  invocations,
  kubectl,
  mishaps,
  nodes,
  readyNodes,
  starts,
  trailOnFailure,
} from "../support/k3s/probes.ts";

const { servers, agents } = fullShape;
let lab: K3sLab;
let options: Options;
let isUsed = false;

beforeAll(async () => {
  lab = await startK3sLab({ hosts: 5 });
});
const onEvent = trailOnFailure(() => lab);
afterAll(() => lab?.down());

function applied(run: Options) {
  return applying({ ...run, onEvent });
}

async function blankHosts() {
  if (isUsed) await Promise.all(everyNode.map(lab.wipe));
  isUsed = true;
}

/** As soon as `apply` returns, with no patience. */
async function expectWhole({ servers, agents } = fullShape) {
  const hosts = [...servers, ...agents].sort();
  expect(await readyNodes(lab, servers[0])).toEqual(hosts);
  expect(await etcdMembers(lab, servers[0])).toEqual(servers);
  expect(await mishaps(lab, hosts)).toEqual([]);
  await expectNoFounder(servers);
  return converged(options);
}

async function expectNoFounder(hosts) {
  const search = "grep -rilE 'cluster.init' /etc/rancher /etc/systemd/system /etc/default /run/kubekeel -s || true";
  expect((await onEach(lab, hosts, search)).join("")).toBe("");
}

/** Each server was back before the next stopped, and all of them before any agent did. */
async function expectServersInTurn(since) {
  const ofServers = await starts(lab, servers, "k3s");
  for (const [index, { host, stopped }] of ofServers.entries()) {
    expect(stopped, host).toBeGreaterThan(ofServers[index - 1]?.ready ?? since);
  }
  for (const { host, stopped } of await starts(lab, agents, "k3s-agent")) {
    expect(stopped, host).toBeGreaterThan(ofServers[2].ready);
  }
  expect(await kubectl(lab, "node1", "get nodes --field-selector spec.unschedulable=true -o name")).toBe("");
}

const now = () => Number(process.hrtime.bigint()) / 1e6;

describe("from k3s-ansible's inventory", () => {
  const manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: greeting}\ndata: {text: hello}\n";
  const inventoryOf = (shape) =>
    k3sInventory(lab, "k3s-ansible", shape, {
      extra_manifests: [join(lab.scratch, "greeting.yaml")],
      extra_server_args: "--node-taint CriticalAddonsOnly=true:NoExecute --tls-san api.example.com",
      extra_agent_args: "--node-label rack=a",
    });
  let identity: Awaited<ReturnType<typeof clusterIdentity>>;

  beforeAll(blankHosts);

  test("three servers and two agents come up, with what the inventory asks for", async () => {
    await writeFile(join(lab.scratch, "greeting.yaml"), manifest);
    options = await inventoryOf(fullShape);
    const { events } = await applied(options);
    await expectWhole();
    identity = await clusterIdentity(lab, "node1");

    const found = await nodes(lab, "node1");
    expect(found.node2.taints).toContainEqual({ key: "CriticalAddonsOnly", value: "true", effect: "NoExecute" });
    expect(found.node4.labels.rack).toBe("a");
    const ping = `curl -fsS --cacert ${dataDir}/server/tls/server-ca.crt --connect-to ::127.0.0.1: https://api.example.com:6443/ping`;
    expect(await lab.exec("node3", ping)).toBe("pong");
    const greeting = () => lab.exec("node1", "kubectl get configmap greeting -o jsonpath={.data.text}");
    await expect.poll(greeting, patience).toBe("hello");
    expect(await lab.exec("node5", `ls ${dataDir}/agent/images`)).toContain("k3s-airgap-images");
    expect(JSON.stringify(events)).not.toContain(clusterPassword);
  });

  test("the token is only in files of mode 0600: in no unit, argument or environment", async () => {
    const script = `token=$(cat)
      grep -rlFf <(echo "$token") /etc /var/lib/kubekeel /run/kubekeel -s | xargs stat -c '%a %n' || true
      grep -lFf <(echo "$token") /proc/[0-9]*/{cmdline,environ} -s || true`;
    for (const host of everyNode) {
      expect(await lab.exec(host, script, clusterPassword), host).toMatch(/^600 \/etc\/rancher\/k3s\/[\w-]*token$/);
    }
  });

  test("a second apply has no steps, writes nothing and restarts nothing", async () => {
    const [files, running] = [await fileStamps(lab, everyNode), await invocations(lab, everyNode)];
    expect((await applied(options)).steps).toEqual([]);
    expect(touched(files, await fileStamps(lab, everyNode))).toEqual([]);
    expect(await invocations(lab, everyNode)).toEqual(running);
  });

  test("status shows members and nodes, and the kubeconfig works from outside", async () => {
    const report = await status(options);
    expect(report.nodes).toEqual(everyNode.map((name) => ({ name, ready: true, version: lab.releases[0] })));
    expect(report.etcd[0].members).toMatchObject(servers.map((host) => ({ host, healthy: true, learner: false })));

    const text = await kubeconfig(options);
    expect(text).not.toContain("127.0.0.1");
    const listed = await lab.exec(
      "node5",
      "cat >kubeconfig; k3s kubectl --kubeconfig kubeconfig get nodes -o name",
      text,
    );
    expect(listed.split("\n")).toEqual(everyNode.map((name) => `node/${name}`));
  });

  test.each([
    ["another password", "another-password"],
    ["the CA of another cluster", `K10${"0".repeat(64)}::server:${clusterPassword}`],
  ])("a token with %s is refused, and nothing is touched", async (_, token) => {
    const [files, running] = [await fileStamps(lab, everyNode), await invocations(lab, everyNode)];
    const problems = await refusal(apply(changed(options, { token })));
    expect(problems).toMatchObject([{ code: "secret-conflict" }]);
    expect(JSON.stringify(problems)).not.toContain(clusterPassword);
    expect(touched(files, await fileStamps(lab, everyNode))).toEqual([]);
    expect(await invocations(lab, everyNode)).toEqual(running);
  });

  test("the wiped primary and a wiped agent rejoin the same cluster, and no other host restarts", async () => {
    const others = ["node2", "node3", "node4"];
    const running = await invocations(lab, others);
    await Promise.all(["node1", "node5"].map(lab.wipe));
    await applied(options);
    await expectWhole();
    expect(await clusterIdentity(lab, "node1")).toEqual(identity);
    expect(await invocations(lab, others)).toEqual(running);
  });

  test("each newer release is rolled out, to one server at a time and then to the agents", async () => {
    expect(lab.releases.length).toBeGreaterThan(1);
    for (const release of lab.releases.slice(1)) {
      const since = now();
      options = changed(options, { k3s_version: release });
      await applied(options);
      await expectServersInTurn(since);
      expect(Object.values(await nodes(lab, "node1")).map(({ version }) => version)).toEqual(
        everyNode.map(() => release),
      );
      await expectWhole();
    }
    expect(await clusterIdentity(lab, "node1")).toEqual(identity);
  });

  test("restart takes the hosts within the limit, the server first", async () => {
    const before = await invocations(lab, everyNode);
    await restart({ ...options, limit: "node4,node2" });
    const after = await invocations(lab, everyNode);
    expect(everyNode.filter((_, index) => after[index] !== before[index])).toEqual(["node2", "node4"]);
    const [[server], [agent]] = [await starts(lab, ["node2"], "k3s"), await starts(lab, ["node4"], "k3s-agent")];
    expect(agent.stopped).toBeGreaterThan(server.ready);
    await expectWhole();
  });

  test("defrag rewrites the database of each member", async () => {
    const files = () => onEach(lab, servers, `stat -c %i ${dataDir}/server/db/etcd/member/snap/db`);
    const before = await files();
    await etcdDefrag(options);
    for (const [index, file] of (await files()).entries()) expect(file).not.toBe(before[index]);
  });

  test("a server and an agent that left the inventory stay until --prune removes them", async () => {
    const whole = options;
    const smaller = { servers: ["node2", "node3"], agents: ["node4"] };
    options = { ...(await inventoryOf(smaller)), extraVars: options.extraVars };
    expect((await plan(options)).steps.filter(({ impact }) => impact === "destructive")).toEqual([]);

    await applied({ ...options, prune: true });
    await expect
      .poll(async () => Object.keys(await nodes(lab, "node2")), patience)
      .toEqual(["node2", "node3", "node4"]);
    await expectWhole(smaller);
    expect(await kubectl(lab, "node2", "get secrets -n kube-system -o name")).not.toMatch(/node[15]\.node-password/);
    // A removed server that starts again would join again.
    const states = "systemctl is-active k3s k3s-agent || true; systemctl is-enabled k3s k3s-agent || true";
    for (const state of await onEach(lab, ["node1", "node5"], states)) expect(state).not.toMatch(/^(activ|enabled)/m);
    options = whole;
  });

  test("reset leaves no process, program, unit, data or token", async () => {
    await reset(options);
    const leftovers = `pgrep -a 'k3s|etcd|kube-' || true
      find /usr/local/bin /etc/rancher /etc/systemd/system/k3s* ${dataDir}/{server,agent} ! -type d 2>/dev/null || true`;
    expect(await onEach(lab, ["node2", "node3", "node4"], leftovers)).toEqual(["", "", ""]);
  });
});

describe("from ansible-role-k3s's inventory", () => {
  beforeAll(blankHosts);

  /** Kills the command as soon as systemd has begun to start k3s on so many servers. */
  async function killWhenStarted(count) {
    let child: { kill(signal: NodeJS.Signals): boolean } | undefined;
    let hasEnded = false;
    const run = watchCommand(options, (_, own) => {
      child = own;
    }).finally(() => {
      hasEnded = true;
    });
    const begun = async () => hasEnded || (await invocations(lab, servers)).filter(Boolean).length >= count;
    await expect.poll(begun, patience).toBe(true);
    child?.kill("SIGKILL");
    const { status, stderr } = await run;
    expect(status, stderr).toBeNull();
  }

  test("an apply that is killed while the primary starts, and again while a server joins, is finished by the next", async () => {
    options = await k3sInventory(lab, "ansible-role-k3s");
    await killWhenStarted(1);
    await killWhenStarted(2);
    await applied(options);
    await expectWhole();
    expect((await starts(lab, servers, "k3s"))[0].host).toBe("node3");
    expect(Object.values(await nodes(lab, "node1")).map(({ version }) => version)).toContain(lab.releases[0]);
  });

  test("a changed setting of the agents restarts them, and no server", async () => {
    const running = await invocations(lab, servers);
    options = await k3sInventory(lab, "ansible-role-k3s", fullShape, {
      k3s_node_labels: "{{ [] if k3s_control_node | default(false) else ['rack=b'] }}",
    });
    await applied(options);
    await expectWhole();
    expect((await nodes(lab, "node1")).node5.labels.rack).toBe("b");
    expect(await invocations(lab, servers)).toEqual(running);
  });
});

describe("from techno-tim's inventory", () => {
  beforeAll(blankHosts);

  test("neither a virtual IP that is not up nor nodes without flannel are waited for", async () => {
    options = await k3sInventory(lab, "techno-tim", fullShape, { k3s_no_flannel: true });
    await applied(options);
    expect(Object.keys(await nodes(lab, "node1"))).toEqual(everyNode);
    expect(await readyNodes(lab, "node1")).toEqual([]);
    expect(await etcdMembers(lab, "node1")).toEqual(servers);
    expect(await mishaps(lab, everyNode)).toEqual([]);
    expect((await plan(options)).steps).toEqual([]);
    const certificate = "openssl s_client -connect 127.0.0.1:6443 </dev/null 2>/dev/null | openssl x509 -noout -text";
    expect(await lab.exec("node2", certificate)).toContain(silentAddress);
  });
});

describe("datastores", () => {
  beforeEach(blankHosts);

  test("a lone server uses SQLite, and moves to embedded etcd when servers are added", async () => {
    options = await k3sInventory(lab, "k3s-ansible", { servers: ["node2"], agents: ["node4"] });
    await applied(options);
    await converged(options);
    expect(await lab.exec("node2", `ls ${dataDir}/server/db/state.db`)).toMatch(/state\.db$/);
    await kubectl(lab, "node2", "create configmap kept --from-literal text=hello");
    const identity = await clusterIdentity(lab, "node2");

    // The newcomer node1 is first in the inventory, and by name.
    const larger = { servers, agents: ["node4"] };
    options = await k3sInventory(lab, "k3s-ansible", larger);
    await applied(options);
    await expectWhole(larger);
    expect(await clusterIdentity(lab, "node1")).toEqual(identity);
    expect(await kubectl(lab, "node3", "get configmap kept -o jsonpath={.data.text}")).toBe("hello");
  });

  test("the servers use an etcd that is built from the same inventory", async () => {
    const shape = { etcd: ["node1", "node2", "node3"], servers: ["node3", "node4"], agents: ["node5"] };
    options = await k3sInventory(lab, "k3s-ansible", shape, { use_external_database: true });
    await applied(options);
    expect(await readyNodes(lab, "node4")).toEqual(["node3", "node4", "node5"]);
    expect(await clusterIdentity(lab, "node3")).toEqual(await clusterIdentity(lab, "node4"));
    expect(await etcdctl(lab, "node1", "get --prefix --keys-only /registry/minions")).toContain("node5");
    expect(await mishaps(lab, ["node3", "node4", "node5"])).toEqual([]);
    expect((await converged(options)).etcd[0].members.map(({ host }) => host)).toEqual(shape.etcd);
  });
});

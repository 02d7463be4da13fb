// Each cluster is built by the test, as its tool would, and only then meets kubekeel.
import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { adopt, apply, backupCreate, certsRenew, plan, recover, restore, tokensRotate } from "../../src/index.ts";
import {
  changed,
  converged,
  fileStamps,
  type Options,
  onEach,
  patience,
  refusal,
  touched,
} from "../support/cluster.ts";
import { dataDir, type K3sLab, nodeConfig, serverConfig, startK3sLab } from "../support/k3s/lab.ts";
import { clusterIdentity, etcdMembers, kubectl, nodes, readyNodes, trailOnFailure } from "../support/k3s/probes.ts";
import { installK3s, type K3sTool, k3sLayouts, type NodeWish } from "../support/layouts/k3s.ts";
import { startWriter } from "../support/writer.ts";

const token = "the-other-tools-password";
const configPath = "/etc/rancher/k3s/config.yaml";
let lab: K3sLab;
let options: Options;
let isUsed = false;
/** All that kubekeel has told the user. */
let said = "";

beforeAll(async () => {
  lab = await startK3sLab({ hosts: 4 });
});
const onEvent = trailOnFailure(() => lab);
afterAll(() => lab?.down());

async function blankHosts() {
  if (isUsed) await Promise.all(lab.hosts.map(({ name }) => lab.wipe(name)));
  isUsed = true;
  said = "";
}

function run(command, more = {}) {
  const listen = (event) => {
    onEvent(event);
    said += JSON.stringify(event);
  };
  return command({ ...options, onEvent: listen, ...more }).catch((error) => {
    throw new Error(JSON.stringify(error.problems ?? error.stack, null, 2), { cause: error });
  });
}

const urlOf = (host) => `https://${lab.host(host).address}:6443`;
const listed = (names, own = {}) => ({
  hosts: Object.fromEntries(names.map((name) => [name, { ansible_host: lab.host(name).address, ...own }])),
});

function install(host: string, tool: K3sTool, wish: Omit<NodeWish, "token">, files = {}) {
  const layout = k3sLayouts[tool]({ token, ...wish });
  return installK3s(lab, host, { ...layout, files: { ...layout.files, ...files } });
}

async function inventoryOf(children, vars = {}): Promise<Options> {
  const inventory = await mkdtemp(join(lab.scratch, "inventory-"));
  const groups = { all: { vars: lab.connection }, k3s_cluster: { children, vars } };
  await writeFile(join(inventory, "hosts.yml"), stringify(groups, { version: "1.1", aliasDuplicateObjects: false }));
  return { inventory, mirror: lab.mirror, cacheDir: join(lab.scratch, "cache"), env: process.env };
}

async function processIds(hosts) {
  const ids = await onEach(lab, hosts, "systemctl show --value -p MainPID 'k3s*' | xargs");
  for (const id of ids) expect(id).toMatch(/^[1-9]\d*$/);
  return ids;
}

/** With no mirror and no route, a look-up or a download would fail. */
async function expectAdopted(hosts) {
  await expect.poll(() => readyNodes(lab, hosts[0]), patience).toEqual(hosts);
  const [files, before] = [await fileStamps(lab, hosts), await processIds(hosts)];
  await run(adopt, { mirror: undefined });
  await converged({ ...options, mirror: undefined });
  expect(await processIds(hosts)).toEqual(before);
  expect(touched(files, await fileStamps(lab, hosts)).filter((file) => !file.includes("/kubekeel"))).toEqual([]);
  expect((await onEach(lab, hosts, `grep -c ${token} /var/lib/kubekeel/record.json || true`)).join("")).toMatch(/^0+$/);
}

const versionsOn = async (server) => Object.values(await nodes(lab, server)).map(({ version }) => version);
const keep = (name) => kubectl(lab, "node1", `create configmap ${name}`);
const kept = (server = "node1") => kubectl(lab, server, "get configmaps -o name");

/** The release of etcd in the lab's mirror, in a folder of its own. */
async function unpackEtcd(host) {
  const version = `v${lab.settings.etcd_version}`;
  const name = `etcd-${version}-linux-${process.arch === "arm64" ? "arm64" : "amd64"}.tar.gz`;
  const archive = await readFile(join(lab.mirror, "github.com/etcd-io/etcd/releases/download", version, name));
  await lab.exec(host, "mkdir -p /opt/etcd; tar -xz --strip-components=1 -C /opt/etcd", archive);
}

/** What the writer needs to reach the embedded etcd. */
async function equipForWriter(host) {
  await unpackEtcd(host);
  const tls = `${dataDir}/server/tls/etcd`;
  const text = `PATH=/opt/etcd:$PATH\nETCDCTL_CACERT=${tls}/server-ca.crt\nETCDCTL_CERT=${tls}/client.crt\nETCDCTL_KEY=${tls}/client.key\nETCDCTL_ENDPOINTS=https://127.0.0.1:2379\n`;
  await lab.exec(host, "cat >/etc/etcd.env", text);
}

describe("k3s-ansible's three eras, on embedded etcd", () => {
  const [servers, everyNode] = [
    ["node1", "node2", "node3"],
    ["node1", "node2", "node3", "node4"],
  ];
  const args = "--tls-san api.example.com --node-label tier=core";
  const byHand = { ...serverConfig, "option-of-tomorrow": "on", "etcd-s3-secret-key": "the-buckets-secret" };
  let writer: Awaited<ReturnType<typeof startWriter>>;
  let identity: Awaited<ReturnType<typeof clusterIdentity>>;

  beforeAll(async () => {
    await blankHosts();
    const server = urlOf("node1");
    const wish = { role: "server", args, config: byHand, environment: { CONTAINERD_LOG_LEVEL: "warn" } } as const;
    const registries = {
      "/etc/rancher/k3s/registries.yaml": "mirrors: {example.com: {endpoint: [https://m.example]}}\n",
    };
    await install("node1", "k3s-ansible 1.0", { ...wish, founds: true }, registries);
    await install("node2", "k3s-ansible of 2026", { ...wish, server }, registries);
    await install("node4", "k3s-ansible of 2020", {
      role: "agent",
      server,
      config: nodeConfig,
      args: "--node-name node4",
    });
    await install("node3", "k3s-ansible 1.0", { ...wish, server }, registries);
    options = await inventoryOf(
      { server: listed(servers), agent: listed(["node4"]) },
      {
        k3s_version: lab.releases[0],
        token,
        api_endpoint: "{{ hostvars[groups['server'][0]]['ansible_host'] }}",
        extra_server_args: args,
        server_config_yaml: stringify(serverConfig),
      },
    );
    await equipForWriter("node2");
    writer = await startWriter(lab, ["node2", "node3", "node1"]);
    identity = await clusterIdentity(lab, "node1");
  });
  afterAll(() => writer?.stop());

  test("is adopted with the same processes and files, and an empty plan", () => expectAdopted(everyNode));

  test("a difference shows as that option alone, and a label needs no restart", async () => {
    const { steps } = await plan(changed(options, { extra_agent_args: "--kubelet-arg max-pods=50" }));
    const restarts = steps.filter(({ impact }) => impact === "restart");
    expect(restarts.map(({ id }) => id)).toEqual(["restart-k3s:node4"]);
    expect(JSON.stringify(restarts)).toContain("+- max-pods=50");
    expect(JSON.stringify(steps)).not.toContain(token);

    const before = await processIds(everyNode);
    await run(apply, changed(options, { extra_agent_args: "--node-label rack=a" }));
    expect((await nodes(lab, "node1")).node4.labels.rack).toBe("a");
    await run(apply);
    expect(await processIds(everyNode)).toEqual(before);
  });

  test("the first server, wiped, joins the others with their options, and they keep running", async () => {
    const before = await processIds(everyNode.slice(1));
    await lab.wipe("node1");
    await run(apply);
    await converged(options);
    expect(await processIds(everyNode.slice(1))).toEqual(before);
    expect(await etcdMembers(lab, "node2")).toEqual(servers);
    expect(await clusterIdentity(lab, "node1")).toEqual(identity);
    expect(await lab.exec("node1", "cat /etc/rancher/k3s/registries.yaml")).toContain("m.example");
  });

  test("a renewal and an upgrade lose no write, and keep what kubekeel does not know", async () => {
    const leaves = () => onEach(lab, everyNode, `cat ${dataDir}/agent/client-kubelet.crt`);
    const before = await leaves();
    await run(certsRenew);
    for (const leaf of await leaves()) expect(before).not.toContain(leaf);
    options = changed(options, { k3s_version: lab.releases[1] });
    await run(apply);
    await converged(options);
    expect(await versionsOn("node1")).toEqual(everyNode.map(() => lab.releases[1]));
    await equipForWriter("node1");
    console.log(await writer.finish(["node1", "node2"]));

    for (const config of await onEach(lab, servers, `cat ${configPath} /etc/systemd/system/k3s.service{,.env}`)) {
      expect(config).toMatch(/option-of-tomorrow: .?on.*CONTAINERD_LOG_LEVEL=warn/s);
      expect(config).toContain("the-buckets-secret");
      expect(config).not.toMatch(new RegExp(`cluster.init|${token}`, "i"));
    }
    expect(await lab.exec("node4", "ls /etc/systemd/system | grep 'k3s.*service$'")).toBe("k3s-node.service");
    expect(said).not.toMatch(new RegExp(`${token}|the-buckets-secret`));
  });
});

describe("ansible-role-k3s, on SQLite, from a channel", () => {
  const config = { ...serverConfig, "data-dir": "/data/k3s" };
  const inventory = (servers, agents) =>
    inventoryOf(
      { first: listed(servers, { k3s_control_node: true, k3s_server: config }), others: listed(agents) },
      { k3s_release_version: "latest", k3s_service_env_vars: { GREETING: "good day" } },
    );

  beforeAll(async () => {
    await blankHosts();
    const environment = { GREETING: "good day" };
    await install("node1", "ansible-role-k3s", { role: "server", config, environment });
    await install("node2", "ansible-role-k3s", {
      role: "agent",
      server: urlOf("node1"),
      config: nodeConfig,
      environment,
    });
    options = await inventory(["node1"], ["node2"]);
    await keep("early");
  });

  test("is adopted, and its channel is not looked up", () => expectAdopted(["node1", "node2"]));

  test("a new agent copies its peer, and the one that leaves keeps no token", async () => {
    const before = await processIds(["node1"]);
    await run(apply, await inventory(["node1"], ["node2", "node3"]));
    options = await inventory(["node1"], ["node3"]);
    await run(apply, { prune: true });
    await converged(options);
    expect(await processIds(["node1"])).toEqual(before);
    expect(await versionsOn("node1")).toEqual([lab.releases[0], lab.releases[0]]);
    expect(await lab.exec("node3", `systemctl is-active k3s; cat ${configPath}`)).toContain("snapshotter: native");
    expect(await lab.exec("node2", `grep -rls ${token} /etc /var/lib/kubekeel || true`)).toBe("");
  });

  test("the token is rotated under a server that still has the role's files, and the links follow an upgrade", async () => {
    await run(tokensRotate, { names: ["token"] });
    expect(await lab.exec("node1", "cat /data/k3s/server/token")).not.toContain(token);
    options = changed(options, { k3s_release_version: lab.releases[1] });
    await run(apply);
    await converged(options);
    expect(await versionsOn("node1")).toEqual([lab.releases[1], lab.releases[1]]);
    expect(await lab.exec("node1", "readlink -f /usr/local/bin/kubectl")).toBe("/usr/local/bin/k3s");
    expect(await kept()).toContain("early");
  });
});

describe("install.sh, from an inventory of only hosts", () => {
  const dropIn = { [`${configPath}.d/10-network.yaml`]: "cluster-cidr: 10.50.0.0/16\nkubelet-arg+: [max-pods=60]\n" };
  const inventory = (servers) => inventoryOf({ server: listed(servers), agent: listed(["node3"]) });
  let location: string;

  beforeAll(async () => {
    await blankHosts();
    await install("node2", "install.sh", { role: "server", founds: true, config: serverConfig }, dropIn);
    await install("node1", "install.sh", { role: "server", server: urlOf("node2"), config: serverConfig }, dropIn);
    await install("node3", "install.sh", { role: "agent", server: urlOf("node2"), config: nodeConfig });
    options = await inventory(["node1", "node2"]);
    await keep("early");
  });

  test("a drop-in that kubekeel could not overrule is refused, and nothing is written", async () => {
    const path = `${configPath}.d/20-token.yaml`;
    await lab.exec("node3", `install -D /dev/stdin ${path}`, `token: ${token}\n`);
    const problems = await refusal(adopt(options));
    await lab.exec("node3", `rm ${path}; [[ ! -e /var/lib/kubekeel ]]`);
    expect(problems).toMatchObject([{ code: "adoption-refused", host: "node3", cause: expect.stringContaining(path) }]);
  });

  test("is adopted", () => expectAdopted(["node1", "node2", "node3"]));

  test("a founder that has lost its data does not found a second cluster", async () => {
    ({ location } = await run(backupCreate, { to: join(lab.scratch, "backups") }));
    const identity = await clusterIdentity(lab, "node1");
    await lab.exec("node2", `systemctl stop k3s; rm -r ${dataDir}/server`);
    // The survivor's environment still names the other as its `server`.
    await run(recover);
    await converged(options);
    expect(await etcdMembers(lab, "node1")).toEqual(["node1", "node2"]);
    expect(await clusterIdentity(lab, "node2")).toEqual(identity);
    expect(await lab.exec("node1", `cat ${configPath}`)).not.toMatch(/cluster-cidr|max-pods/);
  });

  test("a backup brings the inherited options to a blank server", async () => {
    await Promise.all(["node1", "node2"].map(lab.wipe));
    options = await inventory(["node1"]);
    await run(restore, { from: location });
    expect(await kept()).toContain("early");
    expect(await readyNodes(lab, "node1")).toContain("node3");
    expect(await lab.exec("node1", `cat ${configPath}`)).toMatch(/cluster-cidr: 10.50.*max-pods=60/s);
  });
});

describe("install.sh, on an outside datastore that only the host knows", () => {
  beforeAll(async () => {
    await blankHosts();
    const url = `http://${lab.host("node4").address}:2379`;
    await unpackEtcd("node4");
    await lab.exec(
      "node4",
      `systemd-run /opt/etcd/etcd --data-dir /opt/etcd/data --listen-client-urls ${url} --advertise-client-urls ${url}`,
    );
    await install("node1", "install.sh", {
      role: "server",
      config: serverConfig,
      environment: { K3S_DATASTORE_ENDPOINT: url },
    });
    options = await inventoryOf({ server: listed(["node1"]) });
    await keep("early");
  });

  test("is adopted, and a second server uses the same", async () => {
    await expectAdopted(["node1"]);
    const before = await processIds(["node1"]);
    options = await inventoryOf({ server: listed(["node1", "node2"]) });
    await run(apply);
    await converged(options);
    expect(await processIds(["node1"])).toEqual(before);
    expect(await kept("node2")).toContain("early");
  });
});

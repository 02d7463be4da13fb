import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { inheritancesOf } from "../../../src/cluster/adoption/inheritances.ts";
import { sortSettings } from "../../../src/cluster/adoption/settings.ts";
import { mask } from "../../../src/cluster/mask.ts";
import { Reader } from "../../../src/engine/recognition.ts";
import { reviewFiles } from "../../../src/engine/wanted-files.ts";
import { configFile, startupFiles } from "../../../src/k3s/files.ts";
import { joinLegacies } from "../../../src/k3s/inherit/cluster.ts";
import { readNodeLegacy } from "../../../src/k3s/inherit/legacy.ts";
import { checkAdoptable, planTakeover, warnOfCopies } from "../../../src/k3s/inherit/plan.ts";
import { meantFiles, withoutForeignText } from "../../../src/k3s/inherit/rewrite.ts";
import { readService } from "../../../src/k3s/inherit/service.ts";
import { parseEnvironmentFile, splitWords } from "../../../src/k3s/inherit/systemd.ts";
import { k3sLayout, pathsOf } from "../../../src/k3s/layout.ts";
import { setUp } from "../../../src/k3s/plan/setup.ts";
import { recogniseK3s } from "../../../src/k3s/recognise.ts";
import { checkDisks } from "../../../src/k3s/safety.ts";
import { k3sLayouts } from "../../support/layouts/k3s.ts";
import { factsOf, sourceOf } from "../spec/support.ts";

const [token, release] = ["the-password", "1.33.4+k3s1"];
const [configPath, unitPath] = ["/etc/rancher/k3s/config.yaml", "/etc/systemd/system/k3s.service"];
const server = "https://192.0.2.2:6443";

/** `more` are further files, or a function that edits the layout's. */
function hostOf(tool, wish, more = {}, { links = {}, loaded = {} } = {}) {
  const { unit, files } = k3sLayouts[tool]({ token, role: "server", ...wish });
  const all = { "/usr/local/bin/k3s": "", ...files, ...(typeof more === "function" ? more(files) : more) };
  return { unit, files: new Map(Object.entries(all)), links: new Map(Object.entries(links)), loaded };
}

function legacyOf({ unit, files, links, loaded }, name = "s1", address = "192.0.2.2") {
  const facts = { hostname: `machine-${name}`, machine: "x86_64", defaultRoute: { address }, addresses: [] };
  const stats = new Map([...files.keys()].map((path) => [path, { size: 7, modified: 9 }]));
  const reader = new Reader({ name, facts, files, links, stats });
  const { command, environmentFiles } = readService(reader, unit);
  const running = { unit, args: command.slice(1).join(" ").split(" "), environmentFiles, version: release, ...loaded };
  const [{ layout } = { layout: { unit, dataDir: "/d", configFile: configPath } }] = recogniseK3s(reader, running);
  return readNodeLegacy(reader, running, layout);
}

const sourceFor = (names, variables) => {
  const group = (letters) => names.filter((name) => letters.includes(name[0])).join("\n");
  const hosts = `[server]\n${group("s")}\n[agent]\n${group("aw")}\n[k3s_cluster:children]\nserver\nagent\n`;
  return sourceOf({ hosts, "group_vars/all.yml": variables });
};

/** Resolves as a command would, and gives the records that it would write. */
function resolved(source, { records, remembered, running = undefined }, hosts) {
  const seen = { facts: factsOf(source), remembered, inherited: inheritancesOf(records, source.hosts), running };
  expect(source.channel(seen)).toBeUndefined();
  const spec = source.resolve(seen);
  const review = { k3s: spec.k3s, tokens: { server: { password: token } } };
  const nodes = spec.k3s.nodes.map((node) => {
    const own = spec.hosts.find(({ name }) => name === node.host);
    const layout = k3sLayout(spec.k3s, node, own);
    const { files = new Map(), links = new Map() } = hosts[node.host] ?? {};
    const observed = { name: node.host, spec: own, files, links, stats: new Map(), facts: { ownFiles: new Set() } };
    return { ...node, layout, paths: pathsOf(layout), observed };
  });
  const recordOf = ({ layout, observed }) =>
    JSON.parse(JSON.stringify({ layout: { k3s: layout, members: [] }, inherited: observed.spec.inherited }));
  return {
    source,
    spec,
    review,
    nodes: Object.fromEntries(nodes.map((node) => [node.host, node])),
    meant: Object.fromEntries(nodes.map((node) => [node.host, meantFiles(review, node)])),
    remembered: spec.remembered,
    records: new Map(nodes.map((node) => [node.host, recordOf(node)])),
    async next(variables, names = Object.keys(hosts)) {
      return resolved(await sourceFor(names, variables), { records: this.records, remembered: this.remembered }, hosts);
    },
  };
}

async function adopted(hosts, variables = {}) {
  const source = await sourceFor(Object.keys(hosts), variables);
  const found = source.hosts.map(({ name }, index) => [name, legacyOf(hosts[name], name, `192.0.2.${index + 1}`)]);
  const legacies = joinLegacies(new Map(found));
  expect([...legacies.values()].flatMap(({ obstacles }) => obstacles)).toEqual([]);
  const { common, running, deviations } = sortSettings(legacies);
  const recordOf = (name, { layout }) => ({
    layout: { k3s: layout, members: [] },
    inherited: { settings: deviations.get(name), k3s: legacies.get(name).k3s },
  });
  const records = new Map(found.map(([name, legacy]) => [name, recordOf(name, legacy)]));
  return resolved(source, { records, remembered: { defaults: common, owned: [] }, running }, hosts);
}

test.each([
  [`a 'b c' "d \\"e\\"" --f="g h" 'i'\\''j'`, ["a", "b c", 'd "e"', "--f=g h", "i'j"]],
  ["a 'b", undefined],
  ["a \\x41", undefined],
])("systemd splits %s", (line, words) => expect(splitWords(line)).toEqual(words));

test("an environment file is read as systemd reads it", () => {
  const text = `# A=comment\nA='it''s $x'\n B = "two\nlines \\" \\n"\nC=a "b" \\\nc  \nexport D=1\nE=\n`;
  expect(Object.fromEntries(parseEnvironmentFile(text))).toEqual({
    A: "its $x",
    B: 'two\nlines " \\n',
    C: 'a "b" c',
    E: "",
  });
});

describe.each(Object.keys(k3sLayouts))("%s", (tool) => {
  const config = {
    "kubelet-arg": ["b=2"],
    tomorrow: 5,
    "etcd-s3-secret-key": "the-key",
    "cluster-cidr": "10.50.0.0/16",
  };
  const args = "--kubelet-arg a=1 --disable traefik --secrets-encryption";
  const hosts = {
    a1: hostOf(tool, { role: "agent", server, args: "--node-name worker", config: { snapshotter: "native" } }),
    s1: hostOf(tool, { founds: true, args, config }),
    s2: hostOf(tool, { server, args, config }),
  };

  test.each([{}, { k3s_version: "stable" }, { k3s_version: `v${release}`, token, extra_server_args: args }])(
    "stays as it runs under %j",
    async (variables) => {
      const first = await adopted(hosts, variables);
      const { meant, records, remembered, spec, nodes } = await first.next(variables);
      expect([meant, records, remembered]).toEqual([first.meant, first.records, first.remembered]);
      expect(spec.k3s).toMatchObject({ version: release, podSubnet: "10.50.0.0/16", registration: undefined });
      expect(nodes.s2.config).toMatchObject({ "kubelet-arg": ["b=2", "a=1"], tomorrow: "5", disable: ["traefik"] });
      expect(nodes.a1).toMatchObject({ name: "worker", unit: hosts.a1.unit, config: { snapshotter: "native" } });
      expect(JSON.stringify([...records])).not.toMatch(/the-password|cluster-init|"server":/);
      expect(JSON.stringify(remembered)).not.toContain("the-key");
      expect(spec.warnings.filter(({ code }) => code.startsWith("setting-") && code !== "setting-invalid")).toEqual([]);
    },
  );

  test("its rewriting shows the option that changes, and no secret", async () => {
    const { review, nodes, source } = await (await adopted(hosts)).next({ server_config_yaml: "etcd-s3-region: moon" });
    const shown = Object.values(nodes).map((node) => {
      const file = configFile(review, node, { datastore: {} });
      return withoutForeignText(node, reviewFiles(node.observed, [file, ...startupFiles(node)]), file.content).changes;
    });
    const text = JSON.stringify(mask(shown, source.secrets()));
    expect(text).toContain("+etcd-s3-region: moon");
    expect(text).not.toMatch(/the-password|the-key|\\n-[a-z]/);
  });
});

describe("a lone server", () => {
  const db = "/var/lib/rancher/k3s/server/db";
  const onSqlite = { [`${db}/state.db`]: "", [`${db}/etcd/name`]: "machine-s1-0a1b2c3d" };
  const onEtcd = { [`${db}/etcd/member/wal`]: "", [`${db}/etcd/name`]: "machine-s1-0a1b2c3d" };

  test.each([
    ["sqlite", onSqlite],
    ["embedded-etcd", onEtcd],
  ])("stays on %s, although both have a member's name", async (kind, files) => {
    const { spec } = await (await adopted({ s1: hostOf("install.sh", {}, files) })).next({});
    expect(spec.k3s.datastore).toEqual({ kind });
  });

  const check = "ExecStartPre=/bin/sh -xc '! /usr/bin/systemctl is-enabled --quiet some.service 2>/dev/null'";
  test.each([
    ["install.sh", (unit) => unit],
    ["install.sh", (unit) => unit.replace(/(EnvironmentFile=-.*\n)+/, `EnvironmentFile=${unitPath}.env\n`)],
    ["k3s-ansible of 2020", (unit) => unit.replace(/ --token.*/, " ")],
    ["ansible-role-k3s", (unit) => unit.replace(/ --token-file.*/, " ")],
  ])("that %s left to make up its token stays as it runs, and keeps its unit's check", async (tool, edit) => {
    const more = (files) => ({ ...onSqlite, [unitPath]: edit(files[unitPath]).replace("KillMode", `${check}\n$&`) });
    const first = await adopted({ s1: hostOf(tool, { token: "" }, more) });
    const { meant, nodes } = await first.next({});
    expect(meant).toEqual(first.meant);
    const unit = startupFiles(nodes.s1).at(-1).content;
    expect(unit).toContain(`${check}\n`);
    expect(unit).not.toContain("EnvironmentFile=/");
  });

  test("with SQLite's file left beside etcd is first told to move that file", async () => {
    const { s1 } = (await adopted({ s1: hostOf("install.sh", {}, onEtcd) })).nodes;
    const found = { units: new Map(), filledStores: new Set(), stats: new Map([[s1.paths.sqlite, {}]]) };
    s1.observed.facts.ownFiles.add(unitPath);
    expect(checkDisks([{ ...s1, store: "etcd", observed: { ...s1.observed, ...found } }], [])).toMatchObject([
      { fix: expect.stringMatching(/^if the cluster has all its data, move that file/) },
    ]);
  });

  test("gets its config.yaml before it loses the unit and environment that had its options", async () => {
    const { review, nodes } = await adopted({ s1: hostOf("install.sh", {}, onSqlite) });
    const facts = { ...nodes.s1.observed.facts, machine: "x86_64", marks: new Map() };
    const node = { ...nodes.s1, store: "sqlite", observed: { ...nodes.s1.observed, facts, units: new Map() } };
    const { unit } = setUp(
      {
        review: { ...review, store: "sqlite", renewals: new Map() },
        seated: [node],
        datastoreKeys: () => ({}),
      },
      node,
    );
    const written = unit.prepare[0].files.map(({ path }) => path);
    expect(written).toEqual([node.paths.token, configPath, `${unitPath}.env`, unitPath]);
  });
});

describe("the inventory", () => {
  const args = "--disable traefik --node-label rack=a --node-taint x=y:NoExecute --etcd-snapshot-retention 9";
  const hosts = { s1: hostOf("install.sh", { args, environment: { HTTPS_PROXY: "http://me:hidden@proxy" } }) };

  test.each([
    { extra_server_args: "--etcd-snapshot-retention 3" },
    { extra_server_args: "--disable servicelb" },
    { extra_service_envs: ["A=b"] },
    { https_proxy: "http://other" },
    { registries_config_yaml: "mirrors: {a: {}}" },
    { k3s_service_after: ["data.mount"] },
    { api_endpoint: "vip.example" },
  ])("that says %j from the start differs after the adoption, until that is taken out", async (variables) => {
    const first = await adopted(hosts, variables);
    expect((await first.next(variables)).meant).not.toEqual(first.meant);
    expect((await first.next({})).meant).toEqual(first.meant);
  });

  test("owns what it has once named, which then reverts", async () => {
    const naming = await (await adopted(hosts)).next({ extra_server_args: "--disable traefik --node-label rack=b" });
    expect(naming.nodes.s1).toMatchObject({ config: { "node-label": ["rack=b"] }, labels: { rack: "b" }, taints: [] });
    const { config } = (await naming.next({})).nodes.s1;
    expect(Object.keys(config)).not.toEqual(expect.arrayContaining([expect.stringMatching(/disable|node-label/)]));
    expect(config).toMatchObject({ "etcd-snapshot-retention": "9", "node-taint": ["x=y:NoExecute"] });
    expect(naming.source.secrets()).toContain("hidden");
  });

  test("has a channel looked up only once it names another", async () => {
    const { remembered } = await adopted(hosts, { k3s_version: "stable" });
    const source = await sourceFor(["s1"], { k3s_version: "latest" });
    expect(source.channel({ facts: factsOf(source), remembered })).toMatchObject({ name: "latest" });
  });

  test("may name the data directory by where its link leads", async () => {
    const linked = { s1: hostOf("k3s-ansible of 2026", {}, {}, { links: { "/var/lib/rancher/k3s": "/data/k3s" } }) };
    const variables = { k3s_server_location: "/data/k3s" };
    const { nodes } = await (await adopted(linked, variables)).next(variables, ["s1", "s2"]);
    expect([nodes.s1.dataDir, nodes.s2.dataDir]).toEqual(["/var/lib/rancher/k3s", "/data/k3s"]);
  });

  test("that names the same registries and unit lines as the role wrote is no difference", async () => {
    const edit = (files) => ({
      [unitPath]: files[unitPath].replace("KillMode", "EnvironmentFile=/etc/own\nMemoryMax=2G\nKillMode"),
      "/etc/own": "OWN=1\n",
      "/etc/rancher/k3s/registries.yaml": "configs: {r: {auth: {password: 1234, username: u}}}\nmirrors: null\n",
    });
    const variables = {
      k3s_registries: { configs: { r: { auth: { username: "u", password: 1234 } } } },
      k3s_service_env_file: "/etc/own",
      k3s_service_memory_limit: "2G",
    };
    const first = await adopted({ s1: hostOf("ansible-role-k3s", {}, edit) }, variables);
    const { meant, records, nodes } = await first.next(variables);
    expect([meant, records]).toEqual([first.meant, first.records]);
    expect(nodes.s1.environment).toEqual({});
    expect(
      startupFiles(nodes.s1)
        .at(-1)
        .content.match(/MemoryMax=2G|=\/etc\/own|modprobe/g),
    ).toHaveLength(3);
  });
});

describe("a new node", () => {
  const files = {
    [`${configPath}.d/a.yaml`]: "service-cidr: 10.60.0.0/16\nkube-apiserver-arg+: [b=2]\n",
    [`${unitPath}.d/proxy.conf`]: '[Service]\nEnvironment="NO_PROXY=a, b"\n',
    "/etc/default/k3s": "K3S_DATASTORE_ENDPOINT=postgres://u:p@db/k3s\nGOGC=50\n",
    "/etc/rancher/k3s/registries.yaml": "mirrors: {a: {}}\n",
  };
  const args = `--node-external-ip 203.0.113.1 --tls-san vip.example --tls-san 192.0.2.1 --node-label zone=a --snapshotter native --kube-apiserver-arg audit-policy-file=/etc/p --kubelet-arg provider-id=x`;
  const hosts = { s1: hostOf("install.sh", { args, server: "https://vip.example:443" }, files) };

  test("copies what is the cluster's, from drop-ins too, and nothing that is the peer's own", async () => {
    const { nodes, spec, review } = await (await adopted(hosts)).next({}, ["s1", "s2"]);
    expect(spec.k3s).toMatchObject({
      datastore: { kind: "outside" },
      registration: { address: "vip.example", port: 443 },
    });
    expect(nodes.s2.config).toEqual({
      "data-dir": "/var/lib/rancher/k3s",
      "https-listen-port": 6443,
      "kube-apiserver-arg": ["audit-policy-file=/etc/p", "b=2"],
      "node-ip": "192.0.2.2",
      "node-name": "machine-s2",
      "service-cidr": "10.60.0.0/16",
      snapshotter: "native",
      "tls-san": ["s2", "vip.example"],
    });
    expect(nodes.s2).toMatchObject({
      environment: { GOGC: "50", NO_PROXY: "a, b" },
      registries: { mirrors: { a: {} } },
    });

    // The peer's drop-ins and registries stay where they are.
    const written = parse(configFile(review, nodes.s1, { datastore: {} }).content);
    expect([written["service-cidr"], written["kube-apiserver-arg"]]).toEqual([undefined, ["audit-policy-file=/etc/p"]]);
    expect([nodes.s1.environment, nodes.s1.registries]).toEqual([{ GOGC: "50" }, undefined]);

    nodes.s1.observed.facts.ownFiles.add(unitPath);
    expect(warnOfCopies({ review: { servers: [nodes.s1, nodes.s2], agents: [] } })).toMatchObject([
      { host: "s2", cause: expect.stringMatching(/: node-external-ip$/) },
      { host: "s2", cause: expect.stringMatching(/: kube-apiserver-arg$/) },
    ]);
  });

  test("that is the first agent gets only what agents take", async () => {
    // The facts' addresses follow the names' order, and the server keeps the first.
    const { nodes } = await (await adopted(hosts)).next({}, ["s1", "w1"]);
    expect(Object.keys(nodes.w1.config)).toEqual(["data-dir", "node-ip", "node-name", "snapshotter"]);
    expect(nodes.w1.unit).toBe("k3s-agent");
  });

  test("does not take a server's address for a fixed one, even once that server has left", async () => {
    const wish = { args: "--tls-san 192.0.2.1" };
    const two = {
      s1: hostOf("install.sh", wish),
      s2: hostOf("install.sh", { ...wish, server: "https://192.0.2.1:6443" }),
    };
    expect(JSON.stringify([...(await adopted(two)).records])).not.toContain("registration");
  });
});

describe("is refused", () => {
  const dropIn = (text) => ({ [`${configPath}.d/a.yaml`]: text });
  const override = (text) => ({ [`${unitPath}.d/a.conf`]: `[Service]\n${text}\n` });
  const edited = (from, to) => (files) => ({ [unitPath]: files[unitPath].replace(from, to) });

  test.each([
    [{ args: "--disable-etcd" }, {}, "runs with disable-etcd"],
    [{ args: "--with-node-id" }, {}, "runs with with-node-id"],
    [{ args: "--node-ip 2001:db8::1" }, {}, "for node-ip"],
    [{ args: `--debug ${token}` }, {}, "a line of flags"],
    [{ args: "$EXTRA" }, {}, "arguments from variables"],
    [{ args: "--node-name %H" }, {}, "specifier"],
    [
      { args: "--cluster-cidr 10.1.0.0/16", config: { "cluster-cidr": "10.2.0.0/16" } },
      {},
      "and ExecStart set cluster-cidr",
    ],
    [{ args: "--disable traefik" }, dropIn("disable: [servicelb]"), "the file would win"],
    [{}, dropIn(`token: ${token}`), "sets token"],
    [{}, { [configPath]: `token: [${token}` }, "valid YAML"],
    [{}, { "/etc/rancher/k3s/registries.yaml": "- a" }, "registries.yaml is not"],
    [{}, override("ExecStart=\nExecStart=/usr/local/bin/k3s server"), "replaces the unit's ExecStart"],
    [{}, override("Environment=K3S_CLUSTER_INIT=true"), "sets K3S_CLUSTER_INIT"],
    [{}, override("User=k3s"), "as root"],
    [{}, edited("bin/k3s", "bin/k3s-1"), "is not called k3s"],
    [{}, edited("k3s server", "k3s --data-dir /d server"), "does not begin with"],
    [{}, { "/etc/systemd/system/k3s-node.service": "" }, "is there beside"],
  ])("%j %j", (wish, more, cause) => {
    const { obstacles } = legacyOf(hostOf("k3s-ansible 1.0", wish, more));
    expect(obstacles).toMatchObject([{ code: "adoption-refused", host: "s1", cause: expect.stringContaining(cause) }]);
    expect(JSON.stringify(obstacles)).not.toContain(token);
  });

  test("a unit that was edited and not loaded", () => {
    const host = hostOf("install.sh", { args: "--debug" }, {}, { loaded: { args: ["server"] } });
    expect(legacyOf(host).obstacles).toMatchObject([{ cause: expect.stringContaining("other arguments") }]);
  });

  test("a release that is too old, which no variable could mend", () => {
    const host = hostOf("k3s-ansible of 2020", {}, {}, { loaded: { version: "1.22.3+k3s1" } });
    expect(legacyOf(host).obstacles).toMatchObject([{ fix: expect.stringContaining("the tool that built") }]);
  });

  test("a dual-stack node, until its own files give both addresses", () => {
    const obstacles = (config) => {
      const host = hostOf("install.sh", { args: "--cluster-cidr 10.42.0.0/16,2001:db8:42::/56", config });
      return joinLegacies(new Map([["s1", legacyOf(host)]])).get("s1").obstacles;
    };
    expect(obstacles({})).toMatchObject([{ fix: expect.stringContaining(`node-ip in ${configPath}`) }]);
    expect(obstacles({ "node-ip": "192.0.2.2,2001:db8::2" })).toEqual([]);
  });

  test("an agent with a bootstrap token, unless agents have a token of their own", () => {
    const agent = legacyOf(hostOf("install.sh", { role: "agent", server, token: "abcdef.0123456789abcdef" }));
    const beside = (args) =>
      joinLegacies(new Map(Object.entries({ agent, s1: legacyOf(hostOf("install.sh", { args })) }))).get("agent")
        .obstacles;
    expect([beside(""), beside("--agent-token lesser")]).toMatchObject([[{ host: "agent" }], []]);
  });
});

describe("against its Node", () => {
  const taint = { key: "x", value: "y", effect: "NoExecute" };
  const observed = {
    units: new Map([["k3s", { activity: "active" }]]),
    facts: { marks: new Map([["program.k3s", release]]) },
  };
  const agent = {
    host: "a",
    name: "a",
    unit: "k3s",
    address: "192.0.2.1",
    observed,
    labels: { a: "1", b: "2" },
    taints: [taint],
  };
  const situation = ({ name = "a", address = "192.0.2.1", kubeletVersion = `v${release}` }) => {
    const status = { addresses: [{ type: "InternalIP", address }], nodeInfo: { kubeletVersion } };
    const nodes = new Map([[name, { metadata: { labels: { a: "1" } }, status }]]);
    return { review: { servers: [], agents: [agent] }, health: { nodes } };
  };

  test.each([
    [{ name: "b" }, "has no Node a"],
    [{ address: "100.64.0.1" }, "has the address 100.64.0.1"],
    [{ kubeletVersion: "v1.32.1+k3s1" }, "runs k3s 1.32.1+k3s1"],
  ])("a node is refused with %j", (found, cause) => {
    expect(checkAdoptable(situation(found))).toMatchObject([{ cause: expect.stringContaining(cause) }]);
  });

  test("a server is refused if etcd does not list it, or its API is not ready", () => {
    const server = { ...agent, store: "etcd", member: {} };
    const seat = { member: server.member, health: {} };
    const causes = (roster, api = {}) =>
      checkAdoptable({
        review: { servers: [server], holders: [server], agents: [] },
        health: { ...situation({}).health, apiServers: new Map([["a", api]]), roster },
      }).map(({ cause }) => cause);
    expect(causes({ seated: [seat], joiners: [] })).toEqual([]);
    expect(causes({ seated: [], joiners: [seat] })).toEqual([expect.stringContaining("no member")]);
    expect(causes({ seated: [seat], joiners: [] }, { fault: "not ready" })).toEqual([
      expect.stringContaining("not ready"),
    ]);
  });

  test("adoption adds no label or taint", () => {
    expect(checkAdoptable(situation({}))).toEqual([]);
    const [{ actions }] = planTakeover(situation({}));
    expect([actions[0].wanted.labels, actions[0].wanted.taints]).toEqual([{ a: "1" }, []]);
  });
});

import { describe, expect, test } from "vitest";
import { mask } from "../../../src/cluster/mask.ts";
import { factsOf, problemsFrom, resolve, sourceOf } from "./support.ts";

const current = "[server]\ns[1:3]\n[agent]\na[1:2]\n";
const lone = "[server]\ns1\n[agent]\na1\n";
const of2020 = "[master]\ns1\n[node]\na1\n[k3s_cluster:children]\nmaster\nnode\n";
const role = "[k3s_cluster]\ns[1:3] k3s_control_node=true\na1\n";
const whole = (user, password, hash = "a") => `K10${hash.repeat(64)}::${user}:${password}`;

// The hosts get 192.0.2.1 and on by name, so with `current` the servers have .3 to .5.
const source = (variables, hosts = current, files = {}) =>
  sourceOf({ hosts, "group_vars/all.yml": { k3s_version: "v1.33.4+k3s1", ...variables }, ...files });
const specOf = async (...given) => resolve(await source(...given));
const k3sOf = async (...given) => (await specOf(...given)).k3s;
const nodeOf = async (host, ...given) => (await k3sOf(...given)).nodes.find((node) => node.host === host);
const refusalsOf = async (...given) => {
  const read = await source(...given);
  return problemsFrom(() => resolve(read));
};
const saying = (code, text) => ({ code, cause: expect.stringContaining(text) });

describe("each dialect", () => {
  test("k3s-ansible", async () => {
    const spec = await specOf({
      token: "a-long-password",
      api_endpoint: "{{ hostvars[groups[server_group][0]]['ansible_host'] | default(groups[server_group][0]) }}",
      server_config_yaml: "disable: [traefik]\nwrite-kubeconfig-mode: 0644\nkubelet-arg: max-pods=200",
      extra_server_args: "--disable servicelb --secrets-encryption --node-taint=a=b:NoSchedule",
      agent_config_yaml: "node-label:\n  - tier=web",
      extra_agent_args: "--node-label 'disk=ssd'",
      extra_service_envs: ["GOGC=50", 'NOTE="two words"'],
      registries_config_yaml: "mirrors:\n  docker.io:\n    endpoint: [https://cache.example]",
      k3s_server_location: "/srv/k3s",
      cluster_context: "edge",
    });
    expect(spec).toMatchObject({ name: "edge", distribution: "k3s", etcd: { clusters: [] }, warnings: [] });
    expect(spec.hosts.map(({ roles }) => roles.join())).toEqual([
      ...Array(2).fill("worker"),
      ...Array(3).fill("control-plane"),
    ]);
    expect(spec.k3s).toMatchObject({
      version: "1.33.4+k3s1",
      token: "a-long-password",
      httpsPort: 6443,
      datastore: { kind: "embedded-etcd" },
      flannelOff: false,
      airgap: false,
    });
    expect(spec.k3s.registration).toBeUndefined();
    const [agent, , server] = spec.k3s.nodes;
    expect(server.config).toEqual({
      "data-dir": "/srv/k3s",
      disable: ["traefik", "servicelb"],
      "https-listen-port": 6443,
      "kubelet-arg": ["max-pods=200"],
      "node-ip": "192.0.2.3",
      "node-name": "machine-s1",
      "node-taint": ["a=b:NoSchedule"],
      "secrets-encryption": true,
      "tls-san": ["s1"],
      "write-kubeconfig-mode": "0644",
    });
    expect(server).toMatchObject({ unit: "k3s", taints: [{ key: "a", value: "b", effect: "NoSchedule" }] });
    expect(agent).toMatchObject({
      role: "agent",
      unit: "k3s-agent",
      labels: { tier: "web", disk: "ssd" },
      environment: { GOGC: "50", NOTE: "two words" },
      registries: { mirrors: { "docker.io": { endpoint: ["https://cache.example"] } } },
    });
    expect(Object.keys(agent.config)).toEqual(["data-dir", "node-ip", "node-label", "node-name"]);
  });

  test("k3s-ansible of 2020", async () => {
    const variables = { master_ip: "{{ groups['master'][0] }}", systemd_dir: "/etc/systemd/system" };
    const spec = await specOf({ ...variables, extra_server_args: "--no-deploy traefik --no-flannel" }, of2020);
    expect(spec).toMatchObject({ warnings: [], k3s: { datastore: { kind: "sqlite" }, flannelOff: true } });
    expect(spec.k3s.nodes[1].config).toMatchObject({ disable: ["traefik"], "flannel-backend": "none" });
  });

  test("ansible-role-k3s", async () => {
    const variables = {
      k3s_version: null,
      k3s_release_version: "v1.34.3+k3s2",
      k3s_etcd_datastore: true,
      k3s_become: true,
      k3s_control_token: whole("server", "a-long-password"),
      k3s_registration_address: "API.example",
      k3s_install_dir: "/opt/bin",
      k3s_config_file: "/etc/k3s.yaml",
      k3s_server: { "https-listen-port": 7443, "node-label": ["from=server"], "tls-san": "b.example,a.example" },
      k3s_agent: { "node-label": ["from=agent"], "node-ip": "{{ ansible_eth1.ipv4.address }}" },
      k3s_registries: { mirrors: null, configs: null },
      k3s_service_env_vars: { GOGC: 10 },
      k3s_service_after: ["wg-quick@wg0.service"],
      k3s_service_env_file: "/etc/k3s.env",
      k3s_service_exec_start_pre_vars: {},
    };
    const spec = await specOf(variables, role, { "host_vars/s2": { k3s_primary_control_node: true } });
    expect(spec.warnings).toEqual([]);
    expect(spec.k3s).toMatchObject({
      version: "1.34.3+k3s2",
      httpsPort: 7443,
      registration: { address: "api.example", port: 7443 },
    });
    expect(spec.k3s.nodes.map(({ primary }) => primary)).toEqual([false, false, true, false]);
    expect(spec.hosts[1]).toMatchObject({ address: "198.51.100.2", binDir: "/opt/bin" });
    expect(spec.k3s.nodes[1]).toMatchObject({
      address: "198.51.100.2",
      configFile: "/etc/k3s.yaml",
      config: { "node-label": ["from=agent"], "tls-san": ["a.example", "api.example", "b.example", "s1"] },
      environment: { GOGC: "10" },
      registries: undefined,
      unitSettings: [
        { section: "Unit", key: "After", value: "wg-quick@wg0.service" },
        { section: "Service", key: "EnvironmentFile", value: "/etc/k3s.env" },
      ],
    });
  });

  test("the first releases of ansible-role-k3s", async () => {
    const variables = {
      k3s_control_node_address: "192.0.2.200",
      k3s_https_port: 26443,
      k3s_flannel_backend: "host-gw",
      k3s_no_flannel: "yes",
      k3s_no_traefik: true,
      k3s_no_servicelb: true,
      k3s_no_coredns: false,
      k3s_cluster_dns: false,
      k3s_datastore_endpoint: false,
      k3s_cluster_state: "installed",
      k3s_node_name: "{{ inventory_hostname }}",
      k3s_node_labels: [{ foo: "bar" }],
      k3s_kubelet_args: [{ "feature-gates": "A=true,B=true" }],
      k3s_github_url: "https://github.com/rancher/k3s",
    };
    const spec = await specOf(variables, role);
    expect(spec).toMatchObject({
      warnings: [],
      k3s: { flannelOff: true, registration: { address: "192.0.2.200", port: 26443 } },
    });
    expect(spec.downloadRewrites).toEqual({});
    const shared = { "node-label": ["foo=bar"], "kubelet-arg": ["feature-gates=A=true,B=true"] };
    expect(spec.k3s.nodes[1].config).toMatchObject({ ...shared, "node-name": "s1", disable: ["traefik", "servicelb"] });
    expect(spec.k3s.nodes[0].config).toEqual({
      ...shared,
      "node-name": "a1",
      "node-ip": "192.0.2.1",
      "data-dir": "/var/lib/rancher/k3s",
    });
  });

  test("techno-tim's add-ons are named, and its registries need their switch", async () => {
    const variables = {
      apiserver_endpoint: "192.0.2.222",
      kube_vip_tag_version: "v0.8.2",
      custom_registries_yaml: "mirrors: {a: {}}",
    };
    const spec = await specOf(variables, of2020);
    expect(spec.lacks).toEqual([expect.stringContaining("kube-vip")]);
    expect(spec.warnings).toMatchObject([saying("setting-ignored", "will lack kube-vip")]);
    expect(spec.k3s.nodes[0].registries).toBeUndefined();
    expect((await nodeOf("a1", { ...variables, custom_registries: true }, of2020)).registries).toEqual({
      mirrors: { a: {} },
    });
  });
});

describe("flags", () => {
  test.each([
    ["server --debug", { debug: true }],
    ["--disable=a,b \\\n  --disable c\n--disable a", { disable: ["a", "b", "c"] }],
    ["--kubelet-arg --max-pods=9 --kubelet-arg='x=a b,c'", { "kubelet-arg": ["--max-pods=9", "x=a b,c"] }],
    ["--tls-san-security=false -v 2", { "tls-san-security": false, v: "2" }],
    ["--snapshotter native --snapshotter zfs", { snapshotter: "zfs" }],
    [
      "-d /data/k3s -i 192.0.2.9 --node-ip 2001:db8::9",
      { "data-dir": "/data/k3s", "node-ip": "192.0.2.9,2001:db8::9" },
    ],
    ['--etcd-snapshot-schedule-cron "0 */6 * * *"', { "etcd-snapshot-schedule-cron": "0 */6 * * *" }],
    ["--write-kubeconfig-mode 644 --log '$(reboot)'", { "write-kubeconfig-mode": "0644", log: "$(reboot)" }],
    [["--disable traefik", "--debug"], { disable: ["traefik"], debug: true }],
  ])("%j", async (extra_server_args, config) => {
    expect((await nodeOf("s1", { extra_server_args }, lone)).config).toMatchObject(config);
  });

  test("flannel-iface gives the address, unless node-ip does", async () => {
    expect((await nodeOf("a1", { extra_agent_args: "--flannel-iface eth1" })).address).toBe("198.51.100.1");
    const both = { extra_agent_args: "--flannel-iface eth1 --node-ip 192.0.2.77" };
    expect((await nodeOf("a1", both, lone)).address).toBe("192.0.2.77");
  });

  test("those that kubekeel owns are honoured, and reach no file", async () => {
    const k3s = await k3sOf({
      extra_server_args:
        "{{ '--cluster-init' if inventory_hostname == 's2' else '--server https://s2:6443' }} -t pass-word",
      extra_agent_args: "--server https://lb.example:8443",
      extra_service_envs: ["K3S_TOKEN=pass-word", "K3S_NODE_NAME=n-{{ inventory_hostname }}"],
      server_config_yaml: "agent-token: other-word",
    });
    expect(k3s).toMatchObject({
      token: "pass-word",
      agentToken: "other-word",
      registration: { address: "lb.example", port: 8443 },
    });
    expect(k3s.nodes.find(({ primary }) => primary)).toMatchObject({ host: "s2", name: "n-s2" });
    expect(JSON.stringify(k3s.nodes)).not.toMatch(/-word|cluster-init|"server":|K3S_/);
  });

  test("an unknown one is passed on, and a server's is kept from agents, each with a warning", async () => {
    const spec = await specOf(
      { extra_server_args: "--disable-netwrok-policy --novel 3", k3s_agent: { disable: "traefik" } },
      lone,
    );
    expect(spec.k3s.nodes[1].config).toMatchObject({ "disable-netwrok-policy": true, novel: "3" });
    expect(spec.k3s.nodes[0].config.disable).toBeUndefined();
    expect(spec.warnings).toMatchObject([
      saying("setting-ignored", "disable is left out for agents"),
      { code: "setting-misspelt", fix: "did you mean disable-network-policy?" },
      saying("setting-misspelt", "novel"),
    ]);
  });
});

describe("the datastore", () => {
  const withEtcd = `${current}[etcd]\ne[1:3]\n`;
  const postgres = "postgres://k3s:pw@db.example/k3s";

  test.each([
    [lone, {}, { kind: "sqlite" }],
    [lone, { extra_server_args: "--cluster-init" }, { kind: "embedded-etcd" }],
    [lone, { k3s_etcd_datastore: true }, { kind: "embedded-etcd" }],
    [`${current}[etcd:children]\nserver`, { k3s_etcd_datastore: true }, { kind: "embedded-etcd" }],
    [
      current,
      { k3s_datastore_endpoint: postgres, k3s_datastore_cafile: "/ca.crt" },
      { kind: "outside", endpoint: postgres, caFile: "/ca.crt" },
    ],
    [
      current,
      { flags: `--datastore-endpoint=${postgres}`, extra_server_args: "{{ flags }}" },
      { kind: "outside", endpoint: postgres },
    ],
    [withEtcd, { use_external_database: true }, { kind: "own-etcd" }],
    [
      withEtcd,
      { extra_server_args: "--datastore-endpoint https://e1:2379,https://192.0.2.4:2379" },
      { kind: "own-etcd" },
    ],
  ])("%j with %j", async (hosts, variables, datastore) => {
    const read = await source(variables, hosts);
    expect(resolve(read).k3s.datastore).toEqual(datastore);
    expect(read.describe().datastore).toBe(datastore.kind);
    // `config` shows members wherever there are some.
    expect(read.hosts.some(({ roles }) => roles.includes("etcd"))).toBe(datastore.kind.endsWith("etcd"));
  });

  test("the group etcd is built as ever, with the servers as its clients", async () => {
    const spec = await specOf({ etcd_version: "3.5.16" }, "[k3s]\ns1 k3s_control_node=true\na1\n[etcd]\ne[1:3]");
    expect(spec).toMatchObject({
      versions: { etcd: "3.5.16", kubernetes: "1.33.4" },
      etcd: { clients: ["s1"] },
      warnings: [],
    });
    expect(spec.etcd.clusters[0].members.map(({ host }) => host)).toEqual(["e1", "e2", "e3"]);
    expect(spec.k3s.nodes.map(({ host }) => host)).toEqual(["a1", "s1"]);
  });

  test.each([
    [withEtcd, { k3s_datastore_endpoint: postgres }, "names other hosts"],
    [withEtcd, { k3s_etcd_datastore: true }, "asks for embedded etcd"],
    [current, { extra_server_args: `--cluster-init --datastore-endpoint ${postgres}` }, "asks for embedded etcd"],
    [current, { use_external_database: true }, "no server has datastore-endpoint"],
    [current, { k3s_etcd_datastore: false }, "SQLite holds only one server"],
  ])("%j with %j is refused", async (hosts, variables, cause) => {
    expect(await refusalsOf(variables, hosts)).toMatchObject([saying("setting-conflict", cause)]);
  });

  test("an even number of servers is fragile only where they are its members", async () => {
    const two = "[server]\ns[1:2]\n[agent]";
    expect((await specOf({}, two)).warnings).toMatchObject([{ code: "topology-fragile" }]);
    expect((await specOf({ k3s_datastore_endpoint: postgres }, two)).warnings).toEqual([]);
  });
});

describe("the address to join through", () => {
  test.each([
    [{ api_endpoint: "192.0.2.4" }, 6443, undefined],
    [{ api_endpoint: "machine-s3", api_port: 7443 }, 7443, undefined],
    [{ api_endpoint: "lb.example", api_port: 443 }, 6443, { address: "lb.example", port: 443 }],
  ])("%j", async (variables, httpsPort, registration) => {
    const k3s = await k3sOf(variables);
    expect([k3s.httpsPort, k3s.registration]).toEqual([httpsPort, registration]);
  });

  test("follows no order, and another server changes no one's file", async () => {
    const variables = { api_endpoint: "{{ hostvars[groups.server[0]].ansible_host }}" };
    const hosts = (...names) =>
      `[server]\n${names.map((name) => `${name} ansible_host=${name}.example`).join("\n")}\n[agent]`;
    const { nodes } = await k3sOf(variables, hosts("s1", "s2", "s3"));
    expect(nodes[0].config["tls-san"]).toEqual(["s1", "s1.example"]);
    expect((await k3sOf(variables, hosts("s4", "s3", "s2", "s1"))).nodes.slice(0, 3)).toEqual(nodes);
  });
});

describe("tokens", () => {
  test.each([
    [{ "group_vars/agent": { token: whole("node", "pass-word") } }, { token: "pass-word" }],
    [
      { "host_vars/s1": { token: "pass-word" }, "host_vars/s2": { token: whole("server", "pass-word") } },
      { token: whole("server", "pass-word") },
    ],
    [
      {
        "group_vars/server": { token: "one-word", extra_server_args: "--agent-token two-word" },
        "group_vars/agent": { token: "two-word" },
      },
      { token: "one-word", agentToken: "two-word" },
    ],
  ])("%j", async (files, tokens) => {
    const { token, agentToken } = await k3sOf({}, current, files);
    expect({ token, agentToken }).toEqual(tokens);
  });

  test.each([
    [{ token: "K10short::server:hunter2" }, {}, "a whole K10 token"],
    [{ token: "hunter.hunter2hunter2ab" }, {}, "a bootstrap token"],
    [{ token: whole("node", "hunter2") }, {}, "an agent's token"],
    [{ token: "hunter2" }, { "host_vars/s3": { token: "hunter3" } }, "differs from that of s1"],
    [{ token: whole("server", "hunter2") }, { "host_vars/s3": { token: whole("server", "hunter2", "b") } }, "differs"],
    [{ token: "hunter2" }, { "host_vars/a2": { token: "hunter3" } }, "neither the servers' token"],
    [
      { extra_server_args: "--token hunter3" },
      { "group_vars/server": { token: "hunter2" } },
      "token and extra_server_args give different",
    ],
  ])("%j %j is refused, and not shown", async (variables, files, cause) => {
    const refusals = await refusalsOf(variables, current, files);
    expect(refusals).toMatchObject([{ cause: expect.stringContaining(cause), at: { line: expect.any(Number) } }]);
    expect(JSON.stringify(refusals)).not.toContain("hunter");
  });

  test("the sample's gets a warning", async () => {
    expect((await specOf({ token: "changeme!" })).warnings).toMatchObject([saying("setting-invalid", "sample")]);
  });
});

describe("secrets", () => {
  const variables = {
    token: "hunter-token",
    extra_server_args:
      "--agent-token hunter-agent --etcd-s3-secret-key hunter-s3 --vpn-auth name=tailscale,joinKey=hunter-vpn",
    server_config_yaml: "datastore-endpoint: mysql://k3s:hunter-db@tcp(db:3306)/k3s\netcd-s3-access-key: hunter-id",
    extra_service_envs: ["AWS_SECRET_ACCESS_KEY=hunter-env"],
    registries_config_yaml:
      "configs:\n  r.example:\n    auth: {password: 77665544, auth: hunter-basic, identity_token: hunter-jwt}",
  };

  test("are neither shown nor remembered, and are masked wherever the spec is quoted", async () => {
    const read = await source(variables);
    const spec = resolve(read);
    const quoted = JSON.stringify(spec.k3s);
    expect(quoted.match(/hunter|77665544/g).length).toBeGreaterThan(9);
    for (const shown of [read.describe(), spec.remembered, mask({ cause: quoted }, read.secrets())]) {
      expect(JSON.stringify(shown)).not.toMatch(/hunter|77665544/);
    }
  });

  test.each([
    { extra_server_args: "--token hunter2 hunter3" },
    { extra_server_args: "--datastore-endpoint 'hunter2" },
    { extra_server_args: "--datastore-endpoint k3s:hunter2@db" },
    { server_config_yaml: "token: hunter2: x" },
    { extra_service_envs: ["hunter2"] },
    { k3s_datastore_endpoint: "postgres://{{ inventory_hostname }}:hunter2@db/k3s" },
  ])("stay out of the refusal of %j", async (faulty) => {
    const { warnings } = (await source(faulty)).describe();
    expect(warnings).toHaveLength(1);
    expect(JSON.stringify(warnings)).not.toContain("hunter");
  });

  test("are not suspected in every flag", async () => {
    const { settings } = (await source({ extra_server_args: "--secrets-encryption" })).describe();
    expect(settings).toContainEqual(expect.objectContaining({ value: { "secrets-encryption": true } }));
  });
});

describe("refusals", () => {
  test.each([
    [
      "--cluster-cidr 10.50.0.0/16",
      'cluster-cidr must be the same on all servers, but is "10.50.0.0/16" on s2 and "10.42.0.0/16" on s1, s3',
    ],
    ["--flannel-backend none", "flannel-backend must be the same"],
    ["--secrets-encryption", "secrets-encryption must be the same"],
    ["--disable servicelb", "servicelb must be the same on all servers, but is off on s2 and on on s1, s3"],
  ])("one server with %s, before any host is asked", async (extra_server_args, cause) => {
    const read = await source({}, current, { "host_vars/s2.yml": { extra_server_args } });
    expect(problemsFrom(() => read.check())).toMatchObject([
      { ...saying("setting-conflict", cause), host: "s2", at: { file: "host_vars/s2.yml" } },
    ]);
  });

  test("a default that is spelt out agrees, and other parts that differ get a warning", async () => {
    const files = { "host_vars/s2": { extra_server_args: "--cluster-cidr 10.42.0.0/16 --disable traefik" } };
    expect((await specOf({}, current, files)).warnings).toMatchObject([
      saying("setting-conflict", "one server will delete"),
    ]);
  });

  test.each([
    [{ k3s_version: "v1.33.4" }, "setting-invalid", "k3s_version"],
    [{ k3s_version: 1.3 }, "setting-invalid", "k3s_version"],
    [{ k3s_version: "v1.22.3+k3s1" }, "version-unsupported", "1.22.3+k3s1"],
    [{ extra_server_args: "--debug true" }, "setting-invalid", "a line of flags"],
    [{ extra_server_args: "--node-ip --debug" }, "setting-invalid", "a line of flags"],
    [{ extra_server_args: "--flannel-backend wireguard" }, "setting-invalid", "extra_server_args.flannel-backend"],
    [{ server_config_yaml: "- a" }, "setting-invalid", "a map in YAML"],
    [{ extra_server_args: "--cluster-reset" }, "setting-unsupported", "cluster-reset"],
    [{ extra_server_args: "--disable-etcd" }, "setting-unsupported", "disable-etcd"],
    [{ extra_service_envs: ["K3S_TOKEN_FILE=/t"] }, "setting-unsupported", "token-file"],
    [{ extra_server_args: "--cluster-cidr 2001:db8::/56" }, "setting-unsupported", "IPv4"],
    [{ k3s_state: "uninstalled" }, "setting-unsupported", "k3s_state"],
    [{ k3s_server_manifests_urls: [{ url: "https://a.example/b.yaml" }] }, "setting-unsupported", "cannot verify"],
    [{ k3s_cluster_cidr: "10.0.0.0/8" }, "subnets-overlap", "overlap"],
    [{ k3s_service_cidr: "192.0.2.0/24" }, "subnets-overlap", "the address of a1"],
    [{ k3s_cluster_cidr: "10.42.0.0/22" }, "setting-conflict", "room for 4 nodes"],
    [{ k3s_cluster_cidr: "10.42.0.0/16,2001:db8::/56" }, "setting-conflict", "no IPv6 address"],
    [{ k3s_cluster_dns: "10.96.0.10" }, "setting-conflict", "outside service-cidr"],
    [{ k3s_node_labels: ["node-role.kubernetes.io/worker=true"] }, "setting-invalid", "may not give itself"],
    [
      { k3s_bind_address: "{{ '127.0.0.1' if inventory_hostname == 's1' else '::' }}" },
      "setting-conflict",
      "bind-address is 127.0.0.1",
    ],
    [{ k3s_control_node: true }, "setting-conflict", "makes it an agent"],
    [{ k3s_node_name: "same" }, "host-duplicate", "also that of a1"],
    [{ k3s_flannel_interface: "eth7" }, "address-not-local", "eth7"],
    [
      { k3s_primary_control_node: "{{ inventory_hostname < 's3' and 's' in inventory_hostname }}" },
      "setting-conflict",
      "s1, s2",
    ],
    [{ k3s_primary_control_node: "{{ inventory_hostname == 'a1' }}" }, "setting-conflict", "an agent"],
    [{ k3s_server_location: "/var/lib" }, "setting-invalid", "a directory of its own"],
    [{ k3s_server_location: "/opt/k3s", k3s_install_dir: "/opt/k3s/bin" }, "setting-conflict", "deleted whole"],
    [{ api_endpoint: "https://lb.example:6443" }, "setting-invalid", "not a DNS name"],
    [{ api_port: 7443, k3s_https_port: 8443 }, "setting-conflict", "https-listen-port is 8443"],
    [{ k3s_service_exec_start_pre_vars: ["/bin/true\nUser=x"] }, "setting-invalid", "one line"],
    [{ k3s_registries: { mirror: {} } }, "setting-invalid", "mirrors"],
  ])("%j", async (variables, code, cause) => {
    expect(await refusalsOf(variables)).toMatchObject([saying(code, cause)]);
  });

  test.each([
    [{ k3s_no_flanel: true }, "setting-misspelt"],
    [{ k3s_shiny_feature: true }, "setting-ignored"],
    [{ kube_network_plugin: "calico" }, "setting-ignored"],
    [{ systemd_dir: "/lib/systemd/system" }, "setting-ignored"],
    [{ manage_firewall: true }, "setting-ignored"],
    [
      { extra_install_envs: { INSTALL_K3S_CHANNEL: "latest", INSTALL_K3S_SKIP_SELINUX_RPM: "true" } },
      "setting-ignored",
    ],
    [{ k3s_datastore_cafile: "/ca.crt" }, "setting-ignored"],
  ])("%j only gets a warning", async (variables, code) => {
    expect((await specOf(variables)).warnings).toMatchObject([{ code }]);
  });

  test("nothing is concluded about a silent agent", async () => {
    const read = await source({ extra_agent_args: "--node-ip {{ ansible_eth1.ipv4.address }}" });
    const facts = factsOf(read);
    facts.delete("a1");
    expect(read.resolve({ facts }).k3s.nodes.slice(0, 2)).toMatchObject([
      { name: "", address: "" },
      { name: "machine-a2", address: "198.51.100.2" },
    ]);
  });
});

test("config shows the channel that an unset version stands for", async () => {
  const { settings } = (await source({ k3s_version: null })).describe();
  expect(settings).toContainEqual({ name: "k3s_version", value: "stable" });
});

test("a channel is looked up once, and again only when the inventory names another", async () => {
  let remembered: unknown;
  const run = async (k3s_version, leadsTo) => {
    const read = await source({ k3s_version });
    const seen = { facts: factsOf(read), remembered };
    const channel = read.channel(seen)?.name;
    const spec = read.resolve({ ...seen, release: channel && leadsTo });
    remembered = JSON.parse(JSON.stringify(spec.remembered));
    return [channel, spec.k3s.version];
  };
  expect(await run(false, "1.32.1+k3s1")).toEqual(["stable", "1.32.1+k3s1"]);
  expect(await run(null, "1.33.0+k3s1")).toEqual([undefined, "1.32.1+k3s1"]);
  expect(await run("stable", "1.33.0+k3s1")).toEqual([undefined, "1.32.1+k3s1"]);
  expect(await run("v1.33", "1.33.2+k3s1")).toEqual(["v1.33", "1.33.2+k3s1"]);
  expect(await run("v1.33", "1.33.3+k3s1")).toEqual([undefined, "1.33.2+k3s1"]);
  expect(await run("v1.33.4+k3s2")).toEqual([undefined, "1.33.4+k3s2"]);
  expect(await run(null, "1.35.0+k3s1")).toEqual([undefined, "1.33.4+k3s2"]);
  expect(await run("v1.33", "1.33.5+k3s1")).toEqual(["v1.33", "1.33.5+k3s1"]);
  await expect(run("latest", "1.99.0+k3s1")).rejects.toThrow("in the channel latest, k3s 1.99.0+k3s1 is outside");
});

describe("files on this machine", () => {
  test("manifests are copied as they are, and templates rendered", async () => {
    const variables = { size: 3, extra_manifests: ["b.yaml"], k3s_server_manifests_templates: ["a.yml.j2"] };
    const files = {
      "files/b.yaml": "text: '{{ kept }}'\n",
      "templates/a.yml.j2": "replicas: {{ size }}\non: {{ ansible_hostname }}\n",
    };
    expect((await k3sOf(variables, current, files)).manifests).toEqual([
      { name: "a.yml", content: "replicas: 3\non: machine-s1\n" },
      { name: "b.yaml", content: "text: '{{ kept }}'\n" },
    ]);
  });

  test.each([
    [{ extra_manifests: ["gone.yaml"] }, saying("setting-invalid", "is no file")],
    [{ extra_manifests: ["a.txt"] }, saying("setting-invalid", "pass over")],
    [{ extra_manifests: ["traefik.yaml"] }, saying("setting-invalid", "one of k3s's own")],
    [{ extra_manifests: ["a.yaml", "./a.yaml"] }, saying("setting-invalid", "another manifest")],
    [{ k3s_server_manifests_templates: ["a.yaml"] }, { code: "template-undefined", at: { file: "a.yaml" } }],
  ])("%j is refused", async (variables, refusal) => {
    expect(await refusalsOf(variables, current, { "a.yaml": "a: {{ nowhere }}" })).toMatchObject([refusal]);
  });

  const folder = "https://github.com/k3s-io/k3s/releases/download/v1.33.4+k3s1/";
  test.each([
    [{ airgap_dir: "gap" }, ["gap/k3s", "gap/k3s-airgap-images-amd64.tar.zst"], true, "/gap/"],
    [{ airgap_dir: "gap" }, ["gap/k3s"], false, "/gap/"],
    [{ airgap_dir: "elsewhere" }, [], true, "/elsewhere/"],
    [{ k3s_airgap: true }, ["files/k3s"], false, "/files/"],
    [{ k3s_airgap: true }, [], true, undefined],
  ])("%j with %j", async (variables, names, airgap, directory) => {
    const spec = await specOf(variables, current, Object.fromEntries(names.map((name) => [name, ""])));
    expect(spec.k3s.airgap).toBe(airgap);
    expect(spec.downloadRewrites).toEqual(
      directory ? { [folder]: expect.stringMatching(`^file:.*${directory}$`) } : {},
    );
  });

  test("airgap_dir needs a release, and names the archives that it leaves", async () => {
    const read = await source({ airgap_dir: "gap", k3s_version: "stable" }, current, { "gap/mine.tar": "" });
    expect(read.describe().warnings).toMatchObject([
      saying("setting-conflict", "which release"),
      saying("setting-ignored", "mine.tar"),
    ]);
  });
});

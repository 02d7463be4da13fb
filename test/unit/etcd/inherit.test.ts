import { describe, expect, test } from "vitest";
import { sortSettings } from "../../../src/cluster/adoption/settings.ts";
import { recogniseHost } from "../../../src/cluster/foreign/recognise.ts";
import { checkNetworkOfPeers } from "../../../src/cluster/preflight/peer-network.ts";
import { Reader } from "../../../src/engine/recognition.ts";
import { bequeathEtcd } from "../../../src/etcd/inherit/bequeath.ts";
import { inheritEtcd } from "../../../src/etcd/inherit/host.ts";
import { versionOfPod, warnOfEditedSources } from "../../../src/etcd/inherit/source.ts";
import { sortVariables } from "../../../src/etcd/inherit/variables.ts";
import { managedNotice } from "../../../src/host/unit-file.ts";

const urls = (scheme) =>
  `--listen-client-urls ${scheme}://0.0.0.0:2379 --advertise-client-urls ${scheme}://10.0.0.1:2379 --listen-peer-urls ${scheme}://10.0.0.1:2380`;
const tls = (host) =>
  `--trusted-ca-file /ssl/ca.pem --cert-file /ssl/member-${host}.pem --key-file /ssl/member-${host}-key.pem`;

function legacyOf(flags, { host = "a", files = {}, peerUrls = undefined, ...more } = {}) {
  const scheme = flags.includes("--cert-file") ? "https" : "http";
  const process = {
    program: "etcd",
    args: `--name one --data-dir /data/ ${urls(scheme)} ${flags}`.trim().split(" "),
    environment: {},
    setting: "host",
    unit: "etcd",
    unitFiles: ["/unit"],
    executable: "/usr/bin/etcd",
    environmentFiles: [],
    onHost: (path) => path,
    ...more,
  };
  const named = process.args.filter((word) => word.startsWith("/ssl/")).map((path) => [path, path]);
  const reader = new Reader({ name: host, facts: {}, files: new Map([...named, ...Object.entries(files)]) });
  const found = recogniseHost(reader, { processes: [process], k3s: [] }, { distribution: "etcd", roles: ["etcd"] }, 0);
  const member = { ...found.members[0], version: "3.5.16", peerUrls: peerUrls ?? [`${scheme}://one.example:2380`] };
  return inheritEtcd(reader, [member], undefined);
}

test("what a member leaves unset keeps etcd's default, not kubekeel's", () => {
  expect(legacyOf("--election-timeout 2000").settings).toMatchObject({
    etcd_election_timeout: "2000",
    etcd_heartbeat_interval: "100",
    etcd_compaction_retention: "0",
    etcd_experimental_initial_corrupt_check: false,
    etcd_log_level: null,
    etcd_data_dir: "/data",
  });
});

test("a variable is kept unless it has a setting, or mattered only at the first start", () => {
  const flags = { "max-txn-ops": "9", "initial-cluster-state": "new", proxy: "off", "force-new-cluster": "false" };
  const sorted = sortVariables({ ...flags, "feature-gates": "InitialCorruptCheck=true,Other=true" }, "3.6.4");
  expect(sorted.kept).toEqual({ ETCD_MAX_TXN_OPS: "9", ETCD_FEATURE_GATES: "Other=true" });
  expect(sorted).toMatchObject({ unsupported: [], settings: { etcd_experimental_initial_corrupt_check: true } });
});

test("its peer URL is the one that the cluster lists, and its unit's own lines stay", () => {
  const unit =
    "[Unit]\nNice=1\n[Service]\r\nUser=etcd\r\nExecStart=/x \\\n  Y=z\nEnvironment=ETCD_NAME=%H\nEnvironment=GOGC=50\n";
  expect(legacyOf("", { files: { "/unit": unit } }).etcd.members.main.origin).toMatchObject({
    urls: {
      ETCD_INITIAL_ADVERTISE_PEER_URLS: "http://one.example:2380",
      ETCD_LISTEN_CLIENT_URLS: "http://0.0.0.0:2379",
    },
  });
  expect(legacyOf("", { files: { "/unit": unit } }).etcd.members.main.origin.service).toEqual({
    User: ["etcd"],
    Environment: ["GOGC=50"],
  });
});

test.each([
  ["force-new-cluster", "--force-new-cluster", {}],
  ["no systemd unit", "", { unit: undefined }],
  ["/drop-in sets", "", { unitFiles: ["/unit", "/drop-in"], files: { "/drop-in": "[Service]\nExecStart=\n" } }],
  ["neither docker, podman nor runc", "", { setting: "container" }],
  ["/keys/jwt", "--auth-token jwt,priv-key=/keys/jwt", { setting: "container", container: { engine: "docker" } }],
  ["2 peer URLs", "", { peerUrls: ["http://a:2380", "http://b:2380"] }],
  ["not for both", tls("a"), { peerUrls: ["http://a:2380"] }],
  ["another for its peers", `${tls("a")} --peer-trusted-ca-file /ssl/peer-ca.pem`, {}],
  ["0 manifests", "", { setting: "pod" }],
])("it is refused for %s", (cause, flags, more) => {
  expect(legacyOf(flags, more).obstacles).toMatchObject([
    { code: "adoption-refused", cause: expect.stringContaining(cause) },
  ]);
});

test("flags that are not in force are no obstacle", () => {
  const flags = { "auto-tls": "False", "peer-auto-tls": "true", "peer-cert-file": "/p", "force-new-cluster": "0" };
  expect(sortVariables(flags, "3.5.16").unsupported).toEqual([]);
  expect(sortVariables({ "peer-auto-tls": "True" }, "3.5.16").unsupported).toEqual(["peer-auto-tls"]);
});

test("a file of variables that is not etcd's alone is never taken", () => {
  const fileOf = (...environmentFiles) => legacyOf("", { environmentFiles }).etcd.members.main.environmentFile;
  expect(fileOf("/etc/default/etcd", "/etc/environment")).toBe("/etc/default/etcd");
  expect(fileOf("/etc/environment")).toBe("/etc/etcd.env");
});

describe("a static pod", () => {
  const path = "/etc/kubernetes/manifests/etcd.yaml";
  const manifestOf = (tag) => {
    const etcd = { image: `r.example/etcd:${tag}`, command: ["etcd"], volumeMounts: [{ name: "etcd-data" }] };
    return JSON.stringify({ spec: { containers: [{ ...etcd, livenessProbe: { httpGet: { host: "10.0.0.1" } } }] } });
  };
  const legacy = legacyOf("--listen-metrics-urls http://10.0.0.1:2381", {
    setting: "pod",
    files: { [path]: manifestOf("3.5.16-0") },
  });
  const member = { name: "one", inherited: legacy.etcd.members.main };
  const hostWith = (text) => ({ name: "a", files: new Map([[path, text]]), layout: { members: [member] } });
  const newcomer = (layout) =>
    bequeathEtcd({ name: "c", roles: ["etcd"] }, new Map([["a", { inherited: legacy, layout }]])).members.main;

  test("is copied to a stacked member, which listens and is probed at an address of its own", () => {
    expect(newcomer({ node: {} }).pod.manifest.spec.containers[0].livenessProbe.httpGet.host).toBe("127.0.0.1");
    expect(sortSettings(new Map([["a", legacy]])).common).toMatchObject({ etcd_metrics_port: 2381 });
    expect(legacy.ownSettings).toContain("etcd_listen_metrics_urls");
  });

  test("is not copied among hosts of etcd alone", () => {
    expect(newcomer({}).pod).toBeUndefined();
  });

  test("that another tool rewrites is named, with the release that it has now", () => {
    expect(warnOfEditedSources(hostWith(manifestOf("3.5.16-0")))).toEqual([]);
    expect(warnOfEditedSources(hostWith(managedNotice + manifestOf("3.6.4-0")))).toEqual([]);
    const upgraded = hostWith(manifestOf("3.6.4-0"));
    expect(warnOfEditedSources(upgraded)).toMatchObject([{ cause: expect.stringContaining(path) }]);
    expect(versionOfPod(upgraded, member)).toBe("3.6.4");
  });
});

describe("a new host with two networks", () => {
  const hostAt = (address, record) => ({
    name: address,
    spec: { address, inherited: {} },
    layout: { members: [] },
    facts: {
      record,
      defaultRoute: { address: "192.0.2.9" },
      addresses: ["192.0.2.9", "10.0.0.9"].map((one) => ({ address: one, prefixLength: 24 })),
    },
  });
  const findings = (address, peer, owned = []) =>
    checkNetworkOfPeers({ remembered: { owned } }, hostAt(address), [hostAt(address), hostAt(peer, {})]);

  test("is not put on the one that its peers do not use, unless the inventory gives addresses", () => {
    expect(findings("192.0.2.9", "10.0.0.1")).toMatchObject([{ onlyWarns: false, fix: "set `ip` for it" }]);
    expect(findings("192.0.2.9", "10.0.0.1", ["ip"])).toMatchObject([{ onlyWarns: true }]);
    expect([...findings("10.0.0.9", "10.0.0.1"), ...findings("192.0.2.9", "192.0.2.1")]).toEqual([]);
  });
});

describe("a new member", () => {
  const recordOf = (host, flags) => [host, { layout: {}, inherited: legacyOf(`${tls(host)} ${flags}`, { host }) }];
  const records = new Map([
    recordOf("a", "--max-txn-ops 9 --log-outputs /var/log/a --strict-reconfig-check false"),
    recordOf("b", "--max-txn-ops 9 --log-outputs /var/log/a"),
  ]);

  test("copies what all its peers run with, under its own name, and none of their own files", () => {
    const { members, authority } = bequeathEtcd({ name: "c", roles: ["etcd"] }, records);
    expect(members.main.origin).toBeUndefined();
    expect(members.main.environment).toEqual({
      ETCD_MAX_TXN_OPS: "9",
      ETCD_TRUSTED_CA_FILE: "/ssl/ca.pem",
      ETCD_CERT_FILE: "/ssl/member-c.pem",
      ETCD_KEY_FILE: "/ssl/member-c-key.pem",
    });
    expect(authority.certificates).toEqual(["/ssl/ca.pem"]);
  });

  test("is what a worker is not", () => {
    expect(bequeathEtcd({ name: "c", roles: ["worker"] }, records)).toBeUndefined();
  });
});

describe("the hosts' settings", () => {
  const sorted = (...all) =>
    sortSettings(new Map(all.map((settings, index) => [`h${index}`, { settings, ownSettings: ["etcd_member_name"] }])));

  test("are the default where most agree, but never a host's own name", () => {
    const usual = { etcd_data_dir: "/data", etcd_log_level: "warn", etcd_member_name: "default" };
    const { common, deviations } = sorted(usual, usual, { etcd_data_dir: "/other", etcd_log_level: null });
    expect(common).toEqual({ etcd_data_dir: "/data", etcd_log_level: "warn" });
    expect(deviations.get("h0")).toEqual({ etcd_member_name: "default" });
    expect(deviations.get("h2")).toEqual({ etcd_data_dir: "/other", etcd_log_level: null });
  });

  test("must agree where they hold for the whole cluster, and be valid", () => {
    const { obstacles } = sorted({ etcd_version: "3.5.16" }, { etcd_version: "3.5.21", etcd_data_dir: "/" });
    expect(obstacles.map(({ cause }) => cause)).toEqual([
      expect.stringContaining("3.5.21"),
      expect.stringContaining("etcd_data_dir"),
    ]);
  });
});

import { describe, expect, test } from "vitest";
import { recogniseHost } from "../../../src/cluster/foreign/recognise.ts";
import { warnOfGaps } from "../../../src/cluster/foreign/risks.ts";
import { asForeign } from "../../../src/cluster/foreign/wording.ts";
import { Reader } from "../../../src/engine/recognition.ts";
import { parseMounts, pathOnHost } from "../../../src/host/mounts.ts";
import { flagsOf } from "../../../src/host/processes.ts";

describe("a path in a container", () => {
  const host = parseMounts(`1 0 8:1 / / rw - ext4 /dev/sda1 rw
2 1 8:2 / /srv/my\\040disk rw - ext4 /dev/sda2 rw
3 1 8:2 /etcd /var/lib/kubelet/pods/1/volume-subpaths/data rw - ext4 /dev/sda2 rw
4 1 8:3 / /etc/hidden rw - ext4 /dev/sda3 rw`);
  const container = parseMounts(`9 0 0:50 / / rw - overlay overlay rw
10 9 8:1 /etc/kubernetes/ssl /pki ro - ext4 /dev/sda1 rw
11 9 8:2 /etcd /data rw - ext4 /dev/sda2 rw
12 9 8:1 /etc/hidden /under rw - ext4 /dev/sda1 rw
13 9 8:1 /etc/replaced.yaml//deleted /one.yaml rw - ext4 /dev/sda1 rw`);

  test.each([
    ["/pki/etcd/ca.crt", "/etc/kubernetes/ssl/etcd/ca.crt"],
    ["/data", "/srv/my disk/etcd"],
    ["/pki-other/ca.crt", undefined],
    ["/under/ca.crt", undefined],
    ["/one.yaml", "/etc/replaced.yaml"],
  ])("%s is %s on the host", (path, expected) => {
    expect(pathOnHost(path, container, host)).toBe(expected);
  });

  test("outside any, it stays as it is, though a shorter name leads there too", () => {
    const path = "/var/lib/kubelet/pods/1/volume-subpaths/data/member";
    expect(pathOnHost(path, host, host)).toBe(path);
  });
});

test("flags are read in each of Go's forms, and the last counts", () => {
  const args = ["--name", "a", "--client-cert-auth", "-data-dir=/x=y", "--name=b", "--debug"];
  expect(flagsOf(args)).toEqual({ name: "b", "client-cert-auth": "true", "data-dir": "/x=y", debug: "true" });
});

const facts = {
  hostname: "Host",
  defaultRoute: { address: "192.0.2.1" },
  addresses: [{ interface: "eth1", address: "10.1.0.1" }],
};
const running = (program, line, environment = {}) => ({
  program,
  args: line.split(" "),
  environment,
  setting: "host",
  environmentFiles: [],
  onHost: (path) => path,
});

function recognise({ processes = [], k3s = [], files = {}, distribution = "etcd", roles = ["etcd"] }) {
  const reader = new Reader({ name: "a", facts, files: new Map(Object.entries(files)) });
  return recogniseHost(reader, { processes, k3s }, { distribution, roles }, 0);
}

describe("etcd", () => {
  const memberOf = (line, environment?, files?) =>
    recognise({ processes: [running("etcd", line, environment)], files }).layout.members[0];

  test("flags beat variables, and a configuration file beats both", () => {
    const environment = { ETCD_NAME: "variable", ETCD_DATA_DIR: "/variable" };
    expect(memberOf("--name flag", environment)).toMatchObject({ name: "flag", dataDir: "/variable" });
    expect(
      memberOf("--name flag --config-file /c", environment, { "/c": "name: file\r\ndata-dir:\r\n" }),
    ).toMatchObject({ name: "file", dataDir: "file.etcd" });
  });

  test.each([
    ["http://127.0.0.1:4001,http://10.0.0.1:4001", "http://203.0.113.1:4001", "10.0.0.1"],
    ["http://0.0.0.0:4001", "http://etcd.example.com:4001", "etcd.example.com"],
    ["unix://socket:0,http://[::1]:4001,http://localhost:4001", "http://[::1]:4001", "localhost"],
  ])("one that listens on %s and advertises %s is dialled at %s", (listened, advertised, address) => {
    const member = memberOf(`--listen-client-urls ${listened} --advertise-client-urls ${advertised}`);
    expect(member).toMatchObject({ address, clientPort: 4001, plaintext: true });
  });

  test("its CA may have the flag's old name", () => {
    const line = "--listen-client-urls https://10.0.0.1:2379 --cert-file /c";
    expect(memberOf(line, { ETCD_CA_FILE: "/ca" }).authorityFile).toBe("/ca");
  });

  test("proxies are no members, and nor is an etcd on a host that the inventory gives none", () => {
    const proxies = [running("etcd", "grpc-proxy start"), running("etcd", "", { ETCD_PROXY: "on" })];
    expect(recognise({ processes: proxies })).toBeUndefined();
    expect(
      recognise({ processes: [running("etcd", "")], distribution: "kubernetes", roles: ["worker"] }),
    ).toBeUndefined();
  });

  test.each([
    [["--name a", "--name b"], "two services"],
    [["--config-file /gone"], "configuration file"],
    [["--listen-client-urls unix://socket:0"], "no URL"],
    [["--listen-client-urls https://10.0.0.1:2379 --cert-file /c --trusted-ca-file /ca"], "/ca is not there"],
  ])("%j is not understood", (lines, cause) => {
    const { problems } = recognise({ processes: lines.map((line) => running("etcd", line)) });
    expect(problems[0]).toMatchObject({ code: "layout-unknown", cause: expect.stringContaining(cause) });
  });
});

test("a kubelet that has joined nothing is no node", () => {
  const processes = [running("kubelet", "--kubeconfig /etc/kubernetes/kubelet.conf")];
  expect(recognise({ processes, distribution: "kubernetes", roles: ["worker"] })).toBeUndefined();
});

describe("a control plane", () => {
  const encryption = "resources: [{resources: [secrets], providers: [{kms: {name: vault}}, {identity: {}}]}]";
  const files = {
    "/enc.yaml": encryption,
    "/sa.key": "key",
    "/etc/cni/net.d/00-multus.conf": '{"type": "multus"}',
    "/etc/cni/net.d/05-cilium.conflist": '{"plugins": [{"type": "cilium-cni"}]}',
  };
  const withEtcdAt = (url) =>
    recognise({
      processes: [
        running("kube-apiserver", `--experimental-encryption-provider-config=/enc.yaml --etcd-servers=${url}`),
        running("kube-controller", "--service-account-private-key-file=/sa.key --allocate-node-cidrs=false"),
        running("etcd", "--listen-client-urls http://10.0.0.1:2379"),
      ],
      files,
      distribution: "kubernetes",
      roles: ["control-plane"],
    });

  test("of an old release has its keys saved, and what it does not tell left open", () => {
    const { secrets, layout } = withEtcdAt("http://10.0.0.1:2379");
    expect(secrets.flatMap((copy) => [...copy.files.keys()])).toEqual(["sa.key", "secrets_encryption.yaml"]);
    expect(layout.node).toMatchObject({ networkPlugin: "cilium", nodePrefixLength: 0, encryption: "kms for secrets" });
  });

  test.each([
    ["http://127.0.0.1:2379", ["secret-lost"]],
    ["http://10.0.0.1:23790", ["secret-lost", "inventory-differs"]],
  ])("with a KMS and its data at %s, a backup warns of %j", (url, codes) => {
    const found = withEtcdAt(url);
    expect(warnOfGaps([{ name: "a", found, record: found }]).map(({ code }) => code)).toEqual(codes);
  });
});

describe("k3s", () => {
  const unit = {
    unit: "k3s",
    args: "agent --config /k.yaml --token swordfish -d /flag".split(" "),
    environmentFiles: ["/env"],
  };
  const files = {
    "/env": "K3S_NODE_NAME='variable'\nK3S_TOKEN=swordfish\n",
    "/k.yaml": "data-dir: /file\nnode-ip: [10.0.0.1]\nnode-name: file",
    "/k.yaml.d/1.yaml": "node-ip: [10.0.0.2, 'fd00::2']",
  };

  test("its role is in its arguments, which beat drop-ins, which beat the file, which beats variables", () => {
    const found = recognise({ k3s: [unit], files, distribution: "k3s", roles: ["worker"] });
    expect(found.layout.k3s).toMatchObject({ role: "agent", dataDir: "/flag", address: "10.0.0.2", name: "file" });
    expect(JSON.stringify({ ...found, running: undefined })).not.toContain("swordfish");
  });

  test("takes its address from flannel's interface", () => {
    const k3s = [{ ...unit, args: ["server", "--flannel-iface", "eth1"] }];
    expect(recognise({ k3s, distribution: "k3s", roles: ["control-plane"] }).layout.k3s.address).toBe("10.1.0.1");
  });

  test("is refused under an inventory of Kubernetes", () => {
    const { problems } = recognise({ k3s: [unit], files, distribution: "kubernetes", roles: ["worker"] });
    expect(problems).toMatchObject([{ code: "wrong-cluster" }]);
  });
});

test("no way out names a command that would refuse", () => {
  const fixOf = (fix) => asForeign({ code: "etcd-degraded", cause: "", fix }).fix;
  expect(fixOf("`kubekeel apply` renews it")).not.toContain("kubekeel apply");
  expect(fixOf("see `kubekeel status`")).toBe("see `kubekeel status`");
});

test("a backup of an etcd from before 3.4 is said to lack the v2 keys", () => {
  expect(warnOfGaps([], ["3.3.27"])).toMatchObject([{ cause: expect.stringContaining("v2 API") }]);
  expect(warnOfGaps([], ["3.4.23"])).toEqual([]);
});

import { appendFile, cp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { apply, reset } from "../../src/index.ts";
import {
  applied,
  changed,
  closePort,
  converged,
  fileStamps,
  healthy,
  inventoryOf,
  kubekeel,
  members,
  type Options,
  onEach,
  refusal,
} from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";

/** On the lab's network, and no host's. */
const vacantAddress = "10.77.0.251";

let lab: TestLab;
let options: Options;

beforeAll(async () => {
  lab = await startLab({ hosts: 3 });
  options = await inventoryOf(lab, { etcd: members });
});
afterAll(() => lab?.down());

async function withHostLine(line: string): Promise<Options> {
  const own = await inventoryOf(lab, { etcd: members });
  await appendFile(join(own.inventory, "hosts.ini"), `${line}\n`);
  return own;
}

async function damage(host: string, script: string, undo: string): Promise<void> {
  await lab.exec(host, script);
  onTestFinished(async () => void (await lab.exec(host, undo)));
}

/** The command must fail without a stack trace, and leave every host as it was. */
async function refusedApply(refused: Options) {
  const before = await fileStamps(lab, members);
  const { status, stdout, stderr } = await kubekeel(["apply", "--yes", "--json"], refused);
  expect(status).toBe(1);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(await fileStamps(lab, members)).toEqual(before);
  expect(await onEach(lab, members, "ls -d /var/lib/kubekeel 2>/dev/null || true")).toEqual(["", "", ""]);

  const { problems } = JSON.parse(stdout.trim().split("\n").at(-1));
  for (const { cause, fix } of problems) for (const part of [cause, fix]) expect(stderr).toContain(part);
  return problems;
}

test("every fault is in one report, and nothing is there that is only the echo of another", async () => {
  const machineId = await lab.exec("node1", "cat /etc/machine-id");
  const listen = "systemd-run --quiet --unit squatter --socket-property ListenStream=2379 true";
  await damage("node1", listen, "systemctl stop squatter.socket");
  await damage("node1", "mount -m -t tmpfs -o size=8m tmpfs /var/lib/etcd", "umount /var/lib/etcd");
  const clone = `echo ${machineId} >/run/cloned-id; mount --bind /run/cloned-id /etc/machine-id`;
  await damage("node2", clone, "umount /etc/machine-id");
  const reopen = await closePort(lab, "node2", 2380, "drop");
  onTestFinished(async () => void (await reopen()));

  const problems = await refusedApply(await withHostLine(`node3 ip=${vacantAddress}`));

  const naming = (text: string) => expect.stringContaining(text);
  expect(problems).toMatchObject([
    { code: "host-duplicate", cause: naming("node1, node2") },
    { code: "port-in-use", host: "node1", cause: naming("2379") },
    { code: "disk-full", host: "node1", cause: naming("/var/lib/etcd has 8 MB") },
    { code: "address-not-local", host: "node3", cause: naming(vacantAddress) },
    { code: "peer-unreachable", host: "node1", cause: naming(`${lab.host("node2").address}:2380`) },
    { code: "peer-unreachable", host: "node3", cause: naming(`${lab.host("node2").address}:2380`) },
  ]);
});

test("an unreachable host and a failed sudo are reported together", async () => {
  const sudoers = `/etc/sudoers.d/${lab.connection.ansible_user}`;
  await damage("node1", `mv ${sudoers} /root/sudoers`, `mv /root/sudoers ${sudoers}`);
  expect(await refusedApply(await withHostLine("node3 ansible_port=2222"))).toMatchObject([
    { code: "sudo-failed", host: "node1" },
    { code: "host-unreachable", host: "node3" },
  ]);
});

test("a download that does not match its checksum reaches no host", async () => {
  const mirror = join(lab.scratch, "mirror");
  const folder = `github.com/etcd-io/etcd/releases/download/v${lab.settings.etcd_version}`;
  await cp(join(lab.mirror, folder), join(mirror, folder), { recursive: true });
  const architecture = process.arch === "arm64" ? "arm64" : "amd64";
  await writeFile(join(mirror, folder, `etcd-v${lab.settings.etcd_version}-linux-${architecture}.tar.gz`), "cut short");
  expect(await refusedApply({ ...options, mirror })).toMatchObject([{ code: "checksum-mismatch" }]);
});

test("an etcd that is known to corrupt data is refused", async () => {
  expect(await refusedApply(changed(options, { etcd_version: "3.5.2" }))).toMatchObject([{ code: "version-unsafe" }]);
});

test("--limit cannot found a cluster with some of its members", async () => {
  const problems = await refusal(apply({ ...options, limit: "node1,node2" }));
  expect(problems).toMatchObject([{ code: "limit-too-narrow", host: "node3" }]);
});

test("another etcd's data is left alone", async () => {
  await damage(
    "node2",
    "mkdir -p /var/lib/etcd/member/wal; echo log >/var/lib/etcd/member/wal/0.wal",
    "rm -r /var/lib/etcd",
  );
  expect(await refusedApply(options)).toMatchObject([{ code: "foreign-cluster", host: "node2" }]);
});

describe("a disk that fills after preflight", () => {
  const contents = () => lab.exec("node1", "find /srv -type f ! -name filler -exec sha256sum {} + | sort");
  let small: Options;

  beforeAll(async () => {
    await lab.exec("node1", "mount -t tmpfs -o size=140m tmpfs /srv");
    small = await inventoryOf(lab, { etcd: ["node1"] }, { bin_dir: "/srv/bin", etcd_cert_dir: "/srv/pki" });
  });

  async function applyUntilFull(change: Options, spareKb: number) {
    const confirm = async () => {
      await lab.exec("node1", `fallocate -l $(($(df -k --output=avail /srv | tail -n 1) - ${spareKb}))K /srv/filler`);
      return true;
    };
    const problems = await refusal(apply({ ...change, confirm }));
    await lab.exec("node1", "rm /srv/filler");
    expect(problems).toMatchObject([{ code: "disk-full", host: "node1" }]);
  }

  test("leaves no part of a program, and the next apply finishes", async () => {
    await applyUntilFull(small, 5000);
    expect(await lab.exec("node1", "ls -A /srv/bin")).toBe("");
    await applied(small);
    await converged(small);
    await reset(small);
  });

  test("leaves the old certificates whole", async () => {
    await applied(small);
    const before = await contents();
    const change = changed(small, { etcd_cert_alt_names: ["etcd.example.com"] });
    await applyUntilFull(change, 0);
    expect(await contents()).toBe(before);
    await healthy(small);

    await applied(change);
    expect(await lab.exec("node1", "openssl x509 -in /srv/pki/member-node1.pem -text")).toContain("etcd.example.com");
  });
});

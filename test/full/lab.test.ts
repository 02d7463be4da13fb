import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { buildOnce } from "../../src/lab/cache.ts";
import { caps } from "../../src/lab/cage.ts";
import { labDown, labRun, labUp } from "../../src/operations/lab.ts";
import { reserveLab, startLab, type TestLab } from "../support/lab.ts";

const env = process.env;

/** The lab's cgroups, namespaces and state, as the machine sees them. */
function tracesOf(name: string) {
  const isOwn = (entry: string) => entry.replaceAll("_", "-").includes(name);
  const walk = (directory: string): string[] =>
    (existsSync(directory) ? readdirSync(directory, { withFileTypes: true }) : []).flatMap((entry) => {
      const path = join(directory, entry.name);
      if (isOwn(entry.name)) return [path];
      return entry.isDirectory() && !entry.name.startsWith("kubekeel") ? walk(path) : [];
    });
  return ["/sys/fs/cgroup", "/run/netns", "/run/kubekeel-lab"].flatMap(walk);
}

async function reserve() {
  const reservation = await reserveLab();
  onTestFinished(() => reservation.down());
  return reservation;
}

describe("a lab's hosts", () => {
  let lab: TestLab;
  beforeAll(async () => {
    lab = await startLab({ hosts: 2 });
  });
  afterAll(() => lab?.down());

  test("boot systemd with no failed unit, each with an identity of its own", async () => {
    const identity = "hostname; cat /etc/machine-id; ssh-keygen -yf /etc/ssh/ssh_host_ed25519_key";
    const seen = new Set<string>();
    for (const host of lab.hosts) {
      expect(await lab.exec(host, "systemctl is-system-running --wait || systemctl --failed")).toBe("running");
      for (const line of (await lab.exec(host, identity)).split("\n")) seen.add(line);
    }
    expect(seen.size).toBe(6);
  });

  test("take a login that is not root, with sudo that asks and says nothing", async () => {
    const result = await lab.run([lab.files.ssh, "node1", "id -un; sudo -n id -un"]);
    expect(result).toEqual({ status: 0, stdout: "lab\nroot\n", stderr: "" });
  });

  test("are refused under another host's key", async () => {
    const result = await lab.run([lab.files.ssh, "-o", `HostKeyAlias=${lab.host("node2").address}`, "node1", "true"]);
    expect(result.stderr).toContain("Host key verification failed");
  });

  test("pass input, output and status through exec", async () => {
    const result = await lab.tryExec("node1", 'cat; echo "it\'s" >&2; exit 3', "$text\n");
    expect(result).toEqual({ status: 3, stdout: "$text\n", stderr: "it's\n" });
    await expect(lab.exec("node1", "false; true")).rejects.toThrow("status 1");
  });

  test("reach each other, on a network with no route out", async () => {
    expect(await lab.exec("node1", `head -n1 </dev/tcp/${lab.host("node2").address}/22`)).toMatch(/^SSH-2\.0/);
    const routes = JSON.parse((await lab.run(["ip", "-json", "route"])).stdout);
    expect(routes).toMatchObject([{ dst: "10.77.0.0/24", dev: "br0" }]);
  });

  test("share no namespace with the machine", async () => {
    for (const kind of ["pid", "mnt", "net", "uts", "ipc", "cgroup"]) {
      expect(await lab.exec("node1", `readlink /proc/1/ns/${kind}`)).not.toBe(readlinkSync(`/proc/self/ns/${kind}`));
    }
  });

  test("lack the capabilities that would change the shared kernel", async () => {
    const bounding = await lab.exec("node1", "setpriv --dump | grep 'bounding set'");
    expect(bounding).toContain("sys_admin");
    expect(bounding).not.toMatch(/sys_(module|time|boot|rawio)/);
  });

  test("can change only their own kernel settings", async () => {
    const writable = (path: string) => lab.exec("node1", `[[ -w ${path} ]] && echo yes || echo no`);
    expect(await writable("/proc/sys/net/ipv4/ip_forward")).toBe("yes");
    expect(await writable("/proc/sys/vm/swappiness")).toBe("no");
    expect(await writable("/proc/sysrq-trigger")).toBe("no");
    expect(await writable("/sys/kernel")).toBe("no");
    expect(await lab.exec("node1", "stat -f -c %T /proc/sys/kernel/panic /proc/sys/vm/overcommit_memory")).toBe(
      "tmpfs\ntmpfs",
    );
  });

  test("cannot open a block device", async () => {
    // No driver has this number, so without the guard the answer is "No such device or address".
    const result = await lab.tryExec("node1", "mknod /dev/unused b 60 0; head -c0 /dev/unused");
    expect(result.stderr).toMatch(/cannot open .*not permitted/);
  });

  test("are capped in memory and processes", () => {
    const values = (...files: string[]) =>
      tracesOf(lab.name)
        .flatMap((group) => files.map((file) => join(group, file)))
        .filter((path) => existsSync(path))
        .map((path) => Number(readFileSync(path, "utf8")));
    expect(values("pids.max")).toEqual([caps.tasks]);
    const mebibytes = (bytes: number) => Math.floor(bytes / 2 ** 20);
    expect(values("memory.limit_in_bytes", "memory.max").map(mebibytes)).toEqual([mebibytes(caps.memoryBytes)]);
  });

  test("keep their disk through a crash, and lose it in a wipe", async () => {
    const machineId = await lab.exec("node2", "echo kept >/etc/note; touch /run/note; cat /etc/machine-id");
    await lab.crash(["node2"]);
    expect((await lab.tryExec("node1", `timeout 1 bash -c ': </dev/tcp/${lab.host("node2").address}/22'`)).status).toBe(
      124,
    );

    await lab.boot(["node2"]);
    expect(await lab.exec("node2", "[[ ! -e /run/note ]]; cat /etc/note /etc/machine-id")).toBe(`kept\n${machineId}`);

    await lab.wipe("node2");
    expect(await lab.exec("node2", "[[ ! -e /etc/note ]]; cat /etc/machine-id")).not.toBe(machineId);
  });

  test("can be joined by another", async () => {
    const added = await lab.addHost();
    expect(await lab.exec(added, "hostname")).toBe("node3");
  });

  test("are apart from those of another lab with the same addresses", async () => {
    const other = await startLab({ hosts: 1 });
    onTestFinished(() => other.down());
    expect(await other.exec("node1", "cat /etc/machine-id")).not.toBe(await lab.exec("node1", "cat /etc/machine-id"));
    await other.down();
    expect(await lab.exec("node1", "hostname")).toBe("node1");
  });
});

describe("lab up, run and down", () => {
  test("start a lab, leave it alone the second time, and remove all but the user's files", async () => {
    const { name, scratch } = await reserve();
    const directory = join(scratch, "it's a, lab: #1");
    const report = await labUp({ name, directory, etcdHosts: 1, env });
    expect(report.hosts).toEqual([{ name: "node1", address: "10.77.0.11", roles: ["etcd"] }]);
    const onHost = (script: string) => labRun([report.ssh, "node1", script], { name, env });
    expect(await onHost("touch /dev/shm/mark; exit 7")).toBe(7);

    // Ansible itself gets in by the inventory alone, from the machine's own network.
    const ansible = join(import.meta.dirname, "../../node_modules/.cache/tools/ansible/bin/ansible");
    const answer = execFileSync(ansible, ["-i", report.inventory, "etcd", "-m", "raw", "-a", "id -un"], {
      env: { ...env, HOME: scratch, LC_ALL: "C.UTF-8", ANSIBLE_SSH_ARGS: "-o ControlMaster=no" },
      encoding: "utf8",
    });
    expect(answer).toMatch(/^root\s*$/m);

    await labUp({ name, etcdHosts: 1, env });
    expect(await onHost("test -e /dev/shm/mark")).toBe(0);
    await expect(labUp({ name, directory: `${directory}2`, etcdHosts: 1, env })).rejects.toThrow(
      `runs in ${directory}`,
    );

    writeFileSync(join(directory, "notes"), "mine");
    expect(tracesOf(name)).not.toEqual([]);
    expect(await labDown({ name, env })).toBe(true);
    expect(tracesOf(name)).toEqual([]);
    expect(readdirSync(directory)).toEqual(["notes"]);
    expect(await labDown({ name, env })).toBe(false);
    await expect(labRun(["true"], { name, env })).rejects.toThrow("is not up");
  });

  test("do not touch a directory that is not the lab's", async () => {
    const { name, directory } = await reserve();
    mkdirSync(join(directory, "inventory"), { recursive: true });
    await expect(labUp({ name, directory, etcdHosts: 1, env })).rejects.toThrow("is not empty");
    expect(await labDown({ name, directory, env })).toBe(false);
    expect(readdirSync(directory)).toEqual(["inventory"]);
  });

  test("leave nothing when stopped during the boot", async () => {
    const { name, directory } = await reserve();
    const stop = new AbortController();
    const up = labUp({ name, directory, etcdHosts: 2, env, signal: stop.signal }).catch((error) => error);
    await expect
      .poll(() => existsSync(join(directory, "hosts/node1/boot.log")), { interval: 5, timeout: 600_000 })
      .toBe(true);
    stop.abort();
    expect(await up).toMatchObject({ code: "cancelled" });
    expect(tracesOf(name)).toEqual([]);
    expect(existsSync(directory)).toBe(false);
  });
});

test("the lab of a test run that is killed goes down", async () => {
  const script = `
    const { startLab } = await import(${JSON.stringify(new URL("../support/lab.ts", import.meta.url))});
    process.stdout.write((await startLab({ hosts: 1 })).name);
    process.stdin.resume();`;
  const run = spawn(process.execPath, ["--import=tsx", "--input-type=module", "--eval", script]);
  const name = String((await once(run.stdout, "data"))[0]);
  expect(tracesOf(name)).not.toEqual([]);
  run.kill("SIGKILL");
  await expect.poll(() => tracesOf(name), { timeout: 120_000, interval: 200 }).toEqual([]);
});

describe("the cache", () => {
  const recipe = (script: string, variables = {}) => ({ name: "part", title: "a part", script, variables });

  test("builds once for callers that come at the same time", async () => {
    const { scratch } = await reserve();
    const counted = recipe('echo built >>"$count"; touch "$out/file"', { count: join(scratch, "count") });
    const results = await Promise.all([1, 2, 3].map(() => buildOnce(counted, join(scratch, "cache"), { env })));
    expect(results.map((result) => readdirSync(result))).toEqual([["file"], ["file"], ["file"]]);
    expect(readFileSync(join(scratch, "count"), "utf8")).toBe("built\n");
  });

  test("keeps nothing of a build that fails, and shows why it did", async () => {
    const { scratch } = await reserve();
    await expect(buildOnce(recipe('touch "$out/half"; echo no space; false'), scratch, { env })).rejects.toMatchObject({
      problems: [{ code: "lab-failed", details: ["no space"] }],
    });
    expect(readdirSync(scratch)).toEqual([]);
  });

  test("deletes nothing through the mounts of a build that is stopped", async () => {
    const { scratch } = await reserve();
    const [cache, outside] = [join(scratch, "cache"), join(scratch, "outside")];
    mkdirSync(outside);
    const script = 'mkdir dev; mount --bind "$outside" dev; touch dev/file; sleep 600';
    const stop = new AbortController();
    const build = buildOnce(recipe(script, { outside }), cache, { env, signal: stop.signal }).catch((error) => error);
    await expect.poll(() => readdirSync(outside), { timeout: 60_000 }).toEqual(["file"]);
    stop.abort();
    expect(await build).toMatchObject({ name: "AbortError" });
    expect(readdirSync(cache)).toEqual([]);
    expect(readdirSync(outside)).toEqual(["file"]);
  });
});

describe("the mirror", () => {
  let lab: TestLab;
  const file = (path: string) => readFileSync(join(lab.mirror, path));
  const arch = process.arch === "arm64" ? "arm64" : "amd64";

  beforeAll(async () => {
    lab = await startLab({ hosts: 1, kubernetes: true });
    const { containerd_version: containerd, runc_version: runc } = lab.settings;
    const release = `github.com/containerd/containerd/releases/download/v${containerd}`;
    await lab.exec("node1", "tar -xz -C /usr/local", file(`${release}/containerd-${containerd}-linux-${arch}.tar.gz`));
    const runcFile = file(`github.com/opencontainers/runc/releases/download/v${runc}/runc.${arch}`);
    await lab.exec("node1", "install /dev/stdin /usr/local/bin/runc", runcFile);
    await lab.exec("node1", "systemd-run --property Type=notify --property Delegate=yes containerd");
  });
  afterAll(() => lab?.down());

  test("has a checksum for etcd's release, which holds the version that the settings name", async () => {
    const name = `etcd-v${lab.settings.etcd_version}-linux-${arch}`;
    const path = `github.com/etcd-io/etcd/releases/download/v${lab.settings.etcd_version}/${name}.tar.gz`;
    expect(String(file(`${path}.sha256`)).trim()).toBe(createHash("sha256").update(file(path)).digest("hex"));
    const version = await lab.exec("node1", `tar -xz; ${name}/etcd --version`, file(path));
    expect(version).toContain(`etcd Version: ${lab.settings.etcd_version}\n`);
  });

  test.each([
    {
      name: "nginx",
      port: 7001,
      command: "nginx -c /etc/nginx/config -g 'daemon off;'",
      config: "events {}\nstream { server { listen 127.0.0.1:7001; proxy_pass 127.0.0.1:22; } }\n",
    },
    {
      name: "haproxy",
      port: 7002,
      command: "haproxy -W -db -f /etc/haproxy/config",
      config: "global\n  maxconn 10\nlisten ssh\n  bind 127.0.0.1:7002\n  server ssh 127.0.0.1:22\n",
    },
  ])("has an image of $name that forwards TCP", async ({ name, port, command, config }) => {
    const tag = lab.settings[`${name}_image_tag`];
    await lab.exec("node1", "ctr images import -", file(`images/${name}_${tag}.tar`));
    await lab.exec("node1", `install -D /dev/stdin /etc/${name}/config`, config);
    const mount = `--mount type=bind,src=/etc/${name},dst=/etc/${name},options=rbind:ro`;
    await lab.exec(
      "node1",
      `ctr run -d --null-io --net-host ${mount} docker.io/library/${name}:${tag} ${name} ${command}`,
    );
    await expect
      .poll(() => lab.exec("node1", `head -n1 </dev/tcp/127.0.0.1/${port}`), { timeout: 30_000 })
      .toMatch(/^SSH-2\.0/);
  });
});

import { execFileSync, spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, copyFileSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { finished, pipeline } from "node:stream/promises";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { type Connector, openConnector } from "../../src/ssh/connect.ts";
import { sh } from "../../src/ssh/quote.ts";
import type { Connection } from "../../src/ssh/types.ts";
import { startLab, type TestLab } from "../support/lab.ts";

const password = `it's a "secret" $x \\ %s`;
const eventually = (probe) => expect.poll(probe, { timeout: 30_000, interval: 100 });
const range = (length) => Array.from({ length }, (_, index) => index);

let lab: TestLab;
let connector: Connector;

// node1 is plain, node2 is hardened and noisy, node3 is a bastion.
beforeAll(async () => {
  lab = await startLab({ hosts: 3 });
  const common = `
    add_user() { useradd -m -s "$2" "$1"; cp -r /root/.ssh /home/$1; chown -R "$1": /home/$1; echo "$1:$password" | chpasswd; }
    sshd() { printf '%s\\n' 'PerSourcePenalties no' "$@" >/etc/ssh/sshd_config.d/00-test.conf; systemctl restart ssh; }
    IFS= read -r password`;
  const setUp = (host, script) => lab.exec(host, `${common}\n${script}`, `${password}\n`);
  await Promise.all([
    setUp(
      "node1",
      `for user in asked console barred; do add_user $user /bin/bash; done
      add_user shut /usr/sbin/nologin
      printf '%s\\n' 'asked ALL=(ALL) ALL' 'console ALL=(ALL) NOPASSWD: ALL' 'Defaults:console requiretty' >/etc/sudoers.d/test
      sshd 'PasswordAuthentication yes' 'MaxStartups 100' 'Port 22' 'Port 2201' 'Port 2202' \
        'Match LocalPort 2201' 'MaxSessions 1' 'Match LocalPort 2202' 'MaxSessions 2'`,
    ),
    setUp(
      "node2",
      `add_user hard /bin/bash
      add_user posix /bin/dash
      printf '%s\\n' 'hard ALL=(ALL) ALL' 'posix ALL=(ALL) NOPASSWD: ALL' 'Defaults umask=027,lecture=always' >/etc/sudoers.d/test
      echo 'umask 027; readonly TMOUT=1; export TMOUT; printf "fortune\\\\0"; echo gripe >&2' >/home/hard/.bashrc
      echo 'Permission denied (to intruders). Connection refused.' >/etc/banner
      mount -t tmpfs -o noexec,ro tmpfs /tmp
      sshd 'DisableForwarding yes' 'PermitTTY no' 'Banner /etc/banner' 'MaxSessions 4'`,
    ),
    setUp(
      "node3",
      "add_user jump /usr/sbin/nologin; sshd 'Port 22' 'Port 2222' 'MaxStartups 2' 'PasswordAuthentication yes'",
    ),
  ]);
});
afterAll(() => lab?.down());
beforeEach(() => {
  connector = openConnector({ env: process.env });
});
afterEach(async () => {
  await connector.close();
  vi.unstubAllEnvs();
});

function login(host, overrides = {}, moreArgs = []) {
  const options = [`UserKnownHostsFile="${lab.files.knownHosts}"`, "KexAlgorithms=curve25519-sha256"];
  const sshArgs = [...moreArgs, ...options.flatMap((option) => ["-o", option])];
  return { address: lab.host(host).address, user: "root", privateKeyFile: lab.files.privateKey, sshArgs, ...overrides };
}

function target(host, overrides = {}, moreArgs = []) {
  return { name: host, local: false, become: true, sshExecutable: lab.files.ssh, ...login(host, overrides, moreArgs) };
}

async function refusal(promise) {
  const error = await promise.then(
    () => expect.unreachable("it was not refused"),
    (thrown) => thrown,
  );
  expect(JSON.stringify(error.problems)).not.toContain("secret");
  return error.problems[0];
}

function scratchFile(name, content) {
  const path = join(lab.scratch, name);
  writeFileSync(path, content, { mode: 0o600 });
  return path;
}

/** A command that no other test runs, and a way to count its processes. The machine sees those of the lab's hosts. */
function sleeper() {
  const command = `sleep 1${randomBytes(3).readUIntBE(0, 3)}`;
  return { command, count: () => commandLines().filter((line) => line === command).length };
}

function commandLines() {
  return execFileSync("ps", ["-e", "-ww", "-o", "args="], { encoding: "utf8" }).split("\n");
}

describe.each([
  ["root", () => target("node1")],
  ["sudo with a password, on a hardened host", () => target("node2", { user: "hard", becomePassword: password })],
  ["this machine", () => target("node1", { local: true })],
])("a connection to %s", (_, makeTarget) => {
  let connection: Connection;
  beforeEach(async () => {
    connection = await connector.connect(makeTarget());
  });

  test("runs scripts as root in a fixed setting, and keeps their outputs and status apart", async () => {
    const script = 'echo "$(id -u) $(umask) $LC_ALL $PWD"; cat; printf é >/dev/stderr; false | true; echo unreached';
    expect(await connection.run(script)).toEqual({ status: 1, stdout: "0 0022 C /\n", stderr: "é" });
    expect(await connection.run("cd /etc; leak=1; exit 255")).toEqual({ status: 255, stdout: "", stderr: "" });
    expect((await connection.run("echo $leak")).stderr).toContain("unbound variable");
    expect((await connection.run("if then")).status).toBe(2);
    expect((await connection.run("kill $$")).status).toBe(143);
    expect(await connection.run("")).toEqual({ status: 0, stdout: "", stderr: "" });
    expect((await refusal(connection.run("echo \0"))).code).toBe("setting-invalid");
  });

  test("carries a large script and its output, and stays up while idle", async () => {
    const large = "ü'\\\n$x ".repeat(300_000);
    expect((await connection.run(sh`printf %s ${large}`)).stdout === large).toBe(true);
    // Longer than the hardened host's TMOUT.
    await connection.run("sleep 1.2");
    expect((await connection.run("echo still")).stdout).toBe("still\n");
  });

  test("shows neither scripts nor passwords in any argument list", async () => {
    const { command, count } = sleeper();
    const token = randomBytes(8).toString("hex");
    connection.run(`token=${token}; ${command}; true`).catch(() => {});
    await connection.open(`token=${token}; ${command}; true`);
    await eventually(count).toBe(2);
    expect(commandLines().filter((line) => line.includes(token) || line.includes(password))).toEqual([]);
  });

  test("gives each of many overlapping scripts its own output", async () => {
    const results = await Promise.all(range(40).map((n) => connection.run(`echo ${n}; sleep 0.05; echo ${n} >&2`)));
    expect(results).toEqual(range(40).map((n) => ({ status: 0, stdout: `${n}\n`, stderr: `${n}\n` })));
  });

  test("ends a script that is aborted or too slow, even one that ignores SIGTERM, and goes on", async () => {
    const { command, count } = sleeper();
    const controller = new AbortController();
    const stubborn = refusal(connection.run(`trap '' TERM; echo noise; ${command}`, { signal: controller.signal }));
    await eventually(count).toBe(1);
    controller.abort();
    expect((await stubborn).code).toBe("cancelled");
    expect((await refusal(connection.run(`yes; ${command}`, { timeoutMs: 100 }))).code).toBe("timed-out");
    await eventually(count).toBe(0);
    const after = await Promise.all(range(3).map(() => connection.run("echo clean")));
    expect(after).toEqual(range(3).map(() => ({ status: 0, stdout: "clean\n", stderr: "" })));
  });

  test("streams bytes both ways unchanged", async () => {
    const data = randomBytes(20 << 20);
    const { stream, ended } = await connection.open("cat /dev/stdin >/dev/stdout; echo over >&2; exit 255");
    stream.end(data);
    const digest = (bytes) => createHash("sha256").update(bytes).digest("hex");
    expect(digest(await buffer(stream))).toBe(digest(data));
    expect(await ended).toEqual({ status: 255, stderr: "over\n" });
  });

  test("reports the status of a script that stops reading", async () => {
    const { stream, ended } = await connection.open("head -c 10 >/dev/null; echo full >&2; exit 3");
    await pipeline(
      range(32).map(() => Buffer.alloc(1 << 20)),
      stream,
    );
    expect(await ended).toEqual({ status: 3, stderr: "full\n" });
  });

  test("holds a writer back while the other side does not read", async () => {
    const { stream } = await connection.open("cat /dev/zero");
    let written = 0;
    const source = function* () {
      for (; written < 1000; written += 1) yield Buffer.alloc(1 << 20);
    };
    pipeline(source, stream).catch(() => {});
    await connection.run("sleep 1");
    expect(written).toBeLessThan(20);
    expect(stream.readableLength).toBeLessThan(1 << 20);
  });

  test("ends an aborted stream's script before that sees the end of its input", async () => {
    const { command, count } = sleeper();
    const controller = new AbortController();
    const script = `echo go; cat; setsid ${command}`;
    const { stream, ended } = await connection.open(script, { signal: controller.signal });
    await once(stream, "data");
    controller.abort();
    expect((await refusal(ended)).code).toBe("cancelled");
    await connection.run("sleep 0.5");
    expect(count()).toBe(0);
  });

  test("leaves nothing running after it is closed", async () => {
    const { command, count } = sleeper();
    const running = refusal(connection.run(command));
    const { ended } = await connection.open(command);
    await eventually(count).toBe(2);
    await connection.close();
    expect([(await running).code, (await refusal(ended)).code]).toEqual(["connection-lost", "connection-lost"]);
    expect((await refusal(connection.run("true"))).code).toBe("connection-lost");
    await eventually(count).toBe(0);
  });
});

describe("sessions", () => {
  test("share one TCP connection, and queue for it behind long-lived ones", async () => {
    const connection = await connector.connect(target("node1"));
    await Promise.all(range(4).map(() => connection.open("cat")));
    const ports = await Promise.all(range(30).map(() => connection.run("sleep 0.05; echo $SSH_CLIENT")));
    expect(new Set(ports.map(({ stdout }) => stdout)).size).toBe(1);

    const echo = async (n) => text((await connection.open(`echo ${n}`)).stream);
    expect(await Promise.all(range(30).map(echo))).toEqual(range(30).map((n) => `${n}\n`));
  });

  test("leave room for scripts when streams hold all the others", async () => {
    const connection = await connector.connect(target("node1"));
    const [first] = await Promise.all(range(9).map(() => connection.open("cat")));
    const tenth = connection.open("echo tenth");
    expect((await connection.run("echo room")).stdout).toBe("room\n");
    first.stream.end();
    expect(await text((await tenth).stream)).toBe("tenth\n");
  });

  test.each([1, 2])("work where MaxSessions is %i", async (limit) => {
    const alias = ["-o", `HostKeyAlias=${lab.host("node1").address}`];
    const connection = await connector.connect(target("node1", { port: 2200 + limit }, alias));
    const held = await Promise.all(range(4).map(() => connection.open("cat")));
    const results = await Promise.all(range(6).map(() => connection.run("echo ok")));
    expect(results).toEqual(range(6).map(() => ({ status: 0, stdout: "ok\n", stderr: "" })));
    expect(await Promise.all(held.map(({ stream }) => text(stream.end("held"))))).toEqual(range(4).map(() => "held"));
  });

  test("fail with connection-lost when the link goes, and a cut-off output does not pass for whole", async () => {
    const connection = await connector.connect(target("node1"));
    const { stream, ended } = await connection.open("echo part; sleep 100");
    const output = refusal(text(stream));
    const cut = connection.run(
      'set -- $SSH_CLIENT; kill -9 $(ss -Htnp dport = :$2 | grep -oP "pid=\\K\\d+"); sleep 100',
    );
    const problems = await Promise.all([refusal(cut), refusal(ended), output]);
    expect(problems).toMatchObject(range(3).map(() => ({ code: "connection-lost", host: "node1" })));
    expect((await refusal(connection.open("true"))).code).toBe("connection-lost");
  });
});

describe("a tunnel, where sshd forbids forwarding", () => {
  let connection: Connection;
  const relays = async () => (await lab.tryExec("node2", "pgrep -cx cat")).stdout.trim();
  beforeEach(async () => {
    connection = await connector.connect(target("node2", { user: "posix" }));
  });

  test("reaches another host, and closing it here ends its processes", async () => {
    for (const close of ["end", "destroy"]) {
      const socket = await connection.tunnel(lab.host("node1").address, 22);
      expect(String(await once(socket, "data"))).toMatch(/^SSH-2\.0-/);
      expect(await relays()).toBe("2");
      socket[close]();
      await eventually(relays).toBe("0");
    }
  });

  test("closes when the far side does, after all that it sent", async () => {
    const socket = await connection.tunnel("::1", 22);
    const received = [];
    socket.on("data", (chunk) => received.push(chunk)).write("SSH-1.0-old\r\n");
    await finished(socket);
    expect(String(Buffer.concat(received))).toContain("Protocol major versions differ");
    await eventually(relays).toBe("0");
  });

  test("is refused when nothing listens, and times out when nothing answers", async () => {
    const problem = await refusal(connection.tunnel("127.0.0.1", 9));
    expect(problem).toMatchObject({ code: "peer-unreachable", cause: expect.stringContaining("connection refused") });
    await lab.exec("node2", "iptables -A INPUT -p tcp --dport 10 -j DROP");
    expect((await refusal(connection.tunnel("127.0.0.1", 10, { timeoutMs: 500 }))).code).toBe("timed-out");
    await eventually(() => lab.exec("node2", "ss -Htn dport = :10")).toBe("");
  });
});

describe("logging in", () => {
  const whoAmI = async (...args) => (await (await connector.connect(target(...args))).run("id -un")).stdout;

  test("works with an SSH password", async () => {
    const overrides = { user: "asked", password, becomePassword: password, privateKeyFile: undefined };
    expect(await whoAmI("node1", overrides)).toBe("root\n");
  });

  test("does not send a password that sudo has not asked for", async () => {
    expect(await whoAmI("node2", { user: "posix", becomePassword: "exit 9" })).toBe("root\n");
  });

  test("overrides the user's control, terminal and verbosity options", async () => {
    const theirs = join(lab.scratch, "their-socket");
    const args = ["-o", "ControlMaster=auto", "-o", "ControlPersist=30m", "-o", `ControlPath=${theirs}`, "-tt", "-v"];
    const connection = await connector.connect(target("node1", {}, args));
    const [result] = await Promise.all([connection.run("echo ok"), connection.open("true")]);
    expect(result).toEqual({ status: 0, stdout: "ok\n", stderr: "" });
    expect(readdirSync(lab.scratch)).not.toContain("their-socket");
  });

  test("works when TMPDIR is too long for a socket", async () => {
    const long = join(lab.scratch, "x".repeat(120));
    mkdirSync(long);
    vi.stubEnv("TMPDIR", long);
    expect(await whoAmI("node1")).toBe("root\n");
  });

  test("takes an unknown host key only if the user's options say so", async () => {
    const unknown = ["-o", `UserKnownHostsFile="${scratchFile("no-hosts", "")}"`];
    for (const overrides of [{}, { password }]) {
      const problem = await refusal(connector.connect(target("node1", overrides, [...unknown, "-q"])));
      expect(problem).toMatchObject({
        code: "host-key-rejected",
        cause: expect.stringContaining("not in known_hosts"),
      });
    }
    expect(await whoAmI("node1", {}, [...unknown, "-o", "StrictHostKeyChecking=accept-new"])).toBe("root\n");
  });

  const keyCopy = (name, change) => {
    const path = join(lab.scratch, name);
    copyFileSync(lab.files.privateKey, path);
    change(path);
    return { privateKeyFile: path };
  };
  const lock = (path) => execFileSync("ssh-keygen", ["-q", "-p", "-N", "passphrase", "-f", path]);

  test.each([
    ["host-key-rejected", "differs", () => target("node1", {}, ["-o", `HostKeyAlias=${lab.host("node2").address}`])],
    ["login-failed", "as stranger was refused", () => target("node2", { user: "stranger" })],
    [
      "login-failed",
      "with a password",
      () => target("node1", { user: "asked", password: "wrong secret", privateKeyFile: undefined }),
    ],
    ["login-failed", "has a passphrase", () => target("node1", keyCopy("locked", lock))],
    [
      "login-failed",
      "others can read",
      () =>
        target(
          "node1",
          keyCopy("open", (path) => chmodSync(path, 0o644)),
        ),
    ],
    ["login-failed", "cannot be read", () => target("node1", { privateKeyFile: join(lab.scratch, "absent") })],
    ["login-failed", "ran no shell", () => target("node1", { user: "shut" })],
    ["sudo-failed", "needs a password", () => target("node1", { user: "asked" })],
    ["sudo-failed", "refused the password", () => target("node1", { user: "asked", becomePassword: "wrong secret" })],
    ["sudo-failed", "demands a terminal", () => target("node1", { user: "console" })],
    ["sudo-failed", "refused to run", () => target("node1", { user: "barred", becomePassword: password })],
    ["sudo-failed", "become is off", () => target("node1", { user: "asked", become: false })],
    ["host-unreachable", "nothing listens", () => target("node1", { port: 9 })],
    ["setting-invalid", "rejects its arguments", () => target("node1", {}, ["-o", "NoSuchOption=1"])],
    ["setting-invalid", "cannot be an SSH address", () => target("node1", { address: "-V" })],
    ["ssh-missing", "cannot be run", () => target("node1", { sshExecutable: join(lab.scratch, "absent") })],
  ])("fails with %s: %s", async (code, cause, makeTarget) => {
    const problem = await refusal(connector.connect(makeTarget()));
    expect(problem).toMatchObject({ code, cause: expect.stringContaining(cause) });
  });

  test.each([
    ["sudo", "sudo-failed"],
    ["bash", "host-unsupported"],
  ])("says that a host has no %s", async (program, code) => {
    const root = await connector.connect(target("node2"));
    const { stream, ended } = await root.open(`cd /usr/bin; mv ${program} away; echo moved; cat; mv away ${program}`);
    await once(stream, "data");
    const problem = await refusal(connector.connect(target("node2", { user: "posix" }))).finally(() => stream.end());
    expect(problem).toMatchObject({ code, cause: expect.stringContaining(`has no ${program}`) });
    expect((await ended).status).toBe(0);
  });

  test("gives up on a silent host after the time-out, or when aborted", async () => {
    await lab.exec("node1", "iptables -A INPUT -p tcp --dport 10 -j DROP");
    const problem = await refusal(connector.connect(target("node1", { port: 10, connectTimeoutSeconds: 1 })));
    expect(problem).toMatchObject({ code: "host-unreachable", cause: "the SSH connection timed out" });

    const controller = new AbortController();
    await connector.close();
    connector = openConnector({ signal: controller.signal });
    const standing = await connector.connect(target("node1"));
    const pending = refusal(connector.connect(target("node1", { port: 10 })));
    setTimeout(() => controller.abort(), 100);
    expect((await pending).code).toBe("cancelled");
    expect(await text((await standing.open("echo usable")).stream)).toBe("usable\n");
  });
});

describe("a bastion whose MaxStartups is 2", () => {
  const jump = (overrides = {}) =>
    login("node3", { user: "jump", port: 2222, ...overrides }, ["-o", `HostKeyAlias=${lab.host("node3").address}`]);
  const sources = async (makeTarget) => {
    const connections = await Promise.all(range(16).map((n) => connector.connect({ ...makeTarget(), name: `h${n}` })));
    const results = await Promise.all(connections.map((connection) => connection.run("echo $SSH_CLIENT")));
    return new Set(results.map(({ stdout }) => stdout.split(" ")[0]));
  };

  test("carries many hosts on one connection", async () => {
    const bastion = jump({ password, privateKeyFile: undefined });
    expect(await sources(() => target("node1", { bastion }))).toEqual(new Set([lab.host("node3").address]));
    expect(await lab.exec("node3", "ss -Htn state established sport = :2222 | wc -l")).toBe("1");
  });

  test("carries many hosts as the ProxyJump of the user's own configuration", async () => {
    const config = scratchFile(
      "config",
      `Host *
        IdentityFile "${lab.files.privateKey}"
        UserKnownHostsFile "${lab.files.knownHosts}"
        KexAlgorithms curve25519-sha256
      Host inner
        HostName ${lab.host("node1").address}
        ProxyJump jump@${lab.host("node3").address}`,
    );
    const inner = () => target("node1", { address: "inner", sshArgs: ["-F", config] });
    expect(await sources(inner)).toEqual(new Set([lab.host("node3").address]));
  });

  test("is named when it refuses the login, or cannot reach the host", async () => {
    const refused = target("node1", { bastion: jump({ user: "stranger" }) });
    const problems = await Promise.all(["a", "b"].map((name) => refusal(connector.connect({ ...refused, name }))));
    const cause = expect.stringContaining(`at the bastion ${lab.host("node3").address}`);
    expect(problems).toMatchObject(["a", "b"].map((host) => ({ code: "login-failed", host, cause })));

    const problem = await refusal(connector.connect(target("node1", { port: 9, bastion: jump() })));
    expect(problem).toMatchObject({ code: "host-unreachable", cause: "the bastion cannot reach the host" });
  });

  test("SIGINT spares its ssh processes, and SIGKILL leaves none, no file and no script", async () => {
    const { command, count } = sleeper();
    const program = `
      import { openConnector } from ${JSON.stringify(new URL("../../src/ssh/connect.ts", import.meta.url))};
      const connection = await openConnector().connect(${JSON.stringify(target("node1", { bastion: jump() }))});
      process.on("SIGINT", async () => console.log((await connection.run("echo alive")).stdout.trim()));
      await connection.open("${command}");
      await connection.run("${command}");`;
    const args = ["--import=tsx", scratchFile("holder.mjs", program)];
    const holder = spawn(process.execPath, args, { detached: true, stdio: ["ignore", "pipe", "inherit"] });
    try {
      await eventually(count).toBe(2);
      process.kill(-holder.pid, "SIGINT");
      expect(String(await once(holder.stdout, "data"))).toBe("alive\n");
      const children = execFileSync("ps", ["--ppid", String(holder.pid), "-ww", "-o", "args="], { encoding: "utf8" });
      const [, directory] = /-S (\S+)\/\d+ /.exec(children);
      holder.kill("SIGKILL");
      await eventually(() => commandLines().filter((line) => line.includes(directory))).toEqual([]);
      expect(() => readdirSync(directory)).toThrow("ENOENT");
      await eventually(count).toBe(0);
    } finally {
      holder.kill("SIGKILL");
    }
  });
});

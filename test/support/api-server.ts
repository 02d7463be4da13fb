import { type ChildProcess, execFile, spawn } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { vi } from "vitest";
import { programDownload } from "../../src/artifacts/catalogue.ts";
import { openStore } from "../../src/artifacts/store.ts";
import { chooseVersions } from "../../src/artifacts/versions.ts";
import { fillMirror } from "../../src/lab/mirror.ts";
import { checkedVersions, labCache } from "../../src/lab/request.ts";

export interface ApiServer {
  readonly version: string;
  /** Runs kubectl as an administrator. Resolves to its output, or throws with its errors. */
  kubectl(args: readonly string[], input?: string): Promise<string>;
  stop(): Promise<void>;
}

const run = promisify(execFile);

/** A real kube-apiserver and etcd on loopback, from the lab's mirror. There are no controllers and no nodes. */
export async function startApiServer([version = ""] = checkedVersions()): Promise<ApiServer> {
  const dir = await mkdtemp(join(tmpdir(), "kubekeel-api-server-"));
  const servers: ChildProcess[] = [];
  let log = "";

  function launch(program: string, flags: Readonly<Record<string, string | number>>): void {
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    // With the parent-death signal, a killed test run leaves no server behind.
    const server = spawn("setpriv", ["--pdeathsig=KILL", join(dir, program), ...args], { cwd: dir });
    server.stderr.on("data", (chunk) => {
      log = (log + chunk).slice(-4000);
    });
    servers.push(server);
  }

  async function kubectl(args: readonly string[], input?: string): Promise<string> {
    const options = { cwd: dir, env: { HOME: dir, KUBECONFIG: join(dir, "kubeconfig") }, maxBuffer: 2 ** 28 };
    const running = run(join(dir, "kubectl"), args, options);
    running.child.stdin?.on("error", () => {}).end(input);
    return (await running).stdout;
  }

  async function stop(): Promise<void> {
    await Promise.all(servers.map((server) => server.kill("SIGKILL") && once(server, "exit")));
    await rm(dir, { recursive: true, force: true });
  }

  try {
    await installPrograms(version, dir);
    const [client, peer, api] = await freePorts(3);
    await writeCredentials(dir, `https://127.0.0.1:${api}`);
    launch("etcd", {
      "data-dir": "data",
      "listen-client-urls": `http://127.0.0.1:${client}`,
      "advertise-client-urls": `http://127.0.0.1:${client}`,
      "listen-peer-urls": `http://127.0.0.1:${peer}`,
      "log-level": "error",
    });
    launch("kube-apiserver", {
      ...apiServerFlags,
      "etcd-servers": `http://127.0.0.1:${client}`,
      "secure-port": `${api}`,
    });
    const ready = () => kubectl(["get", "--raw=/readyz"]).then(() => kubectl(["get", "namespace", "kube-system"]));
    await vi.waitFor(ready, { timeout: 180_000, interval: 500 });
    return { version, kubectl, stop };
  } catch (error) {
    await stop();
    throw new Error(`the API server did not start\n${log}`, { cause: error });
  }
}

const apiServerFlags = {
  "bind-address": "127.0.0.1",
  "advertise-address": "127.0.0.1",
  "endpoint-reconciler-type": "none",
  "cert-dir": "certs",
  "token-auth-file": "tokens.csv",
  "authorization-mode": "RBAC",
  "allow-privileged": "true",
  "service-cluster-ip-range": "10.233.0.0/18",
  "service-account-issuer": "https://kubernetes.default.svc",
  "service-account-key-file": "sa.key",
  "service-account-signing-key-file": "sa.key",
};

async function installPrograms(kubernetes: string, dir: string): Promise<void> {
  const mirror = await fillMirror([kubernetes], labCache(undefined, process.env), { env: process.env });
  const store = openStore({ cacheDir: dir, mirror: mirror.directory, rewrites: {}, env: {} });
  const versions = chooseVersions({ kubernetes, etcd: mirror.versions.etcd_version });
  const architecture = process.arch === "arm64" ? "arm64" : "amd64";
  const files = await Promise.all([
    store.fetch(programDownload("etcd", versions, architecture)),
    store.fetch(programDownload("kubectl", versions, architecture)),
    store.fetch({ image: `kube-apiserver:v${kubernetes}` }),
  ]);
  const script = `
    tar -xzf "$1" --strip-components=1
    install "$2" kubectl
    tar -xOf "$3" layer.tar | tar -x --strip-components=4 ./usr/local/bin/kube-apiserver`;
  await run("bash", ["-euo", "pipefail", "-c", script, "bash", ...files.map(({ path }) => path)], { cwd: dir });
}

async function writeCredentials(dir: string, server: string): Promise<void> {
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const kubeconfig = {
    clusters: [{ name: "test", cluster: { server, "certificate-authority": "certs/apiserver.crt" } }],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    "current-context": "test",
  };
  await writeFile(join(dir, "sa.key"), privateKey.export({ type: "sec1", format: "pem" }));
  await writeFile(join(dir, "tokens.csv"), `${token},admin,admin,system:masters\n`);
  await writeFile(join(dir, "kubeconfig"), JSON.stringify(kubeconfig));
}

async function freePorts(count: number): Promise<number[]> {
  const listeners = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(listeners.map((listener) => once(listener, "listening")));
  const ports = listeners.map((listener) => (listener.address() as AddressInfo).port);
  await Promise.all(listeners.map((listener) => once(listener.close(), "close")));
  return ports;
}

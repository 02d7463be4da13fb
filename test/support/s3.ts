import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { onBridge } from "../../src/lab/network.ts";
import type { TestLab } from "./lab.ts";

const weed = fileURLToPath(new URL("../../node_modules/.cache/tools/seaweedfs/bin/weed", import.meta.url));
const [bucket, accessKey, secretKey] = ["backups", "TESTACCESSKEY", "test/secret+key'$HOME"];

export type TestS3 = Awaited<ReturnType<typeof startS3>>;

/**
 * SeaweedFS with one empty bucket, on loopback or beside a lab's bridge. There, hosts and `lab.run` reach it, and this
 * process does not. It ends with this process. For its first 15 s it holds up large uploads, so time none of those.
 */
export async function startS3(lab?: TestLab) {
  const directory = await mkdtemp(join(lab?.scratch ?? tmpdir(), "s3-"));
  const identity = {
    name: "test",
    credentials: [{ accessKey, secretKey }],
    actions: ["Admin", "Read", "List", "Write"],
  };
  await writeFile(join(directory, "s3.json"), JSON.stringify({ identities: [identity] }));

  const network = lab ? onBridge(lab.name) : [];
  const address = lab ? lab.hosts[0].address.replace(/\d+$/, "1") : "127.0.0.1";
  const portFlags = ["s3", "master", "volume", "filer"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const ports = await freePorts(portFlags.length);
  const flags = [
    ...portFlags.map((flag, index) => `-${flag}=${ports[index]}`),
    ...[`-ip=${address}`, `-ip.bind=${address}`, "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-dir=."],
    ...["-master.telemetry=false", "-master.electionTimeout=200ms", "-master.volumeSizeLimitMB=1024"],
    ...["-volume.max=30", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"],
  ];
  // One volume will do, rather than seven.
  const env = { ...process.env, WEED_MASTER_VOLUME_GROWTH_COPY_1: "1" };
  const server = spawn("setpriv", ["--pdeathsig", "KILL", ...network, weed, "server", ...flags], {
    cwd: directory,
    env,
  });
  const closed = once(server, "close");
  let log = "";
  for (const output of [server.stdout, server.stderr]) output.on("data", (text) => (log = (log + text).slice(-4000)));

  const endpoint = `http://${address}:${ports[0]}`;
  /** By curl, which shares no code with kubekeel. `path` follows the bucket's name. */
  async function request(method: string, path: string, ...args: string[]): Promise<string> {
    const signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "-u", `${accessKey}:${secretKey}`];
    const unsigned = ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-H", "content-type: text/plain"];
    const curl = ["curl", "-sSf", "-m", "60", "--noproxy", "*", "-X", method, ...signing, ...unsigned, ...args];
    const [program, ...rest] = [...network, ...curl, `${endpoint}/${bucket}${path}`];
    return (await promisify(execFile)(program, rest)).stdout;
  }

  async function stop() {
    server.kill("SIGKILL");
    await closed;
    const sockets = portFlags.map((flag, index) => `/tmp/seaweedfs-${flag.split(".")[0]}-grpc-${ports[index]}.sock`);
    for (const path of [directory, ...sockets]) await rm(path, { recursive: true, force: true });
  }

  const succeeds = (call: Promise<unknown>) => call.then(() => true).catch(() => false);
  for (const deadline = Date.now() + 120_000; ; await pause(200)) {
    await succeeds(request("PUT", ""));
    if (await succeeds(request("PUT", "/ready", "-d", "x".repeat(2000)))) break;
    if (server.exitCode === null && Date.now() < deadline) continue;
    await stop();
    throw new Error(`SeaweedFS does not start:\n${log}`);
  }
  await request("DELETE", "/ready");

  return {
    /** Add `/FOLDER` as you like. */
    url: `s3://${bucket}`,
    /** For `openPlace`. */
    settings: { endpoint, accessKey, secretKey },
    /** For an inventory. */
    variables: {
      kubekeel_backup_s3_endpoint: endpoint,
      kubekeel_backup_s3_access_key: accessKey,
      kubekeel_backup_s3_secret_key: secretKey,
    },
    request,
    stop,
  };
}

async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

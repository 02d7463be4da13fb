import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { quote } from "shlex";
import { stringify } from "yaml";
import { problemsOf } from "../../src/errors.ts";
import type { Variables } from "../../src/inventory/types.ts";
import { connectionVariables } from "../../src/lab/access.ts";
import { ignoring, namesIn } from "../../src/lab/files.ts";
import { bootHosts, crashHosts, wipeHost } from "../../src/lab/hosts.ts";
import { labSettings } from "../../src/lab/inventory.ts";
import { type LabHost, labFile, labHost, labHosts } from "../../src/lab/layout.ts";
import { removeLab, runningDirectory, startLab as start } from "../../src/lab/lifecycle.ts";
import { requireRoot } from "../../src/lab/machine.ts";
import { onBridge } from "../../src/lab/network.ts";
import { checkedVersions, defaultDirectory, labCache } from "../../src/lab/request.ts";

export type { LabHost };

/** The oldest Kubernetes that can be had, whose kubeadm takes only the v1beta3 configuration. */
export const oldestKubernetes = "1.29.4";

export interface TestLabOptions {
  /** They are named node1, node2 and so on. */
  readonly hosts: number;
  /** The releases for the mirror, of which `settings` names the first; `true` for the default. Default: only etcd. */
  readonly kubernetes?: true | readonly string[];
}

/** A host, or its name. */
export type HostRef = LabHost | string;

export interface CommandResult {
  readonly status: number;
  readonly stdout: string;
  readonly stderr: string;
}

export interface TestLab {
  readonly name: string;
  readonly hosts: readonly LabHost[];
  /** For `--mirror`. */
  readonly mirror: string;
  /** An empty directory that goes with the lab. */
  readonly scratch: string;
  /** The variables that reach a host, given its `ansible_host`: a login with sudo, and checked host keys. */
  readonly connection: Variables;
  /** The mirror's versions, and what Kubernetes needs on a shared kernel. */
  readonly settings: Variables;
  /** The key logs in as root too. `ssh` takes the arguments of OpenSSH's, and runs it on the lab's network. */
  readonly files: { readonly privateKey: string; readonly knownHosts: string; readonly ssh: string };
  host(name: string): LabHost;
  /** Runs a bash script as root, with `set -euo pipefail`. Resolves to its output, less the last newline, or throws. */
  exec(host: HostRef, script: string, input?: string | Uint8Array): Promise<string>;
  /** As `exec`, but a failure resolves. The status is 255 if the host cannot be reached. */
  tryExec(host: HostRef, script: string, input?: string | Uint8Array): Promise<CommandResult>;
  /** Runs one of this machine's programs on the lab's network. */
  run(command: readonly string[], input?: string | Uint8Array): Promise<CommandResult>;
  /** All that this machine has sent to the hosts. What they send each other does not count. */
  bytesSent(): Promise<number>;
  /** A power cut: the hosts fall silent, and close no connection. */
  crash(hosts: readonly HostRef[]): Promise<void>;
  /** Boots crashed hosts from their disks, and waits until they take a login. */
  boot(hosts: readonly HostRef[]): Promise<void>;
  /** Plays the firmware: a host that reboots can only end its init. Waits for that, and boots it again. */
  bootOnceDown(host: HostRef): Promise<void>;
  /** Boots the host anew from a blank disk. It keeps its name, address and SSH key. */
  wipe(host: HostRef): Promise<void>;
  addHost(): Promise<LabHost>;
  /** Writes a new inventory directory with these groups, in this order, and `connection`, `settings` and `variables`. */
  writeInventory(groups: Readonly<Record<string, readonly HostRef[]>>, variables?: Variables): Promise<string>;
  down(): Promise<void>;
}

const context = { env: process.env };
const testLabs = defaultDirectory("tests", process.env);

/** Call `down` in `afterAll`. Should that never run, the lab goes down when this process ends. */
export async function startLab(options: TestLabOptions): Promise<TestLab> {
  const { name, directory, scratch, down } = await reserveLab();
  const hosts = labHosts(options.hosts);
  const kubernetesVersions = options.kubernetes === true ? checkedVersions() : (options.kubernetes ?? []);
  const order = { hosts, kubernetesVersions, cache: labCache(undefined, process.env) };
  const lab = await start({ name, directory }, order, context).catch(async (error) => {
    await down();
    throw withDetails(error);
  });

  const connection = connectionVariables(lab);
  const settings = labSettings(lab.mirror);
  const ssh = labFile(lab, "ssh");

  function host(ref: HostRef): LabHost {
    const found = typeof ref === "string" ? hosts.find((each) => each.name === ref) : ref;
    if (!found) throw new Error(`the lab has no host ${ref}`);
    return found;
  }

  function tryExec(ref: HostRef, script: string, input?: string | Uint8Array): Promise<CommandResult> {
    const flags = ["BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=10"].flatMap((flag) => ["-o", flag]);
    return capture([ssh, ...flags, `root@${host(ref).name}`, `exec bash -euo pipefail -c ${quote(script)}`], input);
  }

  return {
    name,
    hosts,
    mirror: lab.mirror.directory,
    scratch,
    connection,
    settings,
    files: { privateKey: labFile(lab, "privateKey"), knownHosts: labFile(lab, "knownHosts"), ssh },
    host,
    tryExec,
    async exec(ref, script, input) {
      const { status, stdout, stderr } = await tryExec(ref, script, input);
      if (status !== 0) throw new Error(`${host(ref).name}: status ${status} from: ${script}\n${stdout}${stderr}`);
      return stdout.replace(/\n$/, "");
    },
    run: (command, input) => capture([...onBridge(name), ...command], input),
    async bytesSent() {
      const { stdout } = await capture([...onBridge(name), "ip", "-json", "-statistics", "link", "show", "br0"]);
      return JSON.parse(stdout)[0].stats64.tx.bytes;
    },
    crash: (refs) => crashHosts(lab, refs.map(host), context),
    boot: (refs) => bootHosts(lab, refs.map(host), context),
    async bootOnceDown(ref) {
      const deadline = Date.now() + 180_000;
      while (await lab.cage.isRunning(lab, host(ref), context)) {
        if (Date.now() > deadline) throw new Error(`${host(ref).name} does not go down`);
        await pause(100);
      }
      await bootHosts(lab, [host(ref)], context);
    },
    wipe: (ref) => wipeHost(lab, host(ref), context),
    async addHost() {
      const added = labHost(hosts.length + 1);
      hosts.push(added);
      await bootHosts(lab, [added], context);
      return added;
    },
    async writeInventory(groups, variables) {
      const inventory = await mkdtemp(join(scratch, "inventory-"));
      const line = (ref: HostRef) => `${host(ref).name} ansible_host=${host(ref).address}\n`;
      const sections = Object.entries(groups).map(([group, refs]) => `[${group}]\n${refs.map(line).join("")}`);
      await writeFile(join(inventory, "hosts.ini"), sections.join("\n"));
      await mkdir(join(inventory, "group_vars"));
      const all = stringify({ ...connection, ...settings, ...variables }, { version: "1.1", lineWidth: 0 });
      await writeFile(join(inventory, "group_vars", "all.yml"), all);
      return inventory;
    },
    down,
  };
}

export interface Reservation {
  readonly name: string;
  readonly directory: string;
  readonly scratch: string;
  down(): Promise<void>;
}

/** A unique name and a directory for a lab, which is removed when this process ends, however it ends. */
export async function reserveLab(): Promise<Reservation> {
  requireRoot();
  await removeOrphans();
  const name = `test-${process.pid}-${randomBytes(3).toString("hex")}`;
  const scratch = join(testLabs, name, "scratch");
  await mkdir(scratch, { recursive: true, mode: 0o700 });

  // The watchdog's input ends when this process does. A line on it says that there is nothing left to do.
  const script = `(await import(${JSON.stringify(import.meta.url)})).removeTestLab("${name}")`;
  const reap = [process.execPath, "--import=tsx", "--input-type=module", "--eval", script];
  const watchdog = spawn("sh", ["-c", 'read -r done || exec "$@"', "watchdog", ...reap], {
    cwd: dirname(fileURLToPath(import.meta.url)),
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  watchdog.unref();
  watchdog.stdin.on("error", ignoring("EPIPE"));

  async function down(): Promise<void> {
    await removeTestLab(name);
    if (watchdog.stdin.writable) watchdog.stdin.end("done\n");
  }
  return { name, directory: join(testLabs, name, "lab"), scratch, down };
}

export async function removeTestLab(name: string): Promise<void> {
  const directory = (await runningDirectory(name)) ?? join(testLabs, name, "lab");
  await removeLab({ name, directory }, context);
  await rm(join(testLabs, name), { recursive: true, force: true });
}

/** For when the watchdog was killed too, or the machine went down. */
async function removeOrphans(): Promise<void> {
  for (const name of await namesIn(testLabs)) {
    const owner = /^test-(\d+)-/.exec(name)?.[1];
    if (owner && !existsSync(`/proc/${owner}`)) await removeTestLab(name);
  }
}

async function capture(
  [program = "", ...args]: readonly string[],
  input?: string | Uint8Array,
): Promise<CommandResult> {
  const child = spawn(program, args);
  child.stdin.on("error", ignoring("EPIPE")).end(input);
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { status: status ?? 255, stdout, stderr };
}

/** A test runner shows only an error's message. */
function withDetails(error: unknown): Error {
  const lines = problemsOf(error).flatMap(({ cause, fix, details = [] }) => [`${cause}: ${fix}`, ...details]);
  return new Error(lines.join("\n"), { cause: error });
}

import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { KubekeelError, problemsOf } from "../errors.ts";
import type { Context } from "../lab/commands.ts";
import { writeInventory } from "../lab/inventory.ts";
import { type Lab, labFile } from "../lab/layout.ts";
import { removeLab, runningDirectory, startLab } from "../lab/lifecycle.ts";
import { requireRoot } from "../lab/machine.ts";
import { hasNetwork, onBridge } from "../lab/network.ts";
import {
  assignRoles,
  checkedDirectory,
  checkedName,
  checkedVersions,
  defaultDirectory,
  labCache,
} from "../lab/request.ts";

export interface LabOptions {
  /** Labs with different names run side by side. Default: `default`. */
  readonly name?: string;
  /** For `PATH`, `HOME`, `XDG_*` and proxies. Default: none, as the library reads no environment. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly signal?: AbortSignal;
}

export interface LabDownOptions extends LabOptions {
  /** Holds the lab's inventory, keys and disks. Default: `kubekeel/labs/NAME` in `env.XDG_STATE_HOME`, or in `~/.local/state`. */
  readonly directory?: string;
  /** Gets one short line as each stage begins. Default: the library is silent. */
  readonly onProgress?: (message: string) => void;
}

export interface LabUpOptions extends LabDownOptions {
  /** Default: 3, or none when only `etcdHosts` is given. */
  readonly controlPlanes?: number;
  /** Default: 2, or none when there is no control-plane host. */
  readonly workers?: number;
  /** Hosts that run only etcd. With none, the control-plane hosts run it. Default: none. */
  readonly etcdHosts?: number;
  /** The releases that the mirror holds. The inventory names the first. Default: 1.34.3. */
  readonly kubernetesVersions?: readonly string[];
  /** Default: `kubekeel` in `env.XDG_CACHE_HOME`, or in `~/.cache`. */
  readonly cacheDir?: string;
}

export interface LabReport {
  readonly name: string;
  readonly directory: string;
  /** For `-i`. */
  readonly inventory: string;
  /** For `--mirror`. */
  readonly mirror: string;
  /** A command that takes the arguments of `ssh`, and logs in to a host given its name. */
  readonly ssh: string;
  readonly hosts: readonly {
    readonly name: string;
    readonly address: string;
    readonly roles: readonly ("etcd" | "control-plane" | "worker")[];
  }[];
}

/** Starts disposable local hosts and writes their inventory. Hosts that already run are left as they are. */
export function labUp(options: LabUpOptions = {}): Promise<LabReport> {
  return withContext(options, async (context) => {
    const hosts = assignRoles(options);
    const hasKubernetes = hosts.some((host) => host.roles.includes("control-plane"));
    const kubernetesVersions = hasKubernetes ? checkedVersions(options.kubernetesVersions) : [];
    const lab = await locate(options, context);

    const cache = labCache(options.cacheDir, context.env);
    const { mirror } = await startLab(lab, { hosts, kubernetesVersions, cache }, context);
    await writeInventory(lab, hosts, mirror);
    return {
      ...lab,
      inventory: labFile(lab, "inventory"),
      mirror: mirror.directory,
      ssh: labFile(lab, "ssh"),
      hosts: hosts.map(({ name, address, roles }) => ({ name, address, roles })),
    };
  });
}

/** Ends the lab's hosts and deletes their disks. Resolves to whether there was such a lab. */
export function labDown(options: LabDownOptions = {}): Promise<boolean> {
  return withContext(options, async (context) => removeLab(await locate(options, context), context));
}

/** Runs a command on the hosts' network, with this process's standard streams. Resolves to its exit status. */
export function labRun(command: readonly string[], options: LabOptions = {}): Promise<number> {
  return withContext(options, async (context) => {
    if (command.length === 0) {
      throw new KubekeelError({ code: "usage", cause: "there is no command to run", fix: "give one after `--`" });
    }
    const { name } = await locate(options, context);
    if (!hasNetwork(name)) {
      throw new KubekeelError({ code: "lab-failed", cause: `the lab ${name} is not up`, fix: "run `kubekeel lab up`" });
    }
    const [program, ...args] = onBridge(name);
    const child = spawn(program, [...args, ...command], { env: context.env, signal: context.signal, stdio: "inherit" });
    await once(child, "exit");
    return child.signalCode ? 128 + constants.signals[child.signalCode] : (child.exitCode ?? 1);
  });
}

async function locate(options: LabDownOptions, { env }: Context): Promise<Lab> {
  const name = checkedName(options.name);
  const given = options.directory === undefined ? undefined : checkedDirectory(options.directory);
  requireRoot();
  return { name, directory: given ?? (await runningDirectory(name)) ?? checkedDirectory(defaultDirectory(name, env)) };
}

/** Lends the options to `work`, and gives a code to whatever it throws. */
async function withContext<T>(options: LabDownOptions, work: (context: Context) => Promise<T>): Promise<T> {
  const { env = {}, signal, onProgress } = options;
  try {
    return await work({ env, signal, onProgress });
  } catch (error) {
    if (signal?.aborted) throw new KubekeelError(...problemsOf(new DOMException("", "AbortError")));
    if (error instanceof Error && "syscall" in error) {
      const fix = "check that path, its permissions and the free space, then run the same command again";
      throw new KubekeelError({ code: "lab-failed", cause: error.message, fix });
    }
    throw error;
  }
}
